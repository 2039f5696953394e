"""Groups records by key, and lists the pairs within each group."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fincrime_graph.matching.arrays import Array, batches, distinct, firsts, pack, ranges, unpack
from fincrime_graph.matching.records import Pairing

Pairs = Iterator[tuple[Array, Array]]

CHUNK_PAIRS = 200_000


@dataclass(frozen=True)
class Entries:
    """Records and the block that each is in. A record can be in many."""

    records: Array
    blocks: Array

    def where(self, keep: Array | slice) -> "Entries":
        return Entries(self.records[keep], self.blocks[keep])


class Blocks:
    """The blocks of two records or more, and how many `pairs` each holds. Sources come before targets."""

    def __init__(self, entries: Iterable[Entries], pairing: Pairing) -> None:
        # The record replaces the key's low bits: sorting plain numbers is far faster than sorting by them.
        bits = len(pairing.rows).bit_length()
        parts = (distinct(each.blocks >> bits << bits | each.records.astype(np.uint64)) for each in entries)
        packed = np.concatenate([np.zeros(0, np.uint64), *parts])
        packed.sort()
        leads = firsts(packed >> bits)
        packed = packed[~(leads & np.roll(leads, -1)) & firsts(packed)]
        self._entries = Entries((packed & (1 << bits) - 1).astype(np.int32), packed >> bits)
        self._symmetric = pairing.symmetric
        self._starts = np.flatnonzero(firsts(self._entries.blocks)).astype(np.int32)
        self._sizes = np.diff(self._starts, append=np.int32(len(packed)))
        is_source = self._entries.records < pairing.first_target
        self._sources = np.add.reduceat(is_source, self._starts, dtype=np.int32)
        sources = self._sources.astype(np.int64)
        self.pairs: Array = (
            sources * (sources - 1) // 2 if self._symmetric else sources * (self._sizes - sources)
        )

    def members(self, chosen: Array) -> Entries:
        """In record order, which is how their values lie in memory."""
        members = self._entries.where(np.repeat(chosen, self._sizes))
        return members.where(_order(members.records))

    def pairs_in(self, chosen: Array) -> Pairs:
        """Chunks of distinct pairs, by their left record, so that a pair in several blocks seldom repeats."""
        chosen = chosen & (self.pairs > 0)
        starts, sources, records = self._starts[chosen], self._sources[chosen], self._entries.records
        block, left = ranges(starts, sources)
        first_partner = left + 1 if self._symmetric else (starts + sources)[block]
        partners = (starts + self._sizes[chosen])[block] - first_partner
        order = _order(records[left])
        for batch in batches(partners[order], CHUNK_PAIRS):
            taken = order[batch]
            origin, right = ranges(first_partner[taken], partners[taken])
            yield unpack(distinct(pack(records[left[taken]][origin], records[right])))


def _order(records: Array) -> Array:
    return np.sort(pack(records, np.arange(len(records)))).astype(np.int32)
