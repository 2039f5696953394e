"""A bank that a benchmark may change: decisions, documents and erasures are really stored."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.daily import dbt_run
from benchmarks.screening import land_sanctions
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.synthetic import Bank


@contextmanager
def private_bank(customers: int, warehouse: Path | None) -> Iterator[Path]:
    """A folder with `project`, `landing` and `warehouse`, which is a copy of the given one or else generated."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _copy_project(folder / "project")
        if warehouse:
            (folder / "landing").mkdir()
            shutil.copytree(warehouse, folder / "warehouse", copy_function=_place)
        else:
            bank = Bank(customers, seed=2)
            day = bank.land(folder / "landing", 0, typologies=True)
            land_sanctions(folder / "landing", day)
            if not (folder / "landing/ofac").exists():
                bank.land_sanctions(folder / "landing")
            dbt_run(folder, day, folder / "project")
        yield folder


def places(folder: Path) -> dict[str, str]:
    return {"FCG_WAREHOUSE": str(folder / "warehouse"), "FCG_LANDING": str(folder / "landing")}


def users(warehouse: Path) -> list[str]:
    """One for each role of people."""
    with connect(warehouse, query="config.users") as con:
        query = """
            select arg_min(user_name, line) from config.users where role <> 'fraud_desk'
            group by lower(role) order by min(line)"""
        return [name for (name,) in con.execute(query).fetchall()]


def _copy_project(project: Path) -> None:
    for name in ("models", "seeds", "macros"):
        shutil.copytree(name, project / name)
    for name in ("dbt_project.yml", "profiles.yml"):
        shutil.copy(name, project)
    with (project / "seeds/access/users.csv").open("a") as file:
        file.write("limited,investigator,GB,*\n")
    # Every generated party has an account or a company, for whose sake an erasure would be refused.
    retention = project / "seeds/privacy/retention.csv"
    lines = retention.read_text().splitlines(keepends=True)
    retention.write_text("".join(line for line in lines if not line.startswith("aml_")))


def _place(source: str, target: str) -> None:
    """Segments never change, so they are linked. TMPDIR must be on the warehouse's file system."""
    (os.link if source.endswith(".parquet") else shutil.copy)(source, target)
