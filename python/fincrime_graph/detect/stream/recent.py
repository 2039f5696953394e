"""The events that rules can still look back on, found by account without reading the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.stream.clock import FOREVER, NEVER, Times

Hashes = NDArray[np.uint64]

# A merge holds up a batch, and every segment costs each batch a look-up.
SEGMENT_ROWS = 400_000


def read_once(con: duckdb.DuckDBPyConnection, table: pa.Table) -> duckdb.DuckDBPyRelation:
    """For a table DuckDB sets up a scanner of Arrow's, which costs more than a small batch's query."""
    return con.from_arrow(table.__arrow_c_stream__())


@dataclass(frozen=True)
class Events:
    """Rows, with a hash of each one's account and of its key. Hashes find candidates, and are never stored."""

    table: pa.Table
    times: Times
    accounts: Hashes
    keys: Hashes

    @classmethod
    def of(cls, table: pa.Table, con: duckdb.DuckDBPyConnection) -> Self:
        ids = read_once(con, table.select(["account_id", "transaction_id"]))
        hashes = ids.select("hash(account_id), hash(account_id, transaction_id)").to_arrow_table()
        accounts, keys = (column.to_numpy() for column in hashes.columns)
        return cls(table.combine_chunks(), table["ts"].cast(pa.int64()).to_numpy(), accounts, keys)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            pa.concat_tables(part.table for part in parts),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.accounts for part in parts]),
            np.concatenate([part.keys for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: NDArray[np.intp]) -> "Events":
        return Events(self.table.take(rows), self.times[rows], self.accounts[rows], self.keys[rows])

    def where(self, is_kept: NDArray[np.bool_]) -> "Events":
        if is_kept.all():
            return self
        return Events(
            self.table.filter(is_kept), self.times[is_kept], self.accounts[is_kept], self.keys[is_kept]
        )


class Index:
    """Rows in buckets by their hashes' first bits. A binary search would miss the cache at most of its steps."""

    def __init__(self, hashes: Hashes) -> None:
        bits = max(len(hashes).bit_length() - 1, 1)
        self._rows, self._shift = np.argsort(hashes), 64 - bits
        self._hashes = hashes[self._rows]
        sizes = np.bincount((self._hashes >> self._shift).astype(np.intp), minlength=1 << bits)
        self._starts = np.append(0, sizes.cumsum())

    def rows(self, wanted: Hashes) -> NDArray[np.intp]:
        """In order, the positions of all that have one of these distinct values."""
        return np.sort(self.matches(wanted)[1])

    def matches(self, wanted: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each pair of equal values, its position among the wanted and its position here."""
        buckets = (wanted >> self._shift).astype(np.intp)
        starts = self._starts[buckets]
        counts = self._starts[buckets + 1] - starts
        asked = np.repeat(np.arange(len(wanted)), counts)
        places = (starts + counts - counts.cumsum())[asked] + np.arange(len(asked))
        equal = np.flatnonzero(self._hashes[places] == wanted[asked])
        return asked[equal], self._rows[places[equal]]


def distinct(hashes: Hashes) -> Hashes:
    ordered = np.sort(hashes)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


class _Segment:
    def __init__(self, events: Events) -> None:
        # Taking from a column in pieces would join the pieces each time.
        self.events = Events(events.table.combine_chunks(), events.times, events.accounts, events.keys)
        self.first, self.last = int(events.times.min()), int(events.times.max())
        self.middle = int(np.partition(events.times, len(events) // 2)[len(events) // 2])

    @cached_property
    def _index(self) -> Index:
        return Index(self.events.accounts)

    def find(self, accounts: Hashes, start: int, end: int) -> Events:
        rows = self._index.rows(accounts)
        times = self.events.times[rows]
        return self.events.take(rows[(times >= start) & (times <= end)])


class Recent:
    """Segments in the order of arrival, each with an index of accounts. Small neighbours are merged."""

    def __init__(self, schema: pa.Schema) -> None:
        nothing = np.empty(0, np.uint64)
        self._none = Events(schema.empty_table(), np.empty(0, np.int64), nothing, nothing)
        self._segments: list[_Segment] = []
        self._start = NEVER

    def __len__(self) -> int:
        return sum(len(segment.events) for segment in self._segments)

    @property
    def nbytes(self) -> int:
        return sum(int(each.events.table.get_total_buffer_size()) for each in self._segments) + 48 * len(self)

    def add(self, events: Events) -> None:
        events = events.where(events.times >= self._start)
        parts, rows = [events], len(events)
        while self._segments and len(last := self._segments[-1].events) <= min(rows, SEGMENT_ROWS - rows):
            parts.insert(0, self._segments.pop().events)
            rows += len(last)
        if rows:
            self._segments.append(_Segment(Events.joined(parts)))

    def of(self, accounts: Hashes, start: int = NEVER, end: int = FOREVER) -> Events:
        """The events of distinct accounts from `start` to `end`, both included."""
        start = max(start, self._start)
        found = [segment.find(accounts, start, end) for segment in self._between(start, end)]
        return Events.joined([self._none, *filter(len, found)])

    def accounts(self, start: int, end: int) -> Hashes:
        """Those with an event from `start` to `end`."""
        segments = (segment.events for segment in self._between(start, end))
        found = [each.accounts[(each.times >= start) & (each.times <= end)] for each in segments]
        return distinct(np.concatenate([self._none.accounts, *found]))

    def keep(self, start: int, end: int) -> None:
        """Forgets all other times. A segment is rewritten only when that frees half of it, or for a stray."""
        self._start = start
        kept = []
        for segment in self._between(start, end):
            if segment.middle >= start and segment.last <= end:
                kept.append(segment)
            elif rest := segment.events.where(
                (segment.events.times >= start) & (segment.events.times <= end)
            ):
                kept.append(_Segment(rest))
        self._segments = kept

    def _between(self, start: int, end: int) -> list[_Segment]:
        return [segment for segment in self._segments if segment.last >= start and segment.first <= end]
