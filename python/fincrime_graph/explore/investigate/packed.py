"""Rows held compressed in memory, and found by key. In a segment, a key costs a pass over the whole table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching.arrays import Array, distinct, ranges
from fincrime_graph.resolve.matching.hashes import hashed

Row = dict[str, Any]

# Unpacking a block of customers takes about a millisecond.
_BLOCK = 1024
# Indexing takes this many rows at a time, which bounds its memory.
_PART = 64 * _BLOCK
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


class Lookup:
    """Row numbers by text, in 8 bytes each: a text's hash, with the row in place of its last bits."""

    def __init__(self, parts: Iterable[tuple[pa.Array, Array]], rows: int) -> None:
        self._row_bits = np.uint64(2 ** rows.bit_length() - 1)
        entries = [hashed(texts) & ~self._row_bits | owners.astype(np.uint64) for texts, owners in parts]
        self._entries = np.sort(np.concatenate([np.empty(0, np.uint64), *entries]))

    def rows(self, texts: Collection[str]) -> Array:
        wanted = hashed(pa.array(list(texts), pa.string()))
        starts = np.searchsorted(self._entries, wanted & ~self._row_bits)
        _, places = ranges(starts, np.searchsorted(self._entries, wanted | self._row_bits, "right") - starts)
        return distinct((self._entries[places] & self._row_bits).astype(np.int64))


class Packed:
    """A query's rows, numbered from 0. It never changes, so threads can share it."""

    def __init__(self, con: DuckDBPyConnection, query: str, *keys: str) -> None:
        # Unpacked all at once, the customers would take more memory than every index together.
        reader = con.sql(query).to_arrow_reader(_PART)
        self.schema: pa.Schema = reader.schema
        self._blocks: list[bytes] = []
        sizes = [0]
        for batch in (part.slice(first, _BLOCK) for part in reader for first in range(0, len(part), _BLOCK)):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, self.schema, options=_COMPRESSED) as writer:
                writer.write_batch(batch)
            self._blocks.append(sink.getvalue().to_pybytes())
            sizes.append(len(batch))
        self._starts = np.cumsum(sizes)
        self._lookups = {key: Lookup(self.texts(key), len(self)) for key in keys}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def numbers(self, key: str, values: Collection[str]) -> Array:
        return self._lookups[key].rows(values)

    def find(self, key: str, values: Collection[str]) -> list[Row]:
        wanted = set(values)
        return [row for row in self.take(self.numbers(key, wanted).tolist()) if row[key] in wanted]

    def table(self, key: str, values: Collection[str]) -> pa.Table:
        return pa.Table.from_pylist(self.find(key, values), self.schema)

    def take(self, numbers: Sequence[int]) -> list[Row]:
        blocks = defaultdict(list)
        for number in numbers:
            blocks[int(np.searchsorted(self._starts, number, "right")) - 1].append(number)
        found: dict[int, Row] = {}
        for block, wanted in blocks.items():
            rows = self._unpacked(block).take(np.array(wanted) - self._starts[block])
            found.update(zip(wanted, rows.to_pylist(), strict=True))
        return [found[number] for number in numbers]

    def parts(self, column: str) -> Iterator[tuple[int, pa.Array]]:
        """A column in pieces, each with the number of its first row."""
        field, step = [self.schema.get_field_index(column)], _PART // _BLOCK
        for first in range(0, len(self._blocks), step):
            blocks = range(first, min(first + step, len(self._blocks)))
            yield int(self._starts[first]), pa.concat_arrays([self._unpacked(n, field)[0] for n in blocks])

    def texts(self, column: str) -> Iterator[tuple[pa.Array, Array]]:
        """A column's values as text, or the items of its lists, each with its row. Nulls are left out."""
        for first, values in self.parts(column):
            owners = np.arange(len(values))
            if pa.types.is_list(values.type):
                values, owners = values.flatten(), values.value_parent_indices().to_numpy()
            if values.null_count < len(values):
                yield values.drop_null().cast(pa.string()), first + owners[values.is_valid().to_numpy(False)]

    def _unpacked(self, block: int, fields: list[int] | None = None) -> pa.RecordBatch:
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        return pa.ipc.open_stream(self._blocks[block], options=options).read_next_batch()
