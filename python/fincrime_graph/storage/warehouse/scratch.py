"""Rows that a step sets aside on disk until it has made them all."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.sql import literal, registered
from fincrime_graph.storage.encryption.engine import copy_option
from fincrime_graph.storage.warehouse.queries import read_parquet


class ScratchRows:
    """DuckDB writes the files, one a chunk, since it cannot read what Arrow has encrypted."""

    def __init__(self, con: DuckDBPyConnection, stem: Path, schema: pa.Schema, key_id: str = "") -> None:
        self._con, self._stem, self._key_id = con, stem, key_id
        self._files: list[Path] = []
        self.add(schema.empty_table())

    def add(self, chunk: pa.Table) -> None:
        file = self._stem.with_suffix(f".{len(self._files)}.parquet")
        with self._con.cursor() as cursor, registered(cursor, chunk=chunk):
            cursor.execute(f"copy chunk to {literal(file)} (format parquet{copy_option(self._key_id)})")
        self._files.append(file)

    def query(self) -> str:
        return f"from {read_parquet(self._files, self._key_id)}"
