"""Candidates on a sanctions list: names of which one has nearly all its words, in some spelling, in the other.

Whether two names are a candidate depends on those two alone, and no key is dropped for being common.
"""

from typing import NamedTuple

import numpy as np

from fincrime_graph.matching.arrays import Array, firsts, pack, ranges, unpack
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.screening.keys import Table, hashed, mixed
from fincrime_graph.screening.records import Records, crossed, grouped
from fincrime_graph.screening.spellings import Spellings
from fincrime_graph.screening.terms import KeyWords, Terms

# What stands in for the second word in the key of a single term.
_WHOLE, _ABBREVIATED, _ANY = 1, 2, 3


class Keyed(NamedTuple):
    """Keys, each with its name and the key words of that name that it covers."""

    keys: Array
    owners: Array
    masks: Array


class WordIndex:
    """Listed names by each pair of their words."""

    batch = 50_000

    def __init__(self, entries: Records, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        words = KeyWords(entries.texts, lexicon)
        singles = words.singles()
        sounds = singles.sounds.unique()
        self._spellings, self._sounds = Spellings(sounds, lexicon), hashed(sounds)
        terms = _together(_exact(singles), _exact(words.joins()))
        self._terms = Table(terms.keys, terms.keys)
        self._listed = _keys(terms, words, _ABBREVIATED, _ANY)
        self._table = Table(self._listed.keys, np.arange(len(self._listed.keys), dtype=np.int32))
        self._required, self._names = words.required, grouped(entries.codes, len(entries.texts))

    def candidates(self, subjects: Records) -> tuple[Array, Array]:
        """Pairs of a subject's name and a listed name."""
        words = KeyWords(subjects.texts, self._lexicon)
        probes = _keys(self._listed_terms(words), words, _ANY, _ABBREVIATED)
        ours, theirs = self._table.find(probes.keys)
        pairs = pack(probes.owners[ours], self._listed.owners[theirs])
        order = np.argsort(pairs)
        starts = np.flatnonzero(firsts(pairs[order]))
        left, right = unpack(pairs[order][starts])
        enough = _covers(np.bitwise_or.reduceat(probes.masks[ours][order], starts), words.required[left])
        enough |= _covers(
            np.bitwise_or.reduceat(self._listed.masks[theirs][order], starts), self._required[right]
        )
        names = grouped(subjects.codes, len(subjects.texts))
        return crossed(names, left[enough], self._names, right[enough])[1:]

    def _listed_terms(self, words: KeyWords) -> Keyed:
        """The list's terms that the subjects' words may stand for."""
        singles = words.singles()
        ours, theirs = self._spellings.near(singles.sounds)
        origin, near = grouped(ours, len(singles.sounds)).expand(singles.codes)
        exact = _together(_exact(singles), _exact(words.joins()))
        listed = self._terms.has(exact.keys)
        exact = Keyed(exact.keys[listed], exact.owners[listed], exact.masks[listed])
        return _together(
            exact, Keyed(self._sounds[theirs[near]], singles.owners[origin], singles.masks[origin])
        )


def _covers(found: Array, required: Array) -> Array:
    """In a long name, one word may be misspelt past recognition, or two in a very long one."""
    enough: Array = np.bitwise_count(required & ~found) <= np.bitwise_count(found) // 3
    return enough


def _exact(terms: Terms) -> Keyed:
    return Keyed(hashed(terms.sounds)[terms.codes], terms.owners, terms.masks)


def _together(*parts: Keyed) -> Keyed:
    """In order of name, without repeats."""
    keys, owners, masks = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners.astype(np.uint64) << np.uint64(40) | mixed(keys, masks) >> np.uint64(24))
    keys, owners, masks = keys[order], owners[order], masks[order]
    new = firsts(keys) | firsts(owners) | firsts(masks)
    return Keyed(keys[new], owners[new], masks[new])


def _keys(terms: Keyed, words: KeyWords, abbreviated_as: int, any_as: int) -> Keyed:
    """Each pair of terms. A term alone if it is the whole name, or to meet a name of one word and initials."""
    keys, owners, masks = terms
    rows, required = np.arange(len(keys)), words.required[owners]
    left, right = ranges(rows + 1, np.searchsorted(owners, owners, "right") - rows - 1)
    useful = (masks[left] & masks[right] == 0) & ((masks[left] | masks[right]) & required[left] > 0)
    left, right = left[useful], right[useful]
    whole = masks & required == required
    alone = (
        (_WHOLE, whole),
        (abbreviated_as, whole & words.has_initial[owners]),
        (any_as, masks & required > 0),
    )
    parts = [Keyed(mixed(keys[chosen], tag), owners[chosen], masks[chosen]) for tag, chosen in alone]
    parts.append(Keyed(keys[left] + keys[right], owners[left], masks[left] | masks[right]))
    return Keyed(*map(np.concatenate, zip(*parts, strict=True)))
