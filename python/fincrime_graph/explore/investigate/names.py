"""Scores every name against what a user typed, word by word."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from fincrime_graph.names.clean import Cleaner, Script
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, pack, unpack
from fincrime_graph.resolve.matching.normalise import Words

MOST_WORDS = 12
# How far a word of a name stands for a typed one.
_SOUND, _SPACING, _SCRIPT, _NICKNAME, _VOWELS, _INITIAL = 0.93, 0.95, 0.85, 0.8, 0.66, 0.6
# The part of a score that is lost when a name has many words that were not typed.
_UNTYPED = 0.15


class NameIndex:
    def __init__(self, names: pa.Array, lexicon: Lexicon) -> None:
        self._lexicon, self._cleaner = lexicon, Cleaner(lexicon)
        texts, scripts, _ = self._cleaner.clean(names)
        words = Words.split(texts)
        order = pc.sort_indices(words.vocabulary).to_numpy()
        vocabulary = words.vocabulary.take(order)
        codes, owners = unpack(distinct(pack(np.argsort(order)[words.codes], words.owners)))
        self._words: list[str] = vocabulary.to_pylist()
        self._holders = Lists.of(codes, owners, len(vocabulary))
        self._sizes = np.bincount(owners, minlength=len(names)).clip(1, 255).astype(np.uint8)
        self._lengths = pc.binary_length(vocabulary).to_numpy()
        # Only letters are mistyped: Fund 12 is not Fund 13, nor is one pseudonym like another.
        self._is_spelt = pc.ascii_is_alpha(vocabulary).to_numpy(False)
        self._lost_vowels = np.zeros(len(vocabulary), bool)
        self._lost_vowels[codes[scripts[owners] & Script.VOWELS > 0]] = True
        self._sounds = lexicon.sounds(vocabulary)
        self._skeletons = lexicon.skeletons(self._sounds)
        self._nicknames = lexicon.nicknames

    def scores(self, text: str) -> tuple[Array, Array]:
        """The names that share something with the text, and their scores up to 1. Rare words count for more."""
        texts, scripts, _ = self._cleaner.clean(pa.array([text]))
        typed = list(dict.fromkeys(texts[0].as_py().split()))[:MOST_WORDS]
        if not (typed and self._words):
            return np.empty(0, np.int64), np.empty(0)
        edits = cdist(typed, self._words, scorer=OSA.distance, score_cutoff=2, dtype=np.uint8)
        lost_vowels = bool(scripts[0] & Script.VOWELS)
        likeness = np.array([self._likeness(*each, lost_vowels) for each in zip(typed, edits, strict=True)])
        # A word of a name answers for one typed word only.
        likeness[likeness < likeness.max(axis=0)] = 0
        total, answered = np.zeros((2, len(self._sizes)), np.float32)
        weights = [self._weight(each) for each in likeness]
        for place, (weight, each) in enumerate(zip(weights, likeness, strict=True)):
            best = self._best(each)
            for names, extra_words in self._respaced(typed, place):
                names = names[best[names] < _SPACING]
                best[names] = _SPACING
                answered[names] += extra_words
            answered += best > 0
            total += best * np.float32(weight / sum(weights))
        found = np.flatnonzero(total)
        untyped = 1 - np.minimum(answered[found] / self._sizes[found], 1)
        return found, total[found] * (1 - _UNTYPED * untyped)

    def _likeness(self, word: str, edits: Array, lost_vowels: bool) -> Array:
        likeness = np.zeros(len(self._words), np.float32)

        def at_least(codes: Array, values: Array | float) -> None:
            likeness[codes] = np.maximum(likeness[codes], values)

        if word.isalpha():
            begun = np.arange(bisect_left(self._words, word), bisect_left(self._words, word + "~"))
            at_least(begun, np.maximum(0.62 + 0.28 * len(word) / self._lengths[begun], 0.7))
            at_least(self._code(word[0]), _INITIAL)
        if word.isalpha() and len(word) > 1:
            near = np.flatnonzero((edits <= 1 + (len(word) > 5)) & self._is_spelt & (self._lengths > 2))
            at_least(near, 1 - 0.95 * edits[near] / np.maximum(self._lengths[near], len(word)))
            sound = self._lexicon.sound(word)
            at_least(self._among(self._sounds, [sound]), _SOUND)
            at_least(self._among(self._sounds, list(self._nicknames.get(sound, ()))), _NICKNAME)
            if len(skeleton := self._lexicon.skeleton(sound)) > 1:
                same = self._among(self._skeletons, [skeleton])
                across = self._lost_vowels[same] | lost_vowels
                at_least(same, np.where(across, _SCRIPT, _VOWELS * (len(skeleton) > 3)))
        at_least(self._code(word), 1)
        return likeness

    def _weight(self, likeness: Array) -> float:
        """By the rarity of the closest words. The root lets a name be found although it lacks one word of three."""
        closest = likeness >= max(likeness.max() - 0.08, _INITIAL)
        holders = self._holders.sizes[closest].sum()
        return float(np.sqrt(np.log(2 + len(self._sizes) / max(holders, 10))))

    def _best(self, likeness: Array) -> Array:
        """For each name, the likeness of its closest word."""
        best = np.zeros(len(self._sizes), np.float32)
        codes = np.flatnonzero(likeness)
        origin, names = self._holders.expand(codes)
        np.maximum.at(best, names, likeness[codes].take(origin))
        return best

    def _respaced(self, typed: list[str], place: int) -> list[tuple[Array, float]]:
        """The names that write a word in two, or as one with its neighbour, and how many words more that takes."""
        word = typed[place]
        found = [(self._holding(a + b), -0.5) for a, b in pairwise(typed) if word in (a, b)]
        for cut in range(2, len(word) - 1):
            if len(self._code(word[:cut])) and len(self._code(word[cut:])):
                halves = self._holding(word[:cut]), self._holding(word[cut:])
                found.append((np.intersect1d(*halves, assume_unique=True), 1))
        return found

    def _holding(self, word: str) -> Array:
        return self._holders.expand(self._code(word))[1]

    def _code(self, word: str) -> Array:
        """The word's place in the vocabulary, or none."""
        place = bisect_left(self._words, word)
        return np.array([place] if self._words[place : place + 1] == [word] else [], np.int64)

    def _among(self, forms: pa.Array, wanted: list[str]) -> Array:
        is_wanted = pc.is_in(forms, pa.array(wanted, pa.string())).to_numpy(False)
        return np.flatnonzero(is_wanted & self._is_spelt)
