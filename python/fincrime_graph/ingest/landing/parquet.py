"""Reads a Parquet file as the same rows that a delimited file gives."""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.header import MOST_COLUMNS, check_distinct, column_names
from fincrime_graph.ingest.landing.unpacking import check_ratio

MOST_METADATA_BYTES = 100_000_000


def read_parquet(path: Path, known: Collection[str], where: str) -> Rows:
    """Columns keep their types, and a row's line is its number. Unknown columns are named but not read."""
    with opened_parquet(path, where) as file:
        stored = file.schema_arrow.names
        names = column_names([name.strip() for name in stored], known)
        check_distinct(names, known, where)
        wanted = {name: column for name, column in zip(names, stored, strict=True) if name in known}
        table, count = _read(file, list(wanted.values()), where, path.stat().st_size), file.metadata.num_rows
    unread = pa.chunked_array([pa.nulls(count)])
    columns = {name: table[wanted[name]] if name in wanted else unread for name in names}
    return Rows(columns, pa.chunked_array([np.arange(1, count + 1, dtype=np.int64)]))


@contextmanager
def opened_parquet(path: Path, where: str) -> Iterator[pq.ParquetFile]:
    """A failure to read the file becomes a refusal."""
    try:
        _check_footer(path, where)
        # Spark and Hive write times as INT96, and Arrow's nanoseconds wrap round after the year 2262.
        with pq.ParquetFile(path, page_checksum_verification=True, coerce_int96_timestamp_unit="us") as file:
            if file.metadata.num_columns > MOST_COLUMNS:
                raise Refusal(f"{where} has over {MOST_COLUMNS:,} columns. Export those that are needed.")
            # Each row gets a line number, however little it takes in the file.
            check_ratio(where, path.stat().st_size, 8 * file.metadata.num_rows)
            yield file
    except (pa.ArrowException, OSError):
        raise Refusal(f"{where} is truncated, damaged or not Parquet. Have it sent again.") from None


def _check_footer(path: Path, where: str) -> None:
    """The file ends in the length of its metadata, which Arrow would read and parse whole."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        size, magic = struct.unpack("<I4s", file.read())
    if magic == b"PAR1" and size > MOST_METADATA_BYTES:
        raise Refusal(
            f"{where} has over {MOST_METADATA_BYTES // 10**6} MB of metadata. Write it with larger row groups."
        )


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _read(file: pq.ParquetFile, columns: list[str], where: str, size: int) -> pa.Table:
    """A value that is stored once can fill every row, so the size is watched as it grows."""
    batches, unpacked = [], 0
    for batch in file.iter_batches(min(max(size // 1000, 64), 2**17), columns=columns) if columns else []:
        batch = pa.record_batch(list(map(_decoded, batch.columns)), batch.schema.names)
        unpacked += batch.get_total_buffer_size()
        check_ratio(where, size, unpacked)
        # Text that is not UTF-8 passes Arrow's reader.
        batch.validate(full=True)
        batches.append(batch)
    return pa.Table.from_batches(batches, batches[0].schema if batches else file.schema_arrow)
