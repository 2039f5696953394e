"""Groups records by key, and lists the pairs within each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Groups:
    """Blocks to pair. Each has `sizes` of the `records` from its start, of which the first are its `sources`."""

    records: Array
    starts: Array
    sizes: Array
    sources: Array
    symmetric: bool

    @classmethod
    def joined(cls, parts: Sequence["Groups"], symmetric: bool) -> "Groups":
        none = np.zeros(0, np.int32)
        columns = [(none, none, none), *((each.members(), each.sizes, each.sources) for each in parts)]
        records, sizes, sources = map(np.concatenate, zip(*columns, strict=True))
        return cls(records, np.cumsum(sizes) - sizes, sizes, sources, symmetric)

    @property
    def pair_counts(self) -> Array:
        return pair_count(self.sources, None if self.symmetric else self.sizes - self.sources)

    def take(self, rows: Array | slice) -> "Groups":
        return replace(self, starts=self.starts[rows], sizes=self.sizes[rows], sources=self.sources[rows])

    def members(self) -> Array:
        return np.asarray(self.records[ranges(self.starts, self.sizes)[1]])

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Chunks of distinct pairs, by their left record, so that a pair in several blocks seldom repeats."""
        block, left = ranges(self.starts, self.sources)
        first_partner = left + 1 if self.symmetric else (self.starts + self.sources)[block]
        partners = (self.starts + self.sizes)[block] - first_partner
        order = _order(self.records[left])
        for batch in batches(partners[order], CHUNK_PAIRS):
            taken = order[batch]
            origin, right = ranges(first_partner[taken], partners[taken])
            yield unpack(distinct(pack(self.records[left[taken]][origin], self.records[right])))


class Blocks:
    """The blocks that can hold a pair and those `known`, with their `keys` and how many `pairs` each holds."""

    def __init__(self, entries: Entries, pairing: Pairing, known: Array) -> None:
        if pairing.symmetric:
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
        blocks, records = unpack(distinct(pack(self.of_entries[inside], entries.records[inside])))
        sizes = np.bincount(blocks, minlength=len(self.keys))
        sources = np.bincount(blocks[records < pairing.first_target], minlength=len(self.keys))
        self.groups = Groups(records, np.cumsum(sizes) - sizes, sizes, sources, pairing.symmetric)
        self.pairs = self.groups.pair_counts

    def members(self, chosen: Array) -> Entries:
        """In record order, which is how their values lie in memory."""
        groups = self.groups.take(chosen)
        members = Entries(groups.members(), np.repeat(self.keys[chosen], groups.sizes))
        return members.where(_order(members.records))


def pair_count(sources: Array, targets: Array | None) -> Array:
    """The pairs in blocks of these sizes. A symmetric ruleset has no targets."""
    return np.asarray(sources * (sources - 1) // 2 if targets is None else sources * targets)


def _order(records: Array) -> Array:
    return np.sort(pack(records, np.arange(len(records)))).astype(np.int32)
