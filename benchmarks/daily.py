"""The whole `dbt run` on generated banks: the first load, then a day on which 1% of customers change."""

import tempfile
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from benchmarks.measure import DBT, Cost, measure, megabytes, print_markdown
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.synthetic import Bank


def dbt_run(folder: Path, day: date, project: Path = Path()) -> tuple[Cost, dict[str, float]]:
    """Run one date on `folder`'s landing and warehouse. Returns its cost, and the seconds of each stage."""
    env = {
        "DBT_PROJECT_DIR": str(project.resolve()),
        "FCG_LANDING": str(folder / "landing"),
        "FCG_WAREHOUSE": str(folder / "warehouse"),
        "DBT_TARGET_PATH": str(folder / "target"),
        "DBT_LOG_PATH": str(folder / "logs"),
    }
    cost = measure([DBT, "run", "--vars", f"{{business_date: {day}}}"], env)
    with connect(folder / "warehouse") as con:
        stages = "select stage, sum(seconds) from audit.steps where business_date = ? group by stage"
        return cost, dict(con.execute(stages, [day]).fetchall())


def run(sizes: Sequence[int]) -> None:
    rows = []
    for customers in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder, bank = Path(name), Bank(customers, seed=2)
            for day, label in enumerate(["first load", "next day"]):
                cost, stages = dbt_run(folder, bank.land(folder / "landing", day))
                stages["load"] = stages.pop("staging") + stages.pop("inputs")
                stages["dbt itself"] = cost.seconds - sum(stages.values())
                rows.append(
                    {"customers": f"{customers:,}", "date": label, "total s": f"{cost.seconds:.1f}"}
                    | {stage: f"{seconds:.1f}" for stage, seconds in sorted(stages.items())}
                    | {
                        "peak GB": f"{cost.peak_gb:.2f}",
                        "stored MB": f"{megabytes(folder / 'warehouse'):,.0f}",
                    }
                )
    print_markdown(rows)


def warehouses(sizes: Sequence[int], given: Path | None, dates: int = 1) -> Iterator[Path]:
    """The one that is given, or else a generated bank of each size."""
    if given:
        yield given
        return
    for customers in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder, bank = Path(name), Bank(customers, seed=2)
            for day in range(dates):
                dbt_run(folder, bank.land(folder / "landing", day))
            print(f"{customers:,} customers\n")
            yield folder / "warehouse"
