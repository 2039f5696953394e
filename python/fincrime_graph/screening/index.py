"""Candidates on a sanctions list: names of which one has nearly all its words, in some spelling, in the other.

Whether two names are a candidate depends on those two alone, and no key is dropped for being common.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import Array, batches, crossed, firsts, pack, ranges, unpack
from fincrime_graph.resolve.matching.hashes import hashed, mixed
from fincrime_graph.screening.keys import Table
from fincrime_graph.screening.records import Records, grouped
from fincrime_graph.screening.score import FIRM_BITS, commonness
from fincrime_graph.screening.spellings import Spellings, spelling_keys
from fincrime_graph.screening.terms import KEY_WORDS, KeyWords, Terms

# What stands in for the second word in the key of a single term.
_WHOLE, _ABBREVIATED, _ANY = 1, 2, 3
_JOIN = 4
# A mask has a bit for each key word that is covered, and above those, for each that is covered by its very sound.
_COVERED = (1 << KEY_WORDS) - 1
# The least that the comparison charges for a word of another sound, and for a word with no partner.
_MISSPELT, _UNPAIRED = 0.035, 0.02
# So many fit in the processor's cache.
_PAIRS_AT_ONCE = 50_000


class Keyed(NamedTuple):
    """Keys, each with its name and the key words of that name that it covers."""

    keys: Array
    owners: Array
    masks: Array

    @classmethod
    def concat(cls, parts: Iterable["Keyed"]) -> "Keyed":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Keyed":
        return Keyed(*(column[rows] for column in self))


class Outlines(NamedTuple):
    """For each name, what it takes to rule a pair out without comparing it."""

    required: Array
    rarity: Array
    initials: Array
    first_letters: Array

    @classmethod
    def of(cls, words: KeyWords) -> "Outlines":
        rarity = np.bincount(words.words.owners, words.rarity, words.words.count)
        return cls(words.required, rarity, *words.letters())

    def take(self, names: Array) -> "Outlines":
        return Outlines(*(column[names] for column in self))


class WordIndex:
    """Listed names by each pair of their words."""

    batch = 250_000

    def __init__(self, entries: Records, lexicon: Lexicon) -> None:
        self._entries = entries
        words = KeyWords(entries.texts, lexicon)
        self._outlines, self._names = Outlines.of(words), grouped(entries.codes, len(entries.texts))
        self._spellings = Spellings(words.words.vocabulary, words.sounds, lexicon)
        singles = words.singles()
        spelt = Keyed(spelling_keys(words.words.vocabulary)[singles.codes], singles.owners, singles.masks)
        terms = _together(_exact(singles), _as_joins(_exact(words.joins())), spelt)
        self._terms = Table(terms.keys, terms.keys)
        self._listed = Keyed.concat(_keys(terms, self._outlines, _ABBREVIATED, _ANY))
        self._table = Table(self._listed.keys, np.arange(len(self._listed.keys), dtype=np.int32))

    def candidates(self, subjects: Records) -> tuple[Array, Array, Array]:
        """Pairs of a subject's name and a listed name, and about the most that each can score."""
        words = subjects.key_words
        outlines = Outlines.of(words)
        keyed = _keys(self._listed_terms(words), outlines, _ANY, _ABBREVIATED)
        probes = Keyed.concat(part.take(np.flatnonzero(self._table.may_have(part.keys))) for part in keyed)
        ours, theirs = self._table.find(probes.keys)
        pairs = pack(probes.owners[ours], self._listed.owners[theirs])
        order = np.argsort(pairs)
        starts = np.flatnonzero(firsts(pairs[order]))
        left, right = unpack(pairs[order][starts])
        ceilings, misspelt = _ceilings(
            outlines.take(left),
            np.bitwise_or.reduceat(probes.masks[ours][order], starts),
            self._outlines.take(right),
            np.bitwise_or.reduceat(self._listed.masks[theirs][order], starts),
        )
        kept = np.flatnonzero(ceilings)
        origin, ours, theirs = crossed(
            grouped(subjects.codes, len(subjects.texts)), left[kept], self._names, right[kept]
        )
        rarities = outlines.rarity[left], self._outlines.rarity[right]
        rarity = np.where(misspelt, np.maximum(*rarities), np.minimum(*rarities))[kept[origin]]
        people = subjects.people[subjects.owners[ours]] | self._entries.people[self._entries.owners[theirs]]
        return ours, theirs, ceilings[kept[origin]] - commonness(rarity + FIRM_BITS * ~people)

    def _listed_terms(self, words: KeyWords) -> Keyed:
        """The list's terms that the subjects' words may stand for."""
        singles = words.singles()
        ours, theirs = self._spellings.near(words.words.vocabulary, words.sounds)
        origin, near = grouped(ours, len(words.sounds)).expand(singles.codes)
        spellings = Keyed(theirs[near], singles.owners[origin], singles.masks[origin])
        exact = Keyed.concat([_exact(singles), _exact(words.joins())])
        exact = Keyed.concat([exact, _as_joins(exact)])
        return _together(exact.take(self._terms.may_have(exact.keys)), spellings)


