"""A bucket as Spark carries it: compressed Arrow, cut into rows that are called pages.

Spark converts no value to a row of its own, which is quicker, and leaves it none to quote in a log.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.matching.buckets import Bucket, rows_by

PAGE_BYTES = 2**20
SCHEMA = pa.schema(dict.fromkeys(["bucket", "part", "page"], pa.int32()) | {"data": pa.binary()})
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd")


def to_pages(number: int, bucket: Bucket) -> pa.Table:
    rows = []
    for part, table in enumerate(bucket):
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema, options=_COMPRESSED) as writer:
            writer.write_table(table)
        data = stream.getvalue().to_pybytes()
        for page, start in enumerate(range(0, len(data), PAGE_BYTES)):
            rows.append(
                {"bucket": number, "part": part, "page": page, "data": data[start : start + PAGE_BYTES]}
            )
    return pa.Table.from_pylist(rows, SCHEMA)


def from_pages(pages: pa.Table) -> Iterator[Bucket]:
    """The buckets in order of their numbers, from pages in any order."""
    numbers, parts, places = (pages[name].to_numpy() for name in SCHEMA.names[:3])
    for rows in rows_by(numbers):
        rows = rows[np.argsort(places[rows])]
        streams = (b"".join(pages["data"][n].as_py() for n in rows[each]) for each in rows_by(parts[rows]))
        yield [pa.ipc.open_stream(stream).read_all() for stream in streams]
