"""`fcg history`."""

from datetime import date
from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import Format, print_records
from fincrime_graph.cli.options import Output, Reader, dated


def history(
    key: Annotated[str, typer.Argument(help="A node's key, such as bank:C001, or an entity's id.")],
    as_of: Annotated[date | None, dated("Stop at this business date.")] = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show what changed on which date: a record's or an entity's values, members and hits."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.resolve.entities.history import history, tables_read

    with reading(places.warehouse(), user, "history", key, as_of, tables=None) as read:
        read.session.show(tables_read(read.session.manifest))
        changes = [change._asdict() for change in history(read.con, key.strip())]
        read.entry.rows = print_records(changes, format)
