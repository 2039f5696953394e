"""Groups records by key, and lists the pairs within each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fincrime_graph.resolve.matching.arrays import (
    Array,
    Lists,
    batches,
    distinct,
    locate,
    pack,
    ranges,
    repeated,
    unpack,
)
from fincrime_graph.resolve.matching.pairing import Pairing

Pairs = Iterator[tuple[Array, Array]]

CHUNK_PAIRS = 200_000


@dataclass(frozen=True)
class Entries:
    """Records and the block that each is in. A record can be in many."""

    records: Array
    blocks: Array

    def where(self, keep: Array | slice) -> "Entries":
        return Entries(self.records[keep], self.blocks[keep])

    def by_record(self, count: int) -> Lists:
        return Lists.of(self.records, self.blocks[np.argsort(self.records, kind="stable")], count)

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        return cls(
            np.concatenate([np.zeros(0, np.int32), *(each.records for each in parts)]),
            np.concatenate([np.zeros(0, np.uint64), *(each.blocks for each in parts)]),
        )


class Blocks:
    """The blocks that can hold a pair and those `known`, with their `keys` and how many `pairs` each holds."""

    def __init__(self, entries: Entries, pairing: Pairing, known: Array) -> None:
        self._symmetric = pairing.symmetric
        if self._symmetric:
            shared = repeated(entries.blocks)
        else:
            shared = entries.blocks[entries.records >= pairing.first_target]
        if len(known):
            shared = np.append(shared, entries.blocks[locate(entries.blocks, known) >= 0])
        self.keys = distinct(shared)
        # Each entry's block, or -1.
        self.of_entries = locate(entries.blocks, self.keys)
        inside = self.of_entries >= 0
        # Within a block, sources come before targets.
        blocks, self._records = unpack(distinct(pack(self.of_entries[inside], entries.records[inside])))
        self._sizes = np.bincount(blocks, minlength=len(self.keys))
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._sources = np.bincount(blocks[self._records < pairing.first_target], minlength=len(self.keys))
        self.pairs = pair_count(self._sources, None if self._symmetric else self._sizes - self._sources)

    def members(self, chosen: Array) -> Entries:
        """In record order, which is how their values lie in memory."""
        block, positions = ranges(self._starts[chosen], self._sizes[chosen])
        members = Entries(self._records[positions], self.keys[chosen][block])
        return members.where(_order(members.records))

    def pairs_in(self, chosen: Array) -> Pairs:
        """Chunks of distinct pairs, by their left record, so that a pair in several blocks seldom repeats."""
        chosen = chosen & (self.pairs > 0)
        starts, sources, records = self._starts[chosen], self._sources[chosen], self._records
        block, left = ranges(starts, sources)
        first_partner = left + 1 if self._symmetric else (starts + sources)[block]
        partners = (starts + self._sizes[chosen])[block] - first_partner
        order = _order(records[left])
        for batch in batches(partners[order], CHUNK_PAIRS):
            taken = order[batch]
            origin, right = ranges(first_partner[taken], partners[taken])
            yield unpack(distinct(pack(records[left[taken]][origin], records[right])))


def pair_count(sources: Array, targets: Array | None) -> Array:
    """The pairs in blocks of these sizes. A symmetric ruleset has no targets."""
    return np.asarray(sources * (sources - 1) // 2 if targets is None else sources * targets)


def _order(records: Array) -> Array:
    return np.sort(pack(records, np.arange(len(records)))).astype(np.int32)
