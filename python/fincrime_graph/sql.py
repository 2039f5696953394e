"""Writes names and values into SQL so that they stay names and values."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def identifiers(names: Iterable[str]) -> str:
    return ", ".join(map(identifier, names))


def relation(name: str) -> str:
    """Quote `schema.table`."""
    return ".".join(map(identifier, name.split(".", 1)))


def literal(value: str | Path | date | int | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, int):
        return str(value)
    text = "'" + str(value).replace("'", "''") + "'"
    return f"date {text}" if isinstance(value, date) else text


def literals(values: Iterable[str | Path | date | int | None]) -> str:
    return ", ".join(map(literal, values))


@contextmanager
def registered(con: "duckdb.DuckDBPyConnection", **tables: "pa.Table") -> Iterator[None]:
    for name, table in tables.items():
        con.register(name, table)
    try:
        yield
    finally:
        for name in tables:
            con.unregister(name)
