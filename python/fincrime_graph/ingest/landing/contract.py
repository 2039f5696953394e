"""The shape of each input table, which is known from the seeds before anything has landed."""

from collections.abc import Iterable

import duckdb

from fincrime_graph.ingest.landing.config import SQL_TYPES, Column, read_contract, read_seed, with_extras

ORIGIN = {"source": "varchar", "source_file": "varchar", "source_line": "bigint"}


def staged_columns(columns: Iterable[Column]) -> dict[str, str]:
    """Names and SQL types: the keys, the columns themselves, and where the row came from."""
    own = {column.name: column for column in columns}.values()
    keys = {column.key_name: "varchar" for column in own if column.key_name}
    return keys | {column.name: SQL_TYPES[column.data_type] for column in own} | ORIGIN


def staged_shape(con: duckdb.DuckDBPyConnection, table: str) -> dict[str, str]:
    """The columns of `staging.<table>`, extra ones included."""
    extras = [
        row for row in read_seed(con, "source_columns") if row["data_type"] and row["input_table"] == table
    ]
    return staged_columns(with_extras(read_contract(con)[table], extras))
