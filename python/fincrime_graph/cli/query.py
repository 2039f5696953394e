"""`fcg query`."""

from datetime import date

import duckdb

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.errors import Refusal
from fincrime_graph.warehouse.reader import connect


def print_query(sql: str, as_of: date | None, format: Format) -> None:
    with connect(places.warehouse(), as_of, sql) as con:
        try:
            if [statement.type for statement in con.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise Refusal("fcg query only reads. Give it one select statement.")
            PRINTERS[format](con.sql(sql))
        except duckdb.Error as error:
            undated = as_of and isinstance(error, duckdb.CatalogException)
            hint = "\nWith --as-of, tables that keep no history are not there." if undated else ""
            raise Refusal(f"{error}{hint}") from None
