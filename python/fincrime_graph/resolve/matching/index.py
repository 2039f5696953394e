"""Finds the pairs worth scoring for a rule, from blocks of records that share keys.

A block that is too large is split by the rule's further comparisons, each in turn, so a pair is found
whenever some combination of the keys that it shares is rare enough.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fincrime_graph.resolve.matching.arrays import Array, distinct, locate
from fincrime_graph.resolve.matching.blocks import Blocks, Entries, Groups
from fincrime_graph.resolve.matching.compare import Comparer
from fincrime_graph.resolve.matching.hashes import mix
from fincrime_graph.resolve.matching.keys import Grain, keys
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.rulesets import ONE
from fincrime_graph.tuning import chunks

_KEYED_ENTRIES = 10_000
# Records that merely resemble each other seldom match, so in a large population their blocks are split
# sooner than max_block_pairs, and sooner still while a required comparison or a finer key is left.
SMALL_POPULATION = 10_000
_NEAR_PAIRS = 200
_UNFINISHED_PAIRS = 20
# From this similarity up, a name has room for little more than one edit.
_STRICT = 900_000
_NO_KEYS = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Crowding:
    """The blocks that a search of a whole population split, by their keys in order.

    Given these, a record's keys follow from its own values, so any part can be searched alone.
    """

    similar: Array
    identical: Array
    # How many of the similar ones had nothing left to split them by.
    unscored: int

    @cached_property
    def keys(self) -> Array:
        return distinct(np.append(self.similar, self.identical))


@dataclass
class Tally:
    """What the index did for one ruleset. `similar` and `identical` have the blocks that it found too large."""

    # The keys by which a later record could find each of these, if they are to be stored.
    entries: list[Entries] | None
    candidates: int = 0
    unscored: int = 0
    similar: list[Array] = field(default_factory=lambda: [_NO_KEYS])
    identical: list[Array] = field(default_factory=lambda: [_NO_KEYS])
    oversized: list[Array] = field(default_factory=list)
    unresolved: list[Array] = field(default_factory=list)


class Index:
    """With `crowding`, its blocks are split whatever their size, and others only past `max_block_pairs`."""

    def __init__(
        self,
        pairing: Pairing,
        comparers: list[Comparer],
        max_block_pairs: int,
        crowding: Crowding | None,
        tally: Tally,
    ) -> None:
        self._pairing = pairing
        self._comparers = comparers
        self._most = max_block_pairs
        self._crowding = crowding
        self._tally = tally
        self._small = crowding is None and is_small(len(pairing.rows))
        self._oversized = np.zeros(len(pairing.rows), bool)
        self._placed = np.zeros(len(pairing.rows), bool)

    def candidates(self, rule: int, chosen: Array) -> Iterator[Groups]:
        """The blocks to pair, among the records marked as `chosen`. A pair that shares several keys is in several.

        `rule` is a number that keeps these keys apart from those of the ruleset's other rules.
        """
        usable = chosen.copy()
        for comparer in self._comparers:
            if comparer.comparison.required:
                usable &= comparer.filled
        records = np.flatnonzero(usable).astype(np.int32)
        roots = mix(np.array([2 * rule + 1, 2 * rule + 2], np.uint64))
        identical, near = (Entries(records, np.full(len(records), root)) for root in roots)
        required_first = sorted(self._comparers, key=lambda each: not each.comparison.required)
        yield from self._identical(identical, required_first)
        if any(each.comparison.fuzzy for each in self._comparers):
            exact_first = sorted(required_first, key=lambda each: each.comparison.fuzzy)
            yield from self._near(near, exact_first, whole_population=True)
        self._tally.oversized.append(np.flatnonzero(self._oversized))
        self._tally.unresolved.append(np.flatnonzero(self._oversized & ~self._placed))

    def _identical(self, entries: Entries, comparers: list[Comparer]) -> Iterator[Groups]:
        for comparer, further in _choices(entries, comparers):
            keyed = self._keyed(entries, comparer, Grain.WHOLE)
            if _any_required(further):
                yield from self._identical(keyed, further)
                continue
            oversized = yield from self._split(keyed, None)
            self._oversized[oversized.records] = True
            self._placed |= (
                _marks(entries, self._pairing) & comparer.filled & ~_marks(oversized, self._pairing)
            )
            yield from self._identical(oversized, further)

    def _near(
        self, entries: Entries, comparers: list[Comparer], *, whole_population: bool = False
    ) -> Iterator[Groups]:
        for comparer, further in _choices(entries, comparers):
            remaining = entries
            for grain, most in self._grains(comparer, further, whole_population):
                crowded = yield from self._split(self._keyed(remaining, comparer, grain), most)
                remaining = remaining.where(_marks(crowded, self._pairing)[remaining.records])
            if not further:
                self._tally.unscored += len(distinct(crowded.blocks))
            yield from self._near(crowded, further)

    def _split(self, entries: Entries, most: int | None) -> Generator[Groups, None, Entries]:
        """Yields the small blocks, and returns the members of the others.

        `most` is the limit for blocks of similar values.
        """
        given = self._crowding
        blocks = Blocks(entries, self._pairing, given.keys if given else _NO_KEYS)
        limit = self._most if most is None or given or self._small else min(most, self._most)
        large = blocks.pairs > limit
        known = locate(blocks.keys, given.keys) >= 0 if given else np.zeros_like(large)
        split = large | known
        if most is None:
            self._tally.identical.append(blocks.keys[large])
        else:
            self._tally.similar.append(blocks.keys[large & ~known])
        if self._tally.entries is not None:
            # A split block of similar values stays split whatever its size, so its members are not needed.
            settled = (known if given else large) & (most is not None)
            # An entry that is in none of the blocks takes the mark at the end.
            self._tally.entries.append(entries.where(np.append(~settled, True)[blocks.of_entries]))
        self._tally.candidates += int(blocks.pairs[~split].sum())
        yield blocks.groups.take(~split & (blocks.pairs > 0))
        return blocks.members(split)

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

    def _keyed(self, entries: Entries, comparer: Comparer, grain: Grain) -> Entries:
        """Split each block by one comparison's keys, a batch at a time."""
        step = np.uint64(self._comparers.index(comparer) * len(Grain) + list(Grain).index(grain))
        attribute, parts = comparer.attribute, []
        for batch in map(entries.where, chunks(len(entries.records), _KEYED_ENTRIES)):
            origin, codes = attribute.codes.expand(batch.records)
            if grain is Grain.WHOLE:
                found = attribute.hashes[codes]
            else:
                value, found = keys(attribute.values.take(codes), grain)
                origin = origin[value]
            parts.append(Entries(batch.records[origin], found + mix(batch.blocks + step)[origin]))
        return Entries.joined(parts)


def is_small(records: int) -> bool:
    return records <= SMALL_POPULATION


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
