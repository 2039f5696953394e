"""`fcg query`."""

from datetime import date

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.privacy.access import querying


def print_query(sql: str, as_of: date | None, format: Format, user: str | None) -> None:
    with querying(places.warehouse(), user, sql, as_of) as read:
        read.entry.rows = PRINTERS[format](read.con.sql(sql))
