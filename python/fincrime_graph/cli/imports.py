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


@app.command()
def entity_ids(
    file: Annotated[Path, typer.Argument(help="A CSV file of record_key or customer_id, and entity_id.")],
    source: Annotated[str, typer.Option(metavar="NAME", help="The source of the customer ids.")] = "bank",
    ids_only: Annotated[
        bool, typer.Option("--ids-only", help="Leave it to matching whether records of one id stay together.")
    ] = False,
) -> None:
    """Import the ids that entities had, and keep their records together."""
    from fincrime_graph.resolve.entities.imports import import_ids

    print(import_ids(places.warehouse(), Path(), file, source, together=not ids_only))
