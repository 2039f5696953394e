"""`fcg run`: starts dbt for each date, and shows its progress and the outcome."""

import time
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.cli.options import dated
from fincrime_graph.dates import business_date
from fincrime_graph.dbt_process import dbt_run
from fincrime_graph.errors import Refusal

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

_Names = list[str] | None
AcceptDrop = Annotated[_Names, typer.Option(metavar="SOURCE.TABLE", help="Load a shrunken file.")]
AcceptRejects = Annotated[_Names, typer.Option(metavar="SOURCE.TABLE", help="Load despite rejects.")]
SkipSource = Annotated[_Names, typer.Option(metavar="SOURCE", help="Leave it for a later run.")]


def run(
    first: Annotated[
        date,
        typer.Argument(
            metavar="DATE", parser=business_date, help="The business date, as 2024-01-02 or 20240102."
        ),
    ],
    to: Annotated[date | None, dated("Run each date up to this one.")] = None,
    accept_drop: AcceptDrop = None,
    accept_rejects: AcceptRejects = None,
    skip_source: SkipSource = None,
    rewind: Annotated[bool, typer.Option("--rewind", help="Withdraw the dates after DATE.")] = False,
    skip_index: Annotated[bool, typer.Option("--skip-index", help="Leave matching for a later run.")] = False,
    rescan_documents: Annotated[
        bool,
        typer.Option("--rescan-documents", help="Read every document again, for newer customers' names."),
    ] = False,
    skip_reconciliation: Annotated[
        bool, typer.Option("--skip-reconciliation", help="Do not compare the index with its records.")
    ] = False,
) -> None:
    """Run `dbt run` for a date or a range of dates."""
    overrides = {"accept_drop": accept_drop, "accept_rejects": accept_rejects, "skip_source": skip_source}
    flags = {"rewind": rewind, "skip_index": skip_index, "skip_reconciliation": skip_reconciliation}
    run_dates(first, to or first, {**overrides, **flags, "rescan_documents": rescan_documents})


def run_dates(first: date, last: date, overrides: Mapping[str, object]) -> None:
    """Stops at the first date that fails."""
    from fincrime_graph.project.layers import check_project
    from fincrime_graph.storage.warehouse.reader import connect

    if last < first:
        raise Refusal(f"--to {last} is before {first}.")
    check_project(Path())
    given = {name: value for name, value in overrides.items() if value}
    for offset in range((last - first).days + 1):
        day, started = first + timedelta(offset), time.monotonic()
        _dbt_run(day, given)
        with connect(places.warehouse(), query=_SUMMARY) as con:
            ((summary,),) = con.execute(_SUMMARY).fetchall()
        print(f"{day} published in {time.monotonic() - started:.0f} s: {summary}", flush=True)


def _dbt_run(day: date, overrides: Mapping[str, object]) -> None:
    def note(message: str) -> None:
        if message.startswith(("Warning", "Override", "Trained")):
            print(f"{day} {message}", flush=True)

    variables = {"business_date": day.isoformat(), **overrides}
    progress.step(f"{day}: starting dbt")
    if failures := dbt_run(Path(), variables, lambda step: progress.step(f"{day}: {step}"), note):
        raise Refusal("\n".join([*failures, f"{day} was not published."]))
