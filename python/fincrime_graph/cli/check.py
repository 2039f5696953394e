"""`fcg check`: whether a run would get past configuration and landing."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import progress
from fincrime_graph.cells import printable
from fincrime_graph.cli.run import AcceptDrop, AcceptRejects, SkipSource
from fincrime_graph.dates import business_date
from fincrime_graph.errors import Refusal


def check(
    day: Annotated[
        date | None,
        typer.Argument(metavar="[DATE]", parser=business_date, help="By default the newest that has landed."),
    ] = None,
    accept_drop: AcceptDrop = None,
    accept_rejects: AcceptRejects = None,
    skip_source: SkipSource = None,
) -> None:
    """Check the configuration and the landed files, and change nothing."""
    from fincrime_graph.project.layers import check_project
    from fincrime_graph.run.check import steps

    check_project(Path())
    overrides = {"accept_drop": accept_drop, "accept_rejects": accept_rejects, "skip_source": skip_source}
    day, found = steps.check(Path(), day, overrides)
    progress.end()
    lines = [f"Warning: {warning}" for warning in found.warnings]
    lines += [f"Problem: {problem}" for problem in found.problems]
    if found.waiting:
        lines.append(f"Not yet checked: {', '.join(dict.fromkeys(found.waiting))}.")
    for line in lines:
        print(printable(line))
    if found.problems:
        raise Refusal(f"A run of {day} would stop. Fix these, and check again.")
    count, rows = len(found.files), sum(found.files.values())
    files = f"{count:,} file{'s' * (count > 1)} of {rows:,} rows" if count else "no new file"
    print(f"{day} is ready to run, with {files}.")
