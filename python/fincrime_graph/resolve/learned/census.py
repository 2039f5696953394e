"""How many records hold each value.

A census is amended only where a count has drifted. Exact counts would move some scores on every date, however
little changed; frozen ones would take a new placeholder that thousands share for a rare value.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.levels import SCALES
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import Array, distinct, firsts, in_parallel, pack, unpack

# A third of a bit: less than the half bit to which rarities are rounded.
TOLERANCE = 0.25
# The term under which a measure's total is kept.
TOTAL = -1
WORD_USERS, WORD_SITES = "names with a word", "addresses with a word"
_WORDS = "organisation_name any word"


@dataclass(frozen=True)
class Counts:
    """A term that is not here counts 1."""

    terms: Array
    counts: Array

    @classmethod
    def tally(cls, terms: Array, total: int) -> "Counts":
        ordered = np.sort(terms)
        starts = np.flatnonzero(firsts(ordered))
        counts = np.diff(starts, append=len(ordered))
        several = np.flatnonzero(counts > 1)
        return cls(np.append(TOTAL, ordered[starts[several]]), np.append(total, counts[several]))

    @property
    def total(self) -> int:
        return int(self.of(np.array([TOTAL]))[0])

    def of(self, terms: Array) -> Array:
        places = pc.index_in(pa.array(terms, pa.int32()), pa.array(self.terms, pa.int32()))
        counts: Array = np.append(self.counts, 1).astype(np.int32)[places.fill_null(-1).to_numpy()]
        return counts

    def amended(self, actual: "Counts", tolerance: float) -> tuple["Counts", Array]:
        """These counts with the actual ones in place of those that drifted, and the terms that did."""
        terms = distinct(np.append(self.terms, actual.terms))
        then, now = self.of(terms), actual.of(terms)
        drifted = np.abs(now - then) > then * tolerance
        counts = np.where(drifted, now, then)
        kept = (counts > 1) | (terms == TOTAL)
        return Counts(terms[kept], counts[kept]), terms[drifted]


# For each attribute, and the two measures of words.
Census = dict[str, Counts]


def take_census(terms: Terms) -> Census:
    attributes = {name: held for name, held in terms.parts.items() if name in SCALES}
    # Thin records can be identical without being copies.
    is_full = np.logical_or.reduce(
        [held.first >= 0 for n, held in attributes.items() if SCALES[n].identifies]
    )
    counted = ~(_copies(list(attributes.values())) & is_full)

    def holders(held: Held) -> Counts:
        """Copies of one record do not make its values common."""
        return Counts.tally(held.lists.items[np.repeat(counted, held.lists.sizes)], _filled(held))

    census = dict(zip(attributes, in_parallel(partial(holders, h) for h in attributes.values()), strict=True))
    if terms.kind == "organisation":
        # What recurs at one address is one firm written often.
        names, words, places = (
            terms.parts["organisation_name"],
            terms.parts[_WORDS],
            terms.parts["address"].first,
        )
        census["organisation_name"] = Counts.tally(_once_each(names, places), _filled(names))
        census[WORD_SITES] = Counts.tally(_once_each(words, places), terms.count)
        census[WORD_USERS] = Counts.tally(_once_each(words, names.first), len(distinct(names.lists.items)))
    return census


def amend(earlier: Census, terms: Terms, tolerance: float) -> tuple[Census, dict[str, Array], Array]:
    """The census for these records; each measure's amended terms; and a mark on the records that hold one."""
    census, amended, touched = {}, {}, np.zeros(terms.count, bool)
    for measure, actual in take_census(terms).items():
        if measure in earlier:
            census[measure], amended[measure] = earlier[measure].amended(actual, tolerance)
        else:
            census[measure], amended[measure] = actual, actual.terms
        held = held_of(terms, measure)
        if TOTAL in amended[measure][:1]:
            touched |= held.lists.sizes > 0
        elif len(amended[measure]):
            holds = pc.is_in(pa.array(held.lists.items, pa.int32()), pa.array(amended[measure], pa.int32()))
            touched[held.owners[holds.to_numpy(zero_copy_only=False)]] = True
    return census, amended, touched


def held_of(terms: Terms, measure: str) -> Held:
    """The terms that a measure counts."""
    return terms.parts.get(measure) or terms.parts[_WORDS]


def _filled(held: Held) -> int:
    return int(np.count_nonzero(held.lists.sizes))


def _once_each(held: Held, witnesses: Array) -> Array:
    """Each term once for each distinct witness among its records."""
    return unpack(distinct(pack(held.lists.items, witnesses[held.owners].astype(np.int64) + 1)))[0]


def _copies(values: list[Held]) -> Array:
    """Marks each record that has the same values as an earlier one."""
    signature = np.zeros(len(values[0].first), np.int64)
    for held in values:
        signature = (signature + held.first + 1) * 0x1E3779B97F4A7C15
    # One sort of plain numbers: the signature above, the record below.
    bits = len(signature).bit_length()
    ordered = np.sort(signature >> bits << bits | np.arange(len(signature)))
    suspects = np.flatnonzero(~firsts(ordered >> bits))
    later, earlier = (ordered[suspects - gap] & (1 << bits) - 1 for gap in (0, 1))
    is_copy = np.zeros(len(signature), bool)
    is_copy[later] = signature[later] == signature[earlier]
    return is_copy
