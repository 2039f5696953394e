"""`fcg verify` and `fcg preview`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.cli.formats import Format, print_records
from fincrime_graph.cli.options import Output, Reader
from fincrime_graph.errors import Refusal, listed


def verify(user: Reader = None) -> None:
    """Rebuild from scratch beside the warehouse and compare. Exits with 0 only when they are equal."""
    from fincrime_graph.privacy.access import Permission, logged, require
    from fincrime_graph.run.trial import verify

    with logged(places.warehouse(), user, "verify"):
        require(places.warehouse(), user, Permission.read, unrestricted=True)
        found = verify.verify(Path(), places.warehouse(), progress.step)
    day = found.business_date
    if found.is_equal:
        equal = (
            f"{day} equals its rebuild in all {len(found.compared)} tables. Segments and ledger are intact."
        )
        print(*found.caveats, equal, sep="\n")
        return
    lines = [*listed(found.problems), *map(str, found.differences), *found.caveats]
    if found.differences:
        lines += [
            f"{day} differs from its rebuild in {len(found.differences)} of {len(found.compared)} tables.",
            f"Run {day} again, and then verify."
            if found.caveats
            else f"Run {day} again with --full-refresh.",
        ]
    raise Refusal("\n".join([*lines, f"{day} is not verified."]))


def preview(
    seeds: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="Edited copies of seeds, to use in place of the project's."),
    ] = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show what edited seeds would change in matches, hits, entities and the queue. Stores nothing."""
    from fincrime_graph.privacy.access import Permission, logged, require
    from fincrime_graph.run.trial import preview

    with logged(places.warehouse(), user, "preview") as entry:
        require(places.warehouse(), user, Permission.edit_rules)
        found = preview.preview(Path(), places.warehouse(), seeds, progress.step, user)
        entry.rows = len(found.changes)
    if format == Format.json:
        print(json.dumps(asdict(found), indent=2))
        return
    rows = [asdict(each) | {"examples": "; ".join(map(" ".join, each.examples))} for each in found.changes]
    rows += [
        {"subject": "queue", "name": None, "change": when, "count": size, "examples": None}
        for when, size in (("before", found.queue_before), ("after", found.queue_after))
    ]
    if format == Format.table:
        print(*found.notes or [f"No seed has changed since {found.business_date} was published."], sep="\n")
        if not found.changes:
            print("No match, hit or entity would change.")
    print_records(rows, format)
