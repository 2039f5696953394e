"""`fcg query`."""

from datetime import date

import duckdb

from fincrime_graph import places
from fincrime_graph.access import querying
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.errors import Refusal


def print_query(sql: str, as_of: date | None, format: Format, user: str | None) -> None:
    try:
        with querying(places.warehouse(), user, sql, as_of) as read:
            if [each.type for each in read.con.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise Refusal("fcg query only reads. Give it one select statement.")
            read.entry.rows = PRINTERS[format](read.con.sql(sql))
    except duckdb.Error as error:
        undated = as_of and isinstance(error, duckdb.CatalogException)
        hint = "\nWith --as-of, tables that keep no history are not there." if undated else ""
        raise Refusal(f"{error}{hint}") from None
