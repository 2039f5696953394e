import fcntl
import os
import shutil
from datetime import date
from pathlib import Path

import duckdb
import pytest

from dbt_project import ROOT, DbtProject
from fincrime_graph.warehouse.draft import open_draft

# Tests that want a key set their own.
os.environ.pop("FCG_KEY", None)


@pytest.fixture(scope="session")
def shared() -> Path:
    path = ROOT.parent / "shared"
    if not (path / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return path


@pytest.fixture
def draft(tmp_path):
    with duckdb.connect() as con, open_draft(con, tmp_path / "warehouse", date(2024, 1, 1)) as draft:
        yield draft


@pytest.fixture
def project(tmp_path):
    return DbtProject(tmp_path)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """Built once, by whichever of pytest's workers asks first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = base / "built-demo"
    with (base / "built-demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "printed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "printed").write_text(DbtProject(folder).fcg("demo", "--customers", 200).stdout)
    return folder


@pytest.fixture(scope="module")
def demo(demo_folder, tmp_path_factory):
    """A module's own copy of the demo: 200 customers, 2024-01-01 to 2024-01-03."""
    project = DbtProject(tmp_path_factory.mktemp("demo"))
    shutil.copytree(demo_folder / "landing", project.landing)
    shutil.copytree(demo_folder / "warehouse", project.warehouse)
    project.printed = (demo_folder / "printed").read_text()
    return project
