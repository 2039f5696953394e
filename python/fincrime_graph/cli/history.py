"""`fcg history`."""

from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Reader
from fincrime_graph.dates import business_date


def history(
    key: Annotated[str, typer.Argument(help="A node's key, such as bank:C001, or an entity's id.")],
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Stop at this business date.")] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.table,
    user: Reader = None,
) -> None:
    """Show what changed on which date: a record's or an entity's values, members and hits."""
    import pyarrow as pa

    from fincrime_graph.privacy.access import reading
    from fincrime_graph.resolve.entities.history import history

    with reading(places.warehouse(), user, "history", key, business_date(as_of) if as_of else None) as read:
        changes = [change._asdict() for change in history(read.con, key.strip())]
        read.entry.rows = PRINTERS[format](read.con.from_arrow(pa.Table.from_pylist(changes)))
