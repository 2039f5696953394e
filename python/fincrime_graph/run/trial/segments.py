"""Finds the segments that are missing, or are not as they were written."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from fincrime_graph.digest import file_digest
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest, Segment


@dataclass(frozen=True)
class Damage:
    table: str
    path: str
    what: str
    is_readable: bool = False

    def __str__(self) -> str:
        return f"{self.table}: the segment {self.path} {self.what}. Restore it from a backup."


def damaged_segments(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> Iterator[Damage]:
    for name, table in sorted(manifest.tables.items()):
        for segment in table.segments:
            if not (root / segment.path).is_file():
                yield Damage(name, segment.path, "is missing")
            elif segment.sha256 == file_digest(root / segment.path):
                continue
            elif (rows := _rows_read(con, root, segment)) is None:
                yield Damage(name, segment.path, "is damaged")
            elif segment.sha256 or rows != segment.rows:
                yield Damage(name, segment.path, "has changed since it was written", is_readable=True)


def _rows_read(con: duckdb.DuckDBPyConnection, root: Path, segment: Segment) -> int | None:
    try:
        # The hash only makes DuckDB read every value.
        every_value = f"select count(*), max(hash(columns(*))) from {queries.files(root, [segment])}"
        return int(con.execute(every_value).fetchall()[0][0])
    except (duckdb.Error, UnicodeDecodeError):
        return None
