"""Finds the pairs worth scoring for a rule, from blocks of records that share keys.

A block that is too large is split by the rule's further comparisons, each in turn, so a pair is found
whenever some combination of the keys that it shares is rare enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fincrime_graph.matching.arrays import Array, batches, distinct, firsts, ranges
from fincrime_graph.matching.compare import Comparer
from fincrime_graph.matching.keys import Grain, keys, mix
from fincrime_graph.matching.records import Pairing
from fincrime_graph.matching.rulesets import ONE

Pairs = Iterator[tuple[Array, Array]]

CHUNK_PAIRS = 500_000
# Records that merely resemble each other seldom match, so their blocks are split much sooner.
NEAR_BLOCK_PAIRS = 200


@dataclass
class Tally:
    """What the index did for one ruleset."""

    candidates: int = 0
    oversized_blocks: int = 0
    crowded_blocks: int = 0
    oversized: list[Array] = field(default_factory=list)
    unresolved: list[Array] = field(default_factory=list)


@dataclass(frozen=True)
class Entries:
    """Records and the block that each is in. A record can be in many."""

    records: Array
    blocks: Array

    def where(self, keep: Array) -> "Entries":
        return Entries(self.records[keep], self.blocks[keep])


class Index:
    def __init__(
        self, pairing: Pairing, comparers: list[Comparer], max_block_pairs: int, tally: Tally
    ) -> None:
        self._pairing = pairing
        self._comparers = comparers
        self._most = max_block_pairs
        self._tally = tally
        self._record_bits = np.uint64(len(pairing.rows).bit_length())
        self._oversized = np.zeros(len(pairing.rows), bool)
        self._placed = np.zeros(len(pairing.rows), bool)

    def candidates(self) -> Pairs:
        """Chunks of pairs. A pair that shares several keys comes more than once."""
        usable = np.ones(len(self._pairing.rows), bool)
        for comparer in self._comparers:
            if comparer.comparison.required:
                usable &= comparer.filled
        records = np.flatnonzero(usable).astype(np.int32)
        everyone = Entries(records, np.zeros(len(records), np.uint64))
        required_first = sorted(self._comparers, key=lambda each: not each.comparison.required)
        yield from self._identical(everyone, required_first)
        if any(each.comparison.fuzzy for each in self._comparers):
            exact_first = sorted(required_first, key=lambda each: each.comparison.fuzzy)
            yield from self._near(everyone, exact_first)
        self._tally.oversized.append(np.flatnonzero(self._oversized))
        self._tally.unresolved.append(np.flatnonzero(self._oversized & ~self._placed))

    def _identical(self, entries: Entries, comparers: list[Comparer]) -> Pairs:
        for comparer, further in _choices(entries, comparers):
            keyed = self._keyed(entries, comparer, Grain.WHOLE)
            if any(each.comparison.required for each in further):
                yield from self._identical(keyed, further)
                continue
            blocks = _Blocks(keyed, self._pairing, self._record_bits)
            large = blocks.pairs > self._most
            oversized = blocks.members(large)
            self._tally.oversized_blocks += int(large.sum())
            self._oversized[oversized.records] = True
            self._placed[blocks.members(~large).records] = True
            yield from self._counted(blocks.pairs_in(~large))
            yield from self._identical(oversized, further)

    def _near(self, entries: Entries, comparers: list[Comparer]) -> Pairs:
        for comparer, further in _choices(entries, comparers):
            remaining = entries
            for grain in _grains(comparer, further):
                blocks = _Blocks(self._keyed(remaining, comparer, grain), self._pairing, self._record_bits)
                large = blocks.pairs > min(NEAR_BLOCK_PAIRS, self._most)
                yield from self._counted(blocks.pairs_in(~large))
                crowded = blocks.members(large)
                still = np.zeros(len(self._pairing.rows), bool)
                still[crowded.records] = True
                remaining = remaining.where(still[remaining.records])
                crowded_blocks = int(large.sum())
                del blocks
            if not further:
                self._tally.crowded_blocks += crowded_blocks
            yield from self._near(crowded, further)

    def _keyed(self, entries: Entries, comparer: Comparer, grain: Grain) -> Entries:
        """Split each block by one comparison's keys."""
        origin, codes = comparer.attribute.codes.expand(entries.records)
        if grain is Grain.WHOLE:
            found = mix(codes.astype(np.uint64) + np.uint64(1))
        else:
            needed = np.zeros(len(comparer.attribute.values), bool)
            needed[codes] = True
            value_keys = keys(comparer.attribute.values.filter(needed), grain)
            inner, found = value_keys.expand((np.cumsum(needed, dtype=np.int32) - 1)[codes])
            origin = origin[inner]
        found += mix(entries.blocks)[origin]
        return Entries(entries.records[origin], found)

    def _counted(self, pairs: Pairs) -> Pairs:
        for left, right in pairs:
            self._tally.candidates += len(left)
            yield left, right


def _choices(entries: Entries, comparers: list[Comparer]) -> Iterator[tuple[Comparer, list[Comparer]]]:
    """Each comparison to split by next, with those left after it. None passes over a required one."""
    if not len(entries.records):
        return
    for position, comparer in enumerate(comparers):
        yield comparer, comparers[position + 1 :]
        if comparer.comparison.required:
            return


def _grains(comparer: Comparer, further: list[Comparer]) -> list[Grain]:
    if not comparer.comparison.fuzzy:
        return [Grain.WHOLE]
    # The finest keys are many, so they are kept for a comparison that carries its rule.
    carries = not further and comparer.comparison.weight * 2 > ONE
    return [Grain.ENDS, Grain.THIRDS, Grain.GAPS] if carries else [Grain.ENDS, Grain.THIRDS]


class _Blocks:
    """Entries grouped by block; within one, sources come before targets."""

    def __init__(self, entries: Entries, pairing: Pairing, record_bits: np.uint64) -> None:
        # The record replaces the key's low bits: sorting plain numbers is far faster than sorting by them.
        packed = distinct(entries.blocks >> record_bits << record_bits | entries.records.astype(np.uint64))
        self._entries = Entries((packed & (1 << record_bits) - 1).astype(np.int32), packed >> record_bits)
        self._symmetric = pairing.symmetric
        self._starts = np.flatnonzero(firsts(self._entries.blocks)).astype(np.int32)
        self._sizes = np.diff(self._starts, append=np.int32(len(packed)))
        self._sources = np.add.reduceat(
            self._entries.records < pairing.first_target, self._starts, dtype=np.int32
        )
        sources = self._sources.astype(np.int64)
        self.pairs: Array = (
            sources * (sources - 1) // 2 if self._symmetric else sources * (self._sizes - sources)
        )

    def members(self, chosen: Array) -> Entries:
        return self._entries.where(np.repeat(chosen, self._sizes))

    def pairs_in(self, chosen: Array) -> Pairs:
        chosen = chosen & (self.pairs > 0)
        starts, sources = self._starts[chosen], self._sources[chosen]
        block, left = ranges(starts, sources)
        first_partner = left + 1 if self._symmetric else (starts + sources)[block]
        partners = (starts + self._sizes[chosen])[block] - first_partner
        for batch in batches(partners, CHUNK_PAIRS):
            origin, right = ranges(first_partner[batch], partners[batch])
            yield self._entries.records[left[batch][origin]], self._entries.records[right]