def _ceilings(left: Outlines, ours: Array, right: Outlines, theirs: Array) -> tuple[Array, Array]:
    """About the best score when these words are covered (0 if too few are), and how many are misspelt."""
    found = np.bitwise_count([ours & _COVERED, theirs & _COVERED])
    missing = np.bitwise_count([left.required & ~ours, right.required & ~theirs])
    # In a long name, one word may be misspelt past recognition.
    enough = (missing <= found // 3).any(axis=0)
    abbreviated = (left.initials & right.first_letters > 0) | (right.initials & left.first_letters > 0)
    enough &= (found.max(axis=0) > 1) | (missing.max(axis=0) == 0) | abbreviated
    misspelt = found[0] - np.bitwise_count(ours >> KEY_WORDS)
    ceilings: Array = (1 - _MISSPELT * misspelt - _UNPAIRED * np.minimum(missing.sum(axis=0), 3)) * enough
    return ceilings, misspelt


def _exact(terms: Terms) -> Keyed:
    return Keyed(hashed(terms.sounds)[terms.codes], terms.owners, terms.masks << KEY_WORDS | terms.masks)


def _as_joins(terms: Keyed) -> Keyed:
    """A listed join has a key of its own, or it would gain the misspellings of another entry's equal word."""
    return terms._replace(keys=mixed(terms.keys, _JOIN))


def _together(*parts: Keyed) -> Keyed:
    """In order of name. Of the terms that cover the same words with the same key, the first stays."""
    keys, owners, masks = terms = Keyed.concat(parts)
    ranks = owners.astype(np.uint64) << np.uint64(40) | mixed(keys, masks & _COVERED) >> np.uint64(24)
    order = np.argsort(ranks, kind="stable")
    return terms.take(order[firsts(ranks[order])])


def _keys(terms: Keyed, names: Outlines, abbreviated_as: int, any_as: int) -> Iterator[Keyed]:
    """A term alone if it is the whole name, or to meet a name of one word and initials. Then each pair."""
    keys, owners, masks = terms
    required = names.required[owners]
    whole, exact = masks & required == required, masks > _COVERED
    for tag, chosen in (
        (_WHOLE, whole),
        (abbreviated_as, whole & exact & (names.initials[owners] > 0)),
        (any_as, exact & (masks & required > 0)),
    ):
        yield Keyed(mixed(keys[chosen], tag), owners[chosen], masks[chosen])
    following = np.arange(1, len(keys) + 1)
    partners = np.cumsum(np.bincount(owners))[owners] - following
    for part in batches(partners, _PAIRS_AT_ONCE):
        sizes = partners[part]
        _, right = ranges(following[part], sizes)
        ours, theirs = np.repeat(masks[part], sizes), masks.take(right)
        useful = (ours & theirs == 0) & ((ours | theirs) & np.repeat(required[part], sizes) > 0)
        pairs = Keyed(
            np.repeat(keys[part], sizes) + keys.take(right), np.repeat(owners[part], sizes), ours | theirs
        )
        yield pairs.take(np.flatnonzero(useful))
