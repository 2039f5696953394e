"""Reads a Parquet file as the same rows that a delimited file gives."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.header import check_distinct, column_names


def read_parquet(path: Path, known: Collection[str], where: str) -> Rows:
    """Columns keep their types, and a row's line is its number. Unknown columns are named but not read."""
    with opened_parquet(path, where) as file:
        stored = file.schema_arrow.names
        names = column_names([name.strip() for name in stored], known)
        check_distinct(names, known, where)
        wanted = {name: column for name, column in zip(names, stored, strict=True) if name in known}
        table, count = file.read(list(wanted.values())), file.metadata.num_rows
    unread = pa.chunked_array([pa.nulls(count)])
    columns = {name: table[wanted[name]] if name in wanted else unread for name in names}
    return Rows(columns, pa.chunked_array([np.arange(1, count + 1, dtype=np.int64)]))


@contextmanager
def opened_parquet(path: Path, where: str) -> Iterator[pq.ParquetFile]:
    """A failure to read the file becomes a refusal."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError):
        raise Refusal(f"{where} is truncated, damaged or not Parquet. Have it sent again.") from None
