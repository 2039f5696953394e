"""The rows of source_tables.csv."""

from dataclasses import dataclass

import duckdb

from fincrime_graph.digest import digest
from fincrime_graph.ingest.landing.config import Extract, read_seed


@dataclass(frozen=True)
class Table:
    extract: Extract
    date_column: str | None = None
    deleted_column: str | None = None
    lookback_days: int = 1
    timeout_seconds: int = 600

    @property
    def title(self) -> str:
        return f"{self.extract.source}.{self.extract.extract} (the table {self.extract.pattern})"

    @property
    def mapping_hash(self) -> str:
        """Changes when the rows before the watermark would have given other records."""
        return digest(self.extract.mapping_hash, self.extract.pattern, self.date_column, self.deleted_column)


def table_of(con: duckdb.DuckDBPyConnection, extract: Extract) -> Table:
    """A snapshot needs no row."""
    for row in read_seed(con, "source_tables"):
        if (row.pop("source"), row.pop("extract")) == (extract.source, extract.extract):
            return Table(extract, **{name: v for name, v in row.items() if name != "line" and v is not None})
    return Table(extract)
