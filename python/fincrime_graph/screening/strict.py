"""Candidates on a large list that is not about sanctions: the same words, give or take one.

A common name is keyed together with an address or a year of birth, so its namesakes are never even paired.
"""

import numpy as np

from fincrime_graph.matching.arrays import Array, Lists
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.screening.keys import Table, hashed, mixed
from fincrime_graph.screening.records import Records, grouped, unique_pairs
from fincrime_graph.screening.score import FIRM_BITS, RARE_ENOUGH
from fincrime_graph.screening.terms import KeyWords

_FULL, _SHORTENED = 1, 2


class NameIndex:
    """Listed names by all their words."""

    batch = 250_000

    def __init__(self, entries: Records, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._table = Table(*self._keys(entries, [_FULL], [_SHORTENED]))

    def candidates(self, subjects: Records) -> tuple[Array, Array]:
        """Pairs of a subject's name and a listed name."""
        keys, names = self._keys(subjects, [_FULL, _SHORTENED], [_FULL])
        origin, listed = self._table.find(keys)
        return unique_pairs(names[origin], listed)

    def _keys(self, records: Records, full_as: list[int], shortened_as: list[int]) -> tuple[Array, Array]:
        found = KeyWords(records.texts, self._lexicon)
        words = found.words.where(found.key)
        bits = map(self._lexicon.rarity, words.vocabulary.to_pylist(), found.sounds.to_pylist())
        rarity, sounds = np.fromiter(bits, float)[words.codes], hashed(found.sounds)[words.codes]
        # A sum is the same in any order, and a word is easily taken out of it.
        sums = np.zeros(words.count, np.uint64)
        np.add.at(sums, words.owners, sounds)
        total = np.bincount(words.owners, rarity, words.count) + FIRM_BITS * found.firm
        named = np.flatnonzero(found.required)
        spare = words.having(words.like("")) > 2
        less = words.owners[spare]
        variants = [(mixed(sums[named], tag), named, total[named]) for tag in full_as]
        variants += [
            (mixed(sums[less] - sounds[spare], tag), less, total[less] - rarity[spare])
            for tag in shortened_as
        ]
        variants.append((hashed(self._lexicon.sounds(found.closed_up()))[named], named, total[named]))
        keys, texts, rarities = map(np.concatenate, zip(*variants, strict=True))

        names, rows = grouped(texts, words.count).expand(records.codes)
        rare = rarities[rows] >= RARE_ENOUGH
        parts = [(keys[rows[rare]], names[rare])]
        years = records.first_days.astype("datetime64[Y]").astype(np.uint64)
        for support in (records.addresses, Lists(records.births.offsets, years)):
            origin, marks = support.expand(records.owners[names])
            parts.append((mixed(keys[rows[origin]], marks), names[origin]))
        all_keys, all_names = map(np.concatenate, zip(*parts, strict=True))
        return all_keys, all_names
