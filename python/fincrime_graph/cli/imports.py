"""`fcg import`."""

from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places

app = typer.Typer(help="Bring in the work that was done in another system.", no_args_is_help=True)


@app.command()
def decisions(
    file: Annotated[
        Path,
        typer.Argument(help="A CSV file of left_key, right_key, decision, decided_by, decided_at, reason."),
    ],
) -> None:
    """Import approvals and rejections."""
    from fincrime_graph.review.imports import import_decisions

    print(import_decisions(places.warehouse(), Path(), file))


@app.command()
def cleared_hits(
    file: Annotated[
        Path, typer.Argument(help="A CSV file of record_key, list_key, decided_by, decided_at, reason.")
    ],
) -> None:
    """Import screening hits that were found false."""
    from fincrime_graph.review.imports import import_decisions

    print(import_decisions(places.warehouse(), Path(), file, cleared_hits=True))
