import os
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
