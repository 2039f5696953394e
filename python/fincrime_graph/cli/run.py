"""`fcg run`: starts dbt for each date, and shows its progress and the outcome."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

from rich.console import Console

from fincrime_graph import places
from fincrime_graph.errors import Refusal
from fincrime_graph.warehouse.reader import connect

_DBT = [sys.executable, "-c", "from dbt.cli.main import cli; cli(prog_name='dbt')"]
_FAILURES = ("RunResultError", "MainEncounteredError")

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
    if not Path("dbt_project.yml").exists():
        raise Refusal("There is no dbt_project.yml here. Run this in the project's folder.")
    console = Console(markup=False, highlight=False, soft_wrap=True)
    given = {name: value for name, value in overrides.items() if value}
    for offset in range((last - first).days + 1):
        day, started = first + timedelta(offset), time.monotonic()
        _dbt_run(console, day, given)
        with connect(places.warehouse()) as con:
            ((summary,),) = con.execute(_SUMMARY).fetchall()
        console.print(f"{day} published in {time.monotonic() - started:.0f} s: {summary}")


def _dbt_run(console: Console, day: date, overrides: Mapping[str, object]) -> None:
    variables = json.dumps({"business_date": day.isoformat(), **overrides})
    command = [*_DBT, "run", "--vars", variables, "--log-format", "json", "--no-use-colors"]
    failures = []
    with (
        console.status(f"{day}: starting dbt") as status,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as dbt,
    ):
        for line in dbt.stdout or []:
            if not line.startswith("{"):
                failures.append(line.rstrip())
                continue
            event = json.loads(line)
            name, message, data = event["info"]["name"], event["info"]["msg"], event["data"]
            if name == "LogStartLine":
                status.update(f"{day}: {data['index']} of {data['total']}, {data['node_info']['node_name']}")
            elif name == "Note" and message.startswith(("Warning", "Override", "Trained")):
                console.print(f"{day} {message}")
            elif name in _FAILURES:
                failures.append(message.strip())
    if dbt.returncode:
        raise Refusal("\n".join([*failures, f"{day} was not published."]))
