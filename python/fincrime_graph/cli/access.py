"""`fcg erase-queries`."""

from typing import Annotated

import typer

from fincrime_graph import places


def erase_queries(
    values: Annotated[list[str], typer.Argument(metavar="TEXT...", help="Such as a name or a phone number.")],
    user: Annotated[str, typer.Option(metavar="NAME", help="Who erases.")],
) -> None:
    """Erase the text of the logged queries that hold one of these. Who read, and when, stays on record."""
    from fincrime_graph.privacy import access

    access.require(places.warehouse(), user, access.Permission.erase)
    print(f"Erased the text of {access.erase_queries(places.warehouse(), values, user):,} logged queries.")
