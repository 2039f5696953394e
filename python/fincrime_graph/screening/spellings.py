"""Finds the listed words that a word may be a spelling of."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import FEW, Array
from fincrime_graph.resolve.matching.hashes import hashed, mixed
from fincrime_graph.screening.keys import Table
from fincrime_graph.screening.records import unique_pairs

# A longer word is found by its start when the slip, or the end of the field, comes after that.
_START = 8


class Spellings:
    """A list's words. Two words one edit apart are equal once a letter is dropped from one or both."""

    def __init__(self, words: pa.Array, sounds: pa.Array, lexicon: Lexicon) -> None:
        self._lexicon, self._words, self._word_sounds = lexicon, words, sounds
        self._sounds = sounds = sounds.unique()
        self._skeletons = lexicon.skeletons(sounds)
        self._word_keys, self._sound_keys = spelling_keys(words), hashed(sounds)
        self._by_spelling = _table(*_shortened(words, 4))
        self._by_sound = _table(*_shortened(sounds, 3))
        self._by_skeleton = _table(*_shortened(self._skeletons, 4))
        self._by_start = _table(*_starts(sounds))
        self._codes = {sound: code for code, sound in enumerate(sounds.to_pylist())}

    def near(self, words: pa.Array, sounds: pa.Array) -> tuple[Array, Array]:
        """Positions in `words`, each with the key of a listed sound or spelling. The comparison decides."""
        sounding, listed_sounds = self._sounding_like(sounds)
        spelt, listed_words = self._spelt_like(words, sounds)
        return np.append(sounding, spelt), np.append(
            self._sound_keys[listed_sounds], self._word_keys[listed_words]
        )

    def _spelt_like(self, words: pa.Array, sounds: pa.Array) -> tuple[Array, Array]:
        """One slip of the finger can change the sound in several places."""
        ours, listed = unique_pairs(*_find(self._by_spelling, *_shortened(words, 4)))
        close = _edits(words.take(ours), self._words.take(listed)) == 1
        ours, listed = ours[close], listed[close]
        unheard = _edits(sounds.take(ours), self._word_sounds.take(listed)) > 1
        return ours[unheard], listed[unheard]

    def _sounding_like(self, sounds: pa.Array) -> tuple[Array, Array]:
        skeletons = self._lexicon.skeletons(sounds)
        found = (
            _find(self._by_sound, *_shortened(sounds, 3)),
            _find(self._by_skeleton, *_shortened(skeletons, 4)),
            _find(self._by_start, *_starts(sounds)),
        )
        ours, listed = unique_pairs(*map(np.concatenate, zip(*found, strict=True)))
        left, right = sounds.take(ours), self._sounds.take(listed)
        edits = _edits(left, right)
        shorter, longer = np.sort([_lengths(left), _lengths(right)], axis=0)
        consonants = pc.equal(skeletons.take(ours), self._skeletons.take(listed)).to_numpy(False)
        consonants = consonants * _lengths(skeletons)[ours]
        vowels_unwritten = (consonants >= 2) & (edits <= longer - shorter)
        close = (edits <= 1) | ((edits <= longer // 3) & (shorter >= 5)) | vowels_unwritten
        close |= consonants >= 3
        close |= (shorter >= _START) & (edits == longer - shorter)
        named, nicknamed = self._nicknames(sounds)
        return unique_pairs(np.append(ours[close], named), np.append(listed[close], nicknamed))

    def _nicknames(self, sounds: pa.Array) -> Array:
        pairs = [
            (position, self._codes[other])
            for position, sound in enumerate(sounds.to_pylist())
            for other in self._lexicon.nicknames.get(sound, ())
            if other in self._codes
        ]
        return np.array(pairs, np.int32).reshape(-1, 2).T


def spelling_keys(words: pa.Array) -> Array:
    """Keys that differ from those of any sound."""
    return mixed(hashed(words))


def _edits(left: pa.Array, right: pa.Array) -> Array:
    edits: Array = cpdist(left.to_pylist(), right.to_pylist(), scorer=OSA.distance).ravel()
    return edits


def _table(texts: pa.Array, owners: Array) -> Table:
    return Table(hashed(texts), owners)


def _find(table: Table, texts: pa.Array, owners: Array) -> tuple[Array, Array]:
    usable = _lengths(texts) > 1
    origin, listed = table.find(hashed(texts)[usable])
    return owners[usable][origin], listed


def _lengths(texts: pa.Array) -> Array:
    lengths: Array = pc.binary_length(texts).to_numpy()
    return lengths


def _starts(texts: pa.Array) -> tuple[pa.Array, Array]:
    rows = np.flatnonzero(_lengths(texts) >= _START)
    return pc.utf8_slice_codeunits(texts.take(rows), 0, _START), rows


def _shortened(texts: pa.Array, shortest: int) -> tuple[pa.Array, Array]:
    """Each text, and those of `shortest` letters or more without each letter of their start."""
    if len(texts) <= FEW:
        found = [
            (text[:place] + text[place + 1 :], row)
            for row, text in enumerate(texts.to_pylist())
            for place in (len(text), *range(min(len(text), _START + 1) if len(text) >= shortest else 0))
        ]
        return pa.array([text for text, _ in found], texts.type), np.array([row for _, row in found], int)
    lengths = _lengths(texts)
    rows = [np.flatnonzero(lengths >= max(shortest, place + 1)) for place in range(_START + 1)]
    shortened = [
        pc.binary_replace_slice(texts.take(row), place, place + 1, "") for place, row in enumerate(rows)
    ]
    return pa.concat_arrays([texts, *shortened]), np.concatenate([np.arange(len(texts)), *rows])
