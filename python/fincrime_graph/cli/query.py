"""`fcg query`."""

from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import AsOf, Output, Reader


def query(
    sql: Annotated[str, typer.Argument(help="A DuckDB query, such as: select * from graph.nodes")],
    as_of: AsOf = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Read published data."""
    from fincrime_graph.privacy.access import querying

    with querying(places.warehouse(), user, sql, as_of) as read:
        read.entry.rows = PRINTERS[format](read.con.sql(sql))
