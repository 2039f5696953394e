"""Reads the populations from a warehouse, whose tables are all views."""

from collections.abc import Iterator
from typing import cast

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.learned import reading


class _Views:
    """DuckDB's `table()` does not find a view in a schema."""

    def __init__(self, con: DuckDBPyConnection) -> None:
        self.sql, self.execute = con.sql, con.execute

    def table(self, name: str) -> DuckDBPyRelation:
        return self.sql(f"from {name}")


def read_populations(con: DuckDBPyConnection, condition: str | None) -> Iterator[reading.Population]:
    return reading.read_populations(cast(DuckDBPyConnection, _Views(con)), condition)
