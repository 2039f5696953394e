"""Candidates on a large list that is not about sanctions: the same words, give or take one.

A common name is keyed together with an address or a year of birth, so its namesakes are never even paired.
"""

from dataclasses import replace

import numpy as np

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import Array, Lists
from fincrime_graph.resolve.matching.hashes import hashed, mixed
from fincrime_graph.screening.keys import Table
from fincrime_graph.screening.records import Records, grouped, unique_pairs
from fincrime_graph.screening.score import FIRM_BITS, RARE_ENOUGH
from fincrime_graph.screening.terms import KeyWords

_FULL, _SHORTENED = 1, 2
# Many more names are one word away from a name than are equal to it.
_FOR_A_LOST_WORD = 14


class NameIndex:
    """Listed names by all their words."""

    batch = 250_000

    def __init__(self, entries: Records, lexicon: Lexicon) -> None:
        self._table = Table(*self._keys(entries, KeyWords(entries.texts, lexicon), [_FULL], [_SHORTENED]))

    def candidates(self, subjects: Records) -> tuple[Array, Array, Array]:
        """Pairs of a subject's name and a listed name, and the most that each can score."""
        keys, names = self._keys(subjects, subjects.key_words, [_FULL, _SHORTENED], [_FULL])
        origin, listed = self._table.find(keys)
        ours, theirs = unique_pairs(names[origin], listed)
        return ours, theirs, np.ones(len(ours))

    def _keys(
        self, records: Records, words: KeyWords, full_as: list[int], shortened_as: list[int]
    ) -> tuple[Array, Array]:
        """Keys, and the name that each belongs to."""
        keys, texts, rarity = _variants(words, full_as, shortened_as)
        names, rows = grouped(texts, len(records.texts)).expand(records.codes)
        keys, rare = keys[rows], rarity[rows] >= RARE_ENOUGH
        years = Lists(records.births.offsets, records.first_days.astype("datetime64[Y]").astype(np.uint64))
        found = (
            (keys[rare], names[rare]),
            _with(keys, names, years, records),
            _with(keys, names, records.addresses, records),
        )
        all_keys, all_names = map(np.concatenate, zip(*found, strict=True))
        return all_keys, all_names


def _with(keys: Array, names: Array, marks: Lists, records: Records) -> tuple[Array, Array]:
    origin, each = marks.expand(records.owners[names])
    return mixed(keys[origin], each), names[origin]


def _variants(found: KeyWords, full_as: list[int], shortened_as: list[int]) -> tuple[Array, Array, Array]:
    """The keys of whole names, each with its text and its rarity."""
    words = found.words.where(found.key)
    rarity, sounds = found.rarity[found.key], hashed(found.sounds)[words.codes]
    total = np.bincount(words.owners, rarity, words.count) + FIRM_BITS * found.firm
    # A sum is the same in any order, and a word is easily taken out of it.
    sums = np.zeros(words.count, np.uint64)
    np.add.at(sums, words.owners, sounds)
    named = np.flatnonzero(found.required)
    variants = [(mixed(sums[named], tag), named, total[named]) for tag in full_as]

    spare = np.bincount(words.owners)[words.owners] > 2
    longer = words.owners[spare]
    rest, rest_rarity = sums[longer] - sounds[spare], total[longer] - rarity[spare] - _FOR_A_LOST_WORD
    variants += [(mixed(rest, tag), longer, rest_rarity) for tag in shortened_as]

    # The sounds end to end survive a change of spacing, and the letters survive "Van der" in "Vanderberg".
    for closed_up in (replace(words, vocabulary=found.sounds).joined(""), found.closed_up()):
        variants.append((hashed(closed_up)[named], named, total[named]))
    keys, texts, rarities = map(np.concatenate, zip(*variants, strict=True))
    return keys, texts, rarities
