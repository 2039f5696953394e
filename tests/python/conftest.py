import os
from datetime import date
from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import banks
import forks
from dbt_project import ROOT, DbtProject
from fincrime_graph import dbt_process
from fincrime_graph.storage.warehouse.draft import open_draft

# Tests that want a key set their own.
os.environ.pop("FCG_KEY", None)
# Every core has a worker already, and each of numpy's idle threads spins when a process starts.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# No test may fail by chance, or because the machine is busy.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Otherwise examples depend on which modules earlier tests have imported. pyproject.toml pins the version for this.
providers._get_local_constants = providers.Constants

# Started last, one of these would keep a core busy while the others idle.
_LONGEST = ("test_kills", "test_histories", "test_runs", "test_trials", "test_worker_kafka", "test_rights")
_LONGEST += ("test_installed", "test_spark_cluster", "test_access", "test_cron")


class _ForkedDbt:
    def __iter__(self):
        return iter(forks.command("dbt"))


dbt_process._DBT = _ForkedDbt()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in _LONGEST)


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


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A module's own copy of the demo: 200 customers, 2024-01-01 to 2024-01-03."""
    return banks.copy_of(banks.demo, tmp_path_factory)


@pytest.fixture(scope="module")
def staffed(tmp_path_factory):
    """A module's own copy of `banks.staffed`."""
    return banks.copy_of(banks.staffed, tmp_path_factory)
