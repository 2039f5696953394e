"""Pairs the records that share a key. A block that is too large is split by further attributes.

An *entry* is one number, so that one plain sort makes the blocks: the key's hash above, the record below.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import MIX, Array, firsts, pack, ranges

NEIGHBOURS = 2


@dataclass(frozen=True)
class Blocking:
    """For a cohort of `count` records, whose blocks hold at most `largest`."""

    count: int
    largest: int

    def entries(self, key: Sequence[Held]) -> Array:
        records, hashes = key[0].owners, key[0].lists.items.astype(np.uint64) * MIX
        for part in key[1:]:
            origin, codes = part.lists.expand(records)
            records, hashes = (
                records.take(origin),
                ((hashes.take(origin) >> np.uint64(7)) + codes.astype(np.uint64)) * MIX,
            )
        entries: Array = self.blocks(hashes) << self.count.bit_length() | records.astype(np.uint64)
        return entries

    def blocks(self, entries: Array) -> Array:
        return np.asarray(entries >> self.count.bit_length())

    def records(self, entries: Array) -> Array:
        return np.asarray(entries & (1 << self.count.bit_length()) - 1).astype(np.int32)

    def pairs(self, entries: Array) -> tuple[Array, Array]:
        """The pairs within each block, and the *crowd*: the entries of the blocks too large for that, in order."""
        ordered = np.sort(entries)
        starts = np.flatnonzero(firsts(self.blocks(ordered)))
        sizes = np.diff(starts, append=len(ordered))
        large = sizes > self.largest
        small = (sizes > 1) & ~large
        block, position = ranges(starts[small], sizes[small] - 1)
        origin, later = ranges(position + 1, (starts + sizes)[small][block] - position - 1)
        pairs = pack(self.records(ordered[position])[origin], self.records(ordered[later]))
        return pairs, ordered[ranges(starts[large], sizes[large])[1]]

    def refined(self, crowd: Array, refiners: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
        """For each further attribute, the crowd's records that have it, and a group for each block and value."""
        block, records = np.cumsum(firsts(self.blocks(crowd))), self.records(crowd)
        further = [values[records] for values in refiners]
        # Records with no further attribute have nothing to tell them apart, so any order will do for them.
        bare = np.logical_and.reduce([values < 0 for values in further] + [np.ones(len(crowd), bool)])
        for number, values in enumerate([*further, bare - 1]):
            filled = np.flatnonzero(values >= 0)
            yield pack(block[filled] * (len(further) + 1) + number, values[filled]), records[filled]


def neighbours(groups: Array, records: Array) -> Array:
    """Pairs each record with the next few of its group."""
    order = np.argsort(groups, kind="stable")
    groups, records, pairs = groups[order], records[order], []
    for gap in range(1, NEIGHBOURS + 1):
        alike = groups[gap:] == groups[:-gap]
        pairs.append(pack(records[:-gap][alike], records[gap:][alike]))
    return np.concatenate(pairs)
