"""Finds the pairs worth scoring for a rule, from blocks of records that share keys.

A block that is too large is split by the rule's further comparisons, each in turn, so a pair is found
whenever some combination of the keys that it shares is rare enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fincrime_graph.matching.arrays import Array
from fincrime_graph.matching.blocks import Blocks, Entries, Pairs
from fincrime_graph.matching.compare import Comparer
from fincrime_graph.matching.keys import Grain, keys, mix
from fincrime_graph.matching.records import Pairing
from fincrime_graph.matching.rulesets import ONE

_KEYED_ENTRIES = 10_000
# Records that merely resemble each other seldom match, so in a large population their blocks are split
# sooner than max_block_pairs, and sooner still while a required comparison or a finer key is left.
SMALL_POPULATION = 10_000
_NEAR_PAIRS = 200
_UNFINISHED_PAIRS = 20
# From this similarity up, a name has room for little more than one edit.
_STRICT = 900_000


@dataclass
class Tally:
    """What the index did for one ruleset."""

    candidates: int = 0
    oversized_blocks: int = 0
    crowded_blocks: int = 0
    oversized: list[Array] = field(default_factory=list)
    unresolved: list[Array] = field(default_factory=list)


class Index:
    def __init__(
        self, pairing: Pairing, comparers: list[Comparer], max_block_pairs: int, tally: Tally
    ) -> None:
        self._pairing = pairing
        self._comparers = comparers
        self._most = max_block_pairs
        self._tally = tally
        self._small = len(pairing.rows) <= SMALL_POPULATION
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
            yield from self._near(everyone, exact_first, whole_population=True)
        self._tally.oversized.append(np.flatnonzero(self._oversized))
        self._tally.unresolved.append(np.flatnonzero(self._oversized & ~self._placed))

    def _identical(self, entries: Entries, comparers: list[Comparer]) -> Pairs:
        for comparer, further in _choices(entries, comparers):
            blocks = Blocks(_keyed(entries, comparer, Grain.WHOLE), self._pairing)
            if _any_required(further):
                yield from self._identical(blocks.members(blocks.pairs > 0), further)
                continue
            large = blocks.pairs > self._most
            oversized = blocks.members(large)
            self._tally.oversized_blocks += int(large.sum())
            self._oversized[oversized.records] = True
            self._placed |= (
                _marks(entries, self._pairing) & comparer.filled & ~_marks(oversized, self._pairing)
            )
            yield from self._pairs(blocks, ~large)
            yield from self._identical(oversized, further)

    def _near(self, entries: Entries, comparers: list[Comparer], *, whole_population: bool = False) -> Pairs:
        for comparer, further in _choices(entries, comparers):
            remaining = entries
            for grain, most in self._grains(comparer, further, whole_population):
                blocks = Blocks(_keyed(remaining, comparer, grain), self._pairing)
                large = blocks.pairs > (self._most if self._small else min(most, self._most))
                yield from self._pairs(blocks, ~large)
                crowded = blocks.members(large)
                remaining = remaining.where(_marks(crowded, self._pairing)[remaining.records])
            if not further:
                self._tally.crowded_blocks += int(large.sum())
            yield from self._near(crowded, further)

    def _grains(
        self, comparer: Comparer, further: list[Comparer], whole_population: bool
    ) -> list[tuple[Grain, int]]:
        """The keys to try, coarse to fine, each with the most pairs to take from one of its blocks."""
        each = comparer.comparison
        most = _UNFINISHED_PAIRS if _any_required(further) else _NEAR_PAIRS
        if not each.fuzzy:
            return [(Grain.WHOLE, most)]
        # Two characters tell nothing apart in the whole of a large population.
        ends = [(Grain.ENDS, most)] if self._small or not whole_population else []
        # Pieces and gaps make many keys, so they are kept for a comparison that carries its rule.
        if further or each.weight * 2 <= ONE:
            return [*ends, (Grain.THIRDS, most)]
        if self._small or (whole_population and each.threshold < _STRICT):
            return [(Grain.PIECES, most), (Grain.THIRDS, most), (Grain.GAPS, most)]
        return [*ends, (Grain.THIRDS, _UNFINISHED_PAIRS), (Grain.GAPS, most)]

    def _pairs(self, blocks: Blocks, chosen: Array) -> Pairs:
        self._tally.candidates += int(blocks.pairs[chosen].sum())
        return blocks.pairs_in(chosen)


def _keyed(entries: Entries, comparer: Comparer, grain: Grain) -> Iterator[Entries]:
    """Split each block by one comparison's keys, a batch at a time."""
    for start in range(0, len(entries.records), _KEYED_ENTRIES):
        batch = entries.where(slice(start, start + _KEYED_ENTRIES))
        origin, codes = comparer.attribute.codes.expand(batch.records)
        if grain is Grain.WHOLE:
            found = mix(codes.astype(np.uint64) + np.uint64(1))
        else:
            value, found = keys(comparer.attribute.values.take(codes), grain)
            origin = origin[value]
        yield Entries(batch.records[origin], found + mix(batch.blocks)[origin])


def _marks(entries: Entries, pairing: Pairing) -> Array:
    marks = np.zeros(len(pairing.rows), bool)
    marks[entries.records] = True
    return marks


def _any_required(comparers: list[Comparer]) -> bool:
    return any(each.comparison.required for each in comparers)


def _choices(entries: Entries, comparers: list[Comparer]) -> Iterator[tuple[Comparer, list[Comparer]]]:
    """Each comparison to split by next, with those left after it. None passes over a required one."""
    if not len(entries.records):
        return
    for position, comparer in enumerate(comparers):
        yield comparer, comparers[position + 1 :]
        if comparer.comparison.required:
            return
