"""Adds to the score of two names what else their records say."""

import numpy as np

from fincrime_graph.matching.arrays import Array, Lists
from fincrime_graph.screening.records import KINDS, Records, crossed

# What each finding adds to the score.
FINDINGS = {
    "identifier": 0.3,
    "birth date": 0.15,
    "birth year": 0.06,
    "birth near": -0.08,
    "birth apart": -0.18,
    "address": 0.1,
    "country": 0.02,
    "other kind": -0.08,
    "weak name": -0.2,
}
SUPPORT = ("identifier", "birth date", "birth year", "address")
# A shared identifier scores this whatever the names are, unless the births are far apart.
BY_IDENTIFIER = 0.9

# Rarity is in bits. A name of DISTINCTIVE bits costs nothing; an identical name always reaches review.
DISTINCTIVE, PER_BIT, MOST_FOR_COMMON = 24, 0.0125, 0.15
# What a name alone needs on a strict list.
RARE_ENOUGH = 26
# Registries keep firms from sharing a name; nothing keeps people from it.
FIRM_BITS = 10

_NEAR = np.timedelta64(2 * 366, "D")
_PERSON, _ORGANISATION = KINDS.index("person"), KINDS.index("organisation")


def commonness(rarity: Array) -> Array:
    cost: Array = np.clip((DISTINCTIVE - rarity) * PER_BIT, 0, MOST_FOR_COMMON).round(3)
    return cost


def added(found: dict[str, Array]) -> Array:
    total: Array = np.sum([FINDINGS[finding] * holds for finding, holds in found.items()], axis=0)
    return total


def comparable(left: Array, right: Array) -> Array:
    """Firms are named for their owners and their ships, but a person is never a ship."""
    either = np.isin(left, (0, _ORGANISATION)) | np.isin(right, (0, _ORGANISATION))
    possible: Array = either | (left == right)
    return possible


def findings(subjects: Records, ours: Array, entries: Records, theirs: Array) -> dict[str, Array]:
    """For pairs of names, whether each of FINDINGS holds."""
    left, right = subjects.owners[ours], entries.owners[theirs]
    kinds = subjects.kinds[left], entries.kinds[right]
    # A firm's date is its founding, which lists and registries give too loosely to clear anyone.
    people = np.isin(kinds[0], (0, _PERSON)) & np.isin(kinds[1], (0, _PERSON))
    births = _births(subjects, left, entries, right)
    return {
        "identifier": _share(subjects.identifiers, left, entries.identifiers, right),
        "birth date": births == 4,
        "birth year": births == 3,
        "birth near": (births == 2) & people,
        "birth apart": (births == 1) & people,
        "address": _share(subjects.addresses, left, entries.addresses, right),
        "country": _share(subjects.countries, left, entries.countries, right),
        "other kind": (kinds[0] != kinds[1]) & (kinds[0] > 0) & (kinds[1] > 0),
        "weak name": subjects.weak[ours] | entries.weak[theirs],
    }


def _share(left: Lists, lefts: Array, right: Lists, rights: Array) -> Array:
    pairs, ours, theirs = crossed(left, lefts, right, rights)
    return np.bincount(pairs[ours == theirs], minlength=len(lefts)) > 0


def _births(subjects: Records, left: Array, entries: Records, right: Array) -> Array:
    """The best agreement of any two dates: 4 the day, 3 the year or range, 2 near, 1 apart, 0 unknown."""
    pairs, ours, theirs = crossed(subjects.births, left, entries.births, right)
    first = subjects.first_days[ours], entries.first_days[theirs]
    last = subjects.last_days[ours], entries.last_days[theirs]
    gap = np.maximum(*first) - np.minimum(*last)
    days = (first[0] == last[0]) & (first[1] == last[1])
    overlap = gap <= np.timedelta64(0, "D")
    mistyped_year = days & (_birthday(first[0]) == _birthday(first[1]))
    best = np.zeros(len(left), np.int64)
    np.maximum.at(
        best, pairs, np.select([overlap & days, overlap, (gap <= _NEAR) | mistyped_year], [4, 3, 2], 1)
    )
    return best


def _birthday(days: Array) -> Array:
    months = days.astype("datetime64[M]")
    birthday: Array = months.astype(int) % 12 * 32 + (days - months).astype(int)
    return birthday
