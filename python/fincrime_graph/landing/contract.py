"""The shape of each input table, which is known from the seeds before anything has landed."""

from collections.abc import Iterable

import duckdb

from fincrime_graph.landing.config import SQL_TYPES, Column, read_contract, read_seed, with_extras

ORIGIN = {"source": "varchar", "source_file": "varchar", "source_line": "bigint"}
# What the models in models/inputs add to their staging views.
_DERIVED = {
    "transactions": {"is_unknown_account": "boolean"},
    "external_relationships": {"relationship_key": "varchar"},
}


def staged_columns(columns: Iterable[Column]) -> dict[str, str]:
    """Names and SQL types: the keys, the columns themselves, and where the row came from."""
    own = {column.name: column for column in columns}.values()
    keys = {column.key_name: "varchar" for column in own if column.key_name}
    return keys | {column.name: SQL_TYPES[column.data_type] for column in own} | ORIGIN


def input_columns(con: duckdb.DuckDBPyConnection) -> dict[str, dict[str, str]]:
    """The names and SQL types of every input model's columns, extra ones included."""
    typed = [row for row in read_seed(con, "source_columns") if row["data_type"]]
    return {
        table: staged_columns(with_extras(columns, [row for row in typed if row["input_table"] == table]))
        | _DERIVED.get(table, {})
        for table, columns in read_contract(con).items()
    }
