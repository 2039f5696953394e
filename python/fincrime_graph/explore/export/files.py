"""Streams rows from DuckDB into files."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from duckdb import DuckDBPyConnection

from fincrime_graph.sql import identifier, literal

_BATCH = 16_384


def copy(con: DuckDBPyConnection, query: str, file: Path, options: str) -> int:
    file.parent.mkdir(exist_ok=True)
    return int(con.execute(f"copy ({query}) to {literal(file)} ({options})").fetchall()[0][0])


def write_csv(con: DuckDBPyConnection, rows: str, columns: Mapping[str, str], file: Path) -> int:
    """RFC 4180, with SQL for each heading. A null is an empty field, and empty text is `""`."""
    selected = ", ".join(f"{value} as {identifier(heading)}" for heading, value in columns.items())
    return copy(con, f"select {selected} from ({rows})", file, "format csv, header")


def write_texts(con: DuckDBPyConnection, rows: str, pieces: list[str], file: BinaryIO) -> int:
    """Append each row's pieces of text, but for those that are null."""
    con.execute("set arrow_large_buffer_size = true")
    count = 0
    for batch in con.execute(f"select concat({', '.join(pieces)}) from ({rows})").to_arrow_reader(_BATCH):
        texts = batch[0]
        # Arrow holds the texts end to end, which is how the file wants them.
        _, offsets, data = texts.buffers()
        ends = memoryview(offsets).cast("q")
        file.write(data[ends[texts.offset] : ends[texts.offset + len(texts)]])
        count += len(texts)
    return count
