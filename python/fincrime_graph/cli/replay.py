"""`fcg stream replay`."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.detect.stream.replay import Summary

LONGEST_LATENESS = timedelta(days=3650)


def replay(
    file: Annotated[Path, typer.Argument(help="One JSON transaction a line, in any order. May be .gz.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the alerts go, one a line.")],
    rule: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this rule. May be repeated.")
    ] = None,
    lateness: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Read the file as a stream, and leave out what is later than this."
        ),
    ] = None,
) -> None:
    """Apply the rules to a file of transactions, and store nothing."""
    from fincrime_graph.detect.stream import replay

    if lateness is not None and not 0 <= lateness <= LONGEST_LATENESS.total_seconds():
        raise Refusal("--lateness is out of range. Give seconds, from 0 up to ten years.")
    allowed = None if lateness is None else timedelta(seconds=lateness)
    summary = replay.replay(file, output, Path(), places.warehouse(), rule or (), allowed)
    for warning in _warnings(summary, file):
        print(warning, file=sys.stderr)
    counts = {
        "events": summary.events,
        "bad lines": summary.bad_lines,
        "duplicates": summary.duplicates,
        "late": summary.late,
        "alerts": summary.alerts.total(),
    }
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()))
    for name, count in summary.alerts.items():
        print(f"  {name}: {count:,}")


def _warnings(summary: "Summary", file: Path) -> list[str]:
    counted = {
        "More bad lines": summary.bad_lines - len(summary.faults),
        "Duplicates whose values differ from the first, which was used": summary.conflicts,
        "Left out as dated more than a day from now": summary.ahead,
        "Left out as past the limit for one account": summary.crowded,
    }
    return [
        *(f"{file} line {line}: {reason}." for line, reason in summary.faults),
        *(f"{what}: {count:,}." for what, count in counted.items() if count),
        *(f"No date is published, so {name} knows of no entities." for name in summary.without_tables),
    ]
