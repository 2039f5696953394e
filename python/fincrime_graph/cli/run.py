"""`fcg run`: starts dbt for each date, and shows its progress and the outcome."""

import time
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

from rich.console import Console

from fincrime_graph import places
from fincrime_graph.dbt_process import check_project, dbt_run
from fincrime_graph.errors import Refusal
from fincrime_graph.storage.warehouse.reader import connect

_SUMMARY = """
    select format(
        '{:,} nodes, {:,} edges, {:,} changes; {:,} entities; {:,} automatic matches, {:,} to review; '
        || '{:,} rows rejected',
        (select count(*) from graph.nodes),
        (select count(*) from graph.edges),
        (select count(*) from graph.changes where business_date = business_date()),
        (select count(distinct entity_id) from resolution.entity_members),
        (select count(*) from matching.matches where status = 'accepted'),
        (select count(*) from matching.matches where status = 'pending'),
        (select count(*) from audit.rejected_rows where business_date = business_date())
    )
"""


def run_dates(first: date, last: date, overrides: Mapping[str, object]) -> None:
    """Stops at the first date that fails."""
    if last < first:
        raise Refusal(f"--to {last} is before {first}.")
    check_project(Path())
    console = Console(markup=False, highlight=False, soft_wrap=True)
    given = {name: value for name, value in overrides.items() if value}
    for offset in range((last - first).days + 1):
        day, started = first + timedelta(offset), time.monotonic()
        _dbt_run(console, day, given)
        with connect(places.warehouse()) as con:
            ((summary,),) = con.execute(_SUMMARY).fetchall()
        console.print(f"{day} published in {time.monotonic() - started:.0f} s: {summary}")


def _dbt_run(console: Console, day: date, overrides: Mapping[str, object]) -> None:
    def note(message: str) -> None:
        if message.startswith(("Warning", "Override", "Trained")):
            console.print(f"{day} {message}")

    variables = {"business_date": day.isoformat(), **overrides}
    with console.status(f"{day}: starting dbt") as status:
        failures = dbt_run(Path(), variables, lambda step: status.update(f"{day}: {step}"), note)
    if failures:
        raise Refusal("\n".join([*failures, f"{day} was not published."]))
