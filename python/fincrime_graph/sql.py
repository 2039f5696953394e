"""Writes names and values into SQL so that they stay names and values."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

# Each row is compared with every item of a list.
_FEW = 50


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


def is_among(column: str, values: Collection[str | int]) -> str:
    """DuckDB tests a list while it scans, and reads other columns only where it holds. `in` comes after the scan."""
    if 0 < len(values) <= _FEW:
        return f"list_contains([{literals(values)}], {column})"
    return f"{column} in ({literals(values) or 'null'})"


@contextmanager
def registered(con: "duckdb.DuckDBPyConnection", **tables: "pa.Table") -> Iterator[None]:
    for name, table in tables.items():
        con.register(name, table)
    try:
        yield
    finally:
        for name in tables:
            con.unregister(name)
