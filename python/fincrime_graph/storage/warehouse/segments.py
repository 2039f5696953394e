"""Writes segments, and rewrites old ones so that reading stays as cheap as the data is small."""

import uuid
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.digest import digest, file_digest
from fincrime_graph.errors import Refusal
from fincrime_graph.sql import literal
from fincrime_graph.storage.encryption.engine import copy_option
from fincrime_graph.storage.files import sync
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Segment, Table

SMALL_ROWS = 500_000
MOST_SMALL_SEGMENTS = 16
# Giving up early on a dictionary for names and ids writes a quarter faster, at the same size.
# Picking a date's rows out of a large segment is mostly decompression, at which LZ4 beats Snappy by a quarter.
_PARQUET = "format parquet, compression lz4_raw, dictionary_size_limit 2000, write_bloom_filter false"


def describe(con: duckdb.DuckDBPyConnection, query: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in con.execute(f"describe {query}").fetchall()}


def _copy(con: duckdb.DuckDBPyConnection, query: str, file: Path, key_id: str) -> int:
    file.parent.mkdir(exist_ok=True)
    ((rows,),) = con.execute(
        f"copy ({query}) to {literal(file)} ({_PARQUET}{copy_option(key_id)})"
    ).fetchall()
    if not rows:
        file.unlink()
        return 0
    for written in (file, file.parent, file.parent.parent):
        sync(written)
    return int(rows)


def copy_with_key(con: duckdb.DuckDBPyConnection, root: Path, segment: Segment, key_id: str) -> Segment:
    """The same rows in the same order, encrypted with a key."""
    if segment.key_id == key_id:
        return segment
    # The copy gets a new checksum, which would hide the damage.
    if segment.sha256 not in ("", file_digest(root / segment.path)):
        raise Refusal(f"{root / segment.path} has changed since it was written. Restore it from a backup.")
    path = segment.path_with(key_id)
    _copy(con, f"from {queries.files(root, [segment])}", root / path, key_id)
    return replace(segment, path=path, sha256=file_digest(root / path))


class SegmentWriter:
    """Writes the segments of one table."""

    def __init__(self, con: duckdb.DuckDBPyConnection, root: Path, name: str) -> None:
        self._con = con
        self._root = root
        self._name = name
        self._key_id = Folder(root).keys().current.id

    def write(self, query: str) -> list[Segment]:
        """One segment of the query's rows, or none if it has none."""
        path = Segment(f"data/{self._name}/{uuid.uuid4().hex}.parquet", "", "", 0, "").path_with(self._key_id)
        file = self._root / path
        if not (rows := _copy(self._con, query, file, self._key_id)):
            return []
        source = queries.files(self._root, [Segment(path, "", "", rows, "")])
        columns = describe(self._con, f"from {source}")
        closes = "count(_supersedes)" if "_supersedes" in columns else "0"
        ((first, last, closed),) = self._con.execute(
            f"select min(_date), max(_date), {closes} from {source}"
        ).fetchall()
        layout = digest(list(columns.items()))[:12]
        dates = first.isoformat(), last.isoformat()
        return [Segment(path, *dates, rows, layout, closed, sha256=file_digest(file))]

    def rewrite(self, old: list[Segment], query: str) -> list[Segment]:
        """As `write`, but keeps `old` if it holds the same rows, so that a rerun changes nothing."""
        new = self.write(query)
        alike = [(s.rows, s.layout) for s in old] == [(s.rows, s.layout) for s in new]
        return old if alike and (not new or self._same_rows(old, new)) else new

    def compact(self, table: Table, segments: list[Segment]) -> list[Segment]:
        """The same rows in fewer or better-sorted files. Each rewrite is paid for by the changes before it."""
        archived = [segment for segment in segments if segment.archived]
        active = [segment for segment in segments if not segment.archived]
        if sum(segment.closes for segment in active) * 3 > sum(segment.rows for segment in active):
            rows = f"from {queries.files(self._root, active)}"
            versions = f"{rows} where _change <> 'delete'"
            over = f"({queries.ended(versions, rows, table.key, 'semi')}) union all ({rows} where _change = 'delete')"
            archived += [replace(s, archived=True) for s in self.write(over)]
            active = [
                replace(s, closes=0) for s in self.write(queries.ended(versions, rows, table.key, "anti"))
            ]
        return [replace(s, archived=True) for s in self._merge_small(archived)] + self._merge_small(active)

    def rewind(self, segments: list[Segment], day: date) -> list[Segment]:
        """The segments without what was written on or after a date."""
        cut = day.isoformat()
        if all(segment.last_date < cut or segment.first_date >= cut for segment in segments) and not any(
            segment.archived for segment in segments
        ):
            return [segment for segment in segments if segment.last_date < cut]
        return self.write(f"from {queries.files(self._root, segments)} where _date < {literal(day)}")

    def _merge_small(self, segments: list[Segment]) -> list[Segment]:
        small = [segment for segment in segments if segment.rows < SMALL_ROWS]
        if len(small) <= MOST_SMALL_SEGMENTS:
            return segments
        merged = self.write(f"from {queries.files(self._root, small)}")
        closes = sum(segment.closes for segment in small)
        return [s for s in segments if s not in small] + [replace(s, closes=closes) for s in merged]

    def _same_rows(self, old: list[Segment], new: list[Segment]) -> bool:
        extra = f"from {queries.files(self._root, new)} except all from {queries.files(self._root, old)}"
        return not self._con.execute(f"select 1 from ({extra}) limit 1").fetchall()
