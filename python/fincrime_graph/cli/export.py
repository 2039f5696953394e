"""`fcg export`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.options import Reader, Recipient, dated
from fincrime_graph.explore.export import PURPOSE, RECIPIENT, Format


def export(
    format: Annotated[Format, typer.Argument(case_sensitive=False)],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    user: Reader = None,
    as_of: Annotated[date | None, dated("Export this business date.")] = None,
    delta: Annotated[bool, typer.Option("--delta", help="Only what changed since the date before.")] = False,
    since: Annotated[date | None, dated("Only what changed since this date.")] = None,
    recipient: Recipient = RECIPIENT,
    purpose: Annotated[
        str, typer.Option(metavar="NAME", help="One of seeds/privacy/purposes.csv.")
    ] = PURPOSE,
    metrics: Annotated[bool, typer.Option(help="Give nodes their degree, PageRank and so on.")] = True,
) -> None:
    """Write the graph, whole or as a delta, for another system to load."""
    from fincrime_graph.explore.export.run import export

    done = export(
        places.warehouse(),
        format,
        folder,
        user,
        as_of=as_of,
        is_delta=delta,
        since=since,
        recipient=recipient,
        purpose=purpose,
        metrics=metrics,
    )
    counts = f"{sum(done.nodes.values()):,} nodes and {sum(done.edges.values()):,} edges"
    which = f"that changed from {done.since} to" if done.since else "of"
    print(f"Wrote {counts} {which} {done.business_date} to {folder}.")
