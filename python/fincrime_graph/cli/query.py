"""`fcg query`."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import AsOf, Output, Reader


class TakingSql(TyperCommand):
    """SQL may begin with a comment, which looks like an option. But no option has a second line."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        sql = [arg for arg in args if arg.startswith("--") and len(arg.splitlines()) > 1]
        if sql and "--" not in args:
            args = [*(arg for arg in args if arg not in sql), "--", *sql]
        return super().parse_args(ctx, args)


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
