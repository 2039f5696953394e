"""One attribute of all records, and the comparison of units by it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fincrime_graph.resolve.learned.levels import Scale
from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import Array, Lists, firsts, ranges

# An outcome packs a level and a rarity into one small number, so that the least is the strongest.
# Rarity is the chance of agreeing so by accident, in half bits: coarse, so that scores seldom move.
RARITIES = 128
BLANK = np.array(2**12 - 1, np.int16)
INCOMPARABLE = -1
# A crowd is this many other records, and at least this share of all.
CROWD, CROWD_SHARE = 20, 0.002

# Gives the level of each pair of different values.
Grader = Callable[[Array, Array], Array]


def outcomes(levels: Array | int, rarities: Array | int) -> Array:
    return np.asarray(levels * RARITIES + (RARITIES - 1 - rarities), np.int16)


def level_of(outcome: Array) -> Array:
    """For a blank, a number past every level."""
    return outcome // RARITIES


def rarity_of(outcome: Array) -> Array:
    return RARITIES - 1 - outcome % RARITIES


@dataclass(frozen=True)
class Field:
    scale: Scale
    held: Held
    # For each value, a hash that stands for it in the index and the census.
    terms: Array
    grade: Grader | None = None
    vague: Array | None = None
    # Where a level's chance does not follow from the two values' frequencies, gives it; elsewhere 0.
    chance: Callable[[Array, Array], Array] | None = None
    # The terms of coarser forms of each value, by which to look for candidates.
    loose: Mapping[str, Array | Lists] = field(default_factory=dict)
    # From the census: how many records hold each value, and how many hold any.
    holders: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    filled: int = 0

    @classmethod
    def of(cls, scale: Scale, held: Held, terms: Array, grade: Grader | None = None) -> "Field":
        return cls(scale, held.limited(terms), terms, grade)

    def pooled(self, units: Array, records: Array, count: int) -> "Field":
        return replace(self, held=self.held.pooled(units, records, count, self.terms, self.vague))

    def compare(self, left: Array, right: Array, other: "Field | None" = None, exact: bool = False) -> Array:
        """The outcome of each pair's best two values. `other` is the right side's field, if it is not this."""
        other = other or self
        ours, theirs = self.held.lists, other.held.lists
        our_sizes, their_sizes = ours.sizes.take(left), theirs.sizes.take(right)
        both = np.flatnonzero(our_sizes * their_sizes)
        our_sizes, their_sizes = our_sizes.take(both), their_sizes.take(both)
        our_items, their_items = ours.offsets.take(left.take(both)), theirs.offsets.take(right.take(both))
        best = self._outcomes(other, our_items, their_items, exact)
        if len(several := np.flatnonzero(our_sizes * their_sizes > 1)):
            origin, nth = ranges(np.ones(len(several), np.int32), (our_sizes * their_sizes)[several] - 1)
            pair = several[origin]
            our_nth, their_nth = np.divmod(nth, their_sizes[pair])
            rest = self._outcomes(other, our_items[pair] + our_nth, their_items[pair] + their_nth, exact)
            best[several] = np.minimum(
                best[several], np.minimum.reduceat(rest, np.flatnonzero(firsts(origin)))
            )
        found = np.full(len(left), BLANK)
        found[both] = best
        return found

    def _outcomes(self, other: "Field", our_items: Array, their_items: Array, exact: bool) -> Array:
        ours, theirs = self.held.lists.items.take(our_items), other.held.lists.items.take(their_items)
        differ = np.flatnonzero(ours != theirs)
        levels = np.zeros(len(ours), np.int16)
        graded = self.grade(ours.take(differ), theirs.take(differ)) if self.grade and not exact else None
        levels[differ] = self.scale["different"] if graded is None else graded
        found = outcomes(levels, 0)
        found[levels == INCOMPARABLE] = BLANK

        neighbours = np.array([level.neighbours for level in self.scale.levels] + [0], np.float32).take(
            levels
        )
        near = np.flatnonzero(neighbours)
        ours, theirs, same = ours.take(near), theirs.take(near), levels.take(near) == 0
        our_uses, their_uses = self._uses(our_items.take(near)), other._uses(their_items.take(near))
        # A unit's own records say nothing of how common its value is among others.
        twice = same & (other is self)
        one = self._frequency(self.holders.take(ours) - our_uses - twice * their_uses)
        two = other._frequency(other.holders.take(theirs) - their_uses - twice * our_uses)
        # A slip in a common value is no rarer than that value; two common values are seldom a slip.
        chance = np.maximum(
            np.maximum(one, two) * np.where(same, 1, 0.3), np.minimum(one, two) * neighbours.take(near)
        )
        if self.chance:
            given = self.chance(ours, theirs) * neighbours.take(near)
            chance = np.where(given > 0, np.maximum(given, np.minimum(one, two)), chance)
        if self.held.shares is not None and other.held.shares is not None:
            # A large entity has many stray values, and one of them is bound to agree with something.
            shares = self.held.shares.take(our_items.take(near)) * other.held.shares.take(
                their_items.take(near)
            )
            chance /= np.sqrt(shares)
        rarity = np.clip(np.rint(-2 * np.log2(chance)), 1, RARITIES - 1).astype(np.int16)
        found[near] = outcomes(levels.take(near), rarity)
        if self.scale.identifies:
            crowd = np.maximum(self.holders.take(ours), other.holders.take(theirs)) - our_uses - their_uses
            found[near[(crowd >= CROWD) & (chance > CROWD_SHARE)]] = BLANK
        return found

    def _uses(self, items: Array) -> Array | int:
        return 1 if self.held.uses is None else self.held.uses.take(items)

    def _frequency(self, others: Array) -> Array:
        # A small file's shares are unsure, so they are drawn towards that of a rare value.
        # The total is rounded as rarities are, so that a day's growth does not move every score.
        records = 2 ** (round(2 * np.log2(self.filled + 50)) / 2)
        frequency: Array = np.maximum(others, 0) / records + min(self.scale.unseen / records, self.scale.rare)
        return frequency
