"""Adds to the score of two names what else their records say."""

import numpy as np

from fincrime_graph.resolve.matching.arrays import Array, Lists, crossed
from fincrime_graph.screening.records import KINDS, Records

# What each finding adds to the score.
FINDINGS = {
    "identifier": 0.3,
    "birth date": 0.15,
    "birth year": 0.06,
    "birth mistyped": 0.0,
    "birth year near": -0.05,
    "birth date differs": -0.13,
    "birth apart": -0.18,
    "address": 0.1,
    "country": 0.02,
    "other kind": -0.1,
    "weak name": -0.2,
    "part of name": -0.05,
    "other country": -0.02,
}
_BIRTHS = [finding for finding in FINDINGS if finding.startswith("birth")]
SUPPORT = ("identifier", "birth date", "birth year", "address")
# A shared identifier scores this whatever the names are: a new identity comes with a new birth date.
BY_IDENTIFIER = 0.9

# Rarity is in bits. A name of DISTINCTIVE bits costs nothing; an identical name always reaches review.
DISTINCTIVE, PER_BIT, MOST_FOR_COMMON = 24, 0.0125, 0.15
# What a name alone needs on a strict list.
RARE_ENOUGH, CLOSE_ENOUGH = 26, 0.95
# So much rarer must it be when the two records have no country in common.
ABROAD_BITS = 8
# Registries keep firms from sharing a name; nothing keeps people from it.
FIRM_BITS = 10

_YEAR = np.timedelta64(366, "D")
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
    """For pairs of names, whether each of FINDINGS holds, but for "other country", which needs their score."""
    left, right = subjects.owners[ours], entries.owners[theirs]
    kinds = subjects.kinds[left], entries.kinds[right]
    # A firm's date is its founding, which lists and registries give too loosely to clear anyone.
    people = np.isin(kinds[0], (0, _PERSON)) & np.isin(kinds[1], (0, _PERSON))
    # A part may name someone other than the customer, whose birth and kind then say nothing against it.
    whole = ~subjects.part[ours]
    trusted = people & whole & ~subjects.doubtful_birth[left]
    births = _births(subjects, left, entries, right)
    return {
        "identifier": _share(subjects.identifiers, left, entries.identifiers, right),
        **{birth: (births == rank) & (trusted | (birth in SUPPORT)) for rank, birth in enumerate(_BIRTHS)},
        "address": _share(subjects.addresses, left, entries.addresses, right),
        "country": _share(subjects.countries, left, entries.countries, right),
        "other kind": (kinds[0] != kinds[1]) & (kinds[0] > 0) & (kinds[1] > 0) & whole,
        "weak name": subjects.weak[ours] | entries.weak[theirs],
        "part of name": ~whole,
    }


def _share(left: Lists, lefts: Array, right: Lists, rights: Array) -> Array:
    pairs, ours, theirs = crossed(left, lefts, right, rights)
    return np.bincount(pairs[ours == theirs], minlength=len(lefts)) > 0


def _births(subjects: Records, left: Array, entries: Records, right: Array) -> Array:
    """The place in `_BIRTHS` of the best agreement of any two dates, or past its end if one side has none."""
    pairs, ours, theirs = crossed(subjects.births, left, entries.births, right)
    first = subjects.first_days[ours], entries.first_days[theirs]
    last = subjects.last_days[ours], entries.last_days[theirs]
    gap = np.maximum(*first) - np.minimum(*last)
    overlap, days = gap <= np.timedelta64(0, "D"), (first[0] == last[0]) & (first[1] == last[1])
    one, other = map(_parts, first)
    slip = ((one == other).sum(axis=0) == 2) & (gap <= 10 * _YEAR)
    swapped = (one == other[[0, 2, 1]]).all(axis=0)
    tests = [overlap & days, overlap, days & (slip | swapped), ~days & (gap <= _YEAR), gap <= 2 * _YEAR]
    best = np.full(len(left), len(_BIRTHS))
    np.minimum.at(best, pairs, np.select(tests, list(range(len(tests))), len(tests)))
    return best


def _parts(days: Array) -> Array:
    months = days.astype("datetime64[M]")
    return np.array([*np.divmod(months.astype(int), 12), (days - months).astype(int)])
