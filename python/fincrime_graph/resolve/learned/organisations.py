"""Reads organisations' names, and grades pairs of them by their rare words."""

from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.census import WORD_SITES, WORD_USERS, Census
from fincrime_graph.resolve.learned.field import Field
from fincrime_graph.resolve.learned.levels import SCALES
from fincrime_graph.resolve.learned.spelling import Spellings
from fincrime_graph.resolve.learned.values import Column, Held
from fincrime_graph.resolve.matching.arrays import Array, Lists, blank_to_null, crossed, firsts, pack
from fincrime_graph.resolve.matching.hashes import terms_of
from fincrime_graph.resolve.matching.normalise import Normaliser, Words

_LEVEL = SCALES["organisation_name"]
_NUMBER = "^([0-9]+|[ivx]{2,5})$"
_COMMON_WEIGHT = 0.15
# In a small file, a word that recurs is more likely one firm's than a common word.
_PRIOR_NAMES = 20_000


def organisation_fields(column: Column, normaliser: Normaliser) -> tuple[dict[str, Field], "Names"]:
    words = Words.read(column.values)
    words = words.where(~normaliser.placeholders(words)[words.owners])
    forms = normaliser.words("legal_form")
    is_form = words.among(forms) & ~firsts(words.owners)
    bare = words.where(~is_form & ~words.among(["the", "and"])).spelled(normaliser.words("abbreviation"))
    # Fund I and Series B, but not the initials of J P Morgan.
    after_word = np.roll(bare.like(".."), 1) & ~firsts(bare.owners)
    is_number = bare.like(_NUMBER) | (bare.like("^[a-z]$") & bare.lasts() & after_word)

    def category(name: str, chosen: Words) -> Field:
        values, held = column.encoded(blank_to_null(chosen.alphabetical().joined()))
        return Field.of(SCALES[name], held, terms_of(values))

    spaced, held = column.encoded(blank_to_null(bare.joined()))
    names = Names(spaced, normaliser)
    fields = {
        "organisation_name": replace(Field.of(_LEVEL, held, names.terms), loose=names.loose()),
        "number": category("number", bare.where(is_number)),
        "legal_form": category("legal_form", words.where(is_form).spelled(forms)),
    }
    return fields, names


class Names:
    def __init__(self, spaced: pa.Array, normaliser: Normaliser) -> None:
        self._unspaced = Spellings(pc.replace_substring(spaced, " ", ""))
        self.terms = self._unspaced.terms
        words = Words.split(spaced)
        self._spellings = Spellings(words.vocabulary)
        self._words = Lists.of(words.owners, words.codes, len(spaced))
        common = pc.is_in(words.vocabulary, pa.array(list(normaliser.words("generic")), pa.string()))
        self._common = common.to_numpy(zero_copy_only=False)
        telling = words.where(~self._common[words.codes])
        self._telling = Held(Lists.of(telling.owners, telling.codes, len(spaced)))
        self._chances = self._weights = np.zeros(0)

    def counted(self, census: Census) -> "Names":
        """With each word weighed by how rare it is."""
        users, sites, terms = census[WORD_USERS], census[WORD_SITES], self._spellings.terms
        names = copy(self)
        names._chances = np.maximum.reduce(
            [
                users.of(terms) / (users.total + _PRIOR_NAMES),
                (sites.of(terms) - 1) / (sites.total + 50),
                self._common * 0.03,
            ]
        )
        names._weights = -np.log2(names._chances) * np.where(self._common, _COMMON_WEIGHT, 1)
        return names

    def loose(self) -> dict[str, Array | Lists]:
        terms, telling = self._spellings.terms, self._telling
        return {
            "start": terms_of(pc.utf8_slice_codeunits(self._unspaced.values, 0, 5)),
            "first word": np.append(terms, -1)[telling.first],
            "word": replace(telling.lists, items=terms[telling.lists.items]),
            "any word": replace(self._words, items=terms[self._words.items]),
        }

    def grade(self, ours: Array, theirs: Array) -> Array:
        pair, our_word, their_word = self._aligned(ours, theirs)
        count = len(ours)
        shares, complete, exhausted = [], [], []
        for names, matched in ((ours, our_word), (theirs, their_word)):
            origin, words = self._words.expand(names)
            found = np.isin(pack(origin, words), pack(pair, matched))
            weights = self._weights[words]
            shares.append(np.bincount(origin, weights * found, count) / np.bincount(origin, weights, count))
            complete.append(np.bincount(origin[~found & ~self._common[words]], minlength=count) == 0)
            exhausted.append(np.bincount(origin[~found], minlength=count) == 0)
        telling = np.bincount(pair[~self._common[our_word]], minlength=count) > 0
        leads = (our_word == self._telling.first[ours][pair]) & (
            their_word == self._telling.first[theirs][pair]
        )
        shorter = np.minimum(self._unspaced.lengths[ours], self._unspaced.lengths[theirs])
        slip = self._unspaced.edits(ours, theirs, (shorter >= 6) * 1) == 1
        conditions = {
            "same": self._unspaced.edits(ours, theirs, 0) == 0,
            "typo": slip | (exhausted[0] & exhausted[1]),
            "same but for common words": telling & complete[0] & complete[1],
            "one within the other": telling & (complete[0] | complete[1]),
            "same first word": np.bincount(pair[leads], minlength=count) > 0,
            "most words shared": telling & (shares[0] + shares[1] >= 1),
            "a word shared": telling,
        }
        return np.select(
            list(conditions.values()), [_LEVEL[name] for name in conditions], _LEVEL["different"]
        )

    def chance(self, ours: Array, theirs: Array) -> Array:
        """That of the rarest shared word, lowered a little by each further one. 0 for names that are the same."""
        pair, our_word, their_word = self._aligned(ours, theirs)
        bits = -np.log2(np.maximum(self._chances[our_word], self._chances[their_word]))
        rarest = np.zeros(len(ours))
        np.maximum.at(rarest, pair, bits)
        total = rarest + 0.3 * (np.bincount(pair, bits * ~self._common[our_word], len(ours)) - rarest).clip(0)
        shorter = np.minimum(self._unspaced.lengths[ours], self._unspaced.lengths[theirs])
        nearly_same = self._unspaced.edits(ours, theirs, (shorter >= 6) * 1) <= 1
        return np.where(nearly_same, 0, 2.0**-total)

    def _aligned(self, ours: Array, theirs: Array) -> tuple[Array, Array, Array]:
        """For each two words that are the same but for a slip: the pair of names, and the two words."""
        pair, our_word, their_word = crossed(self._words, ours, self._words, theirs)
        alike = our_word == their_word
        lengths = self._spellings.lengths
        long = np.flatnonzero(~alike & (lengths[our_word] >= 5) & (lengths[their_word] >= 5))
        alike[long] = self._spellings.edits(our_word[long], their_word[long], 1) == 1
        return pair[alike], our_word[alike], their_word[alike]
