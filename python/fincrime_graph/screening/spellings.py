"""Finds the listed words that a word may be a spelling of."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from fincrime_graph.matching.arrays import Array
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.screening.keys import Table, hashed, mixed
from fincrime_graph.screening.records import unique_pairs

_SOUND, _SKELETON, _START = range(3)
# A word longer than this is found by its start, wherever the slip is after that.
_START_LETTERS = 8


class Spellings:
    def __init__(self, sounds: pa.Array, lexicon: Lexicon) -> None:
        self._lexicon, self._sounds, self._skeletons = lexicon, sounds, lexicon.skeletons(sounds)
        self._table = Table(*_keys(sounds, self._skeletons))
        self._codes = {sound: code for code, sound in enumerate(sounds.to_pylist())}

    def near(self, sounds: pa.Array) -> tuple[Array, Array]:
        """Pairs of a position in `sounds` and one in the list's. Generous: the comparison decides."""
        skeletons = self._lexicon.skeletons(sounds)
        keys, owners = _keys(sounds, skeletons)
        origin, listed = self._table.find(keys)
        ours, listed = unique_pairs(owners[origin], listed)
        left, right = sounds.take(ours), self._sounds.take(listed)
        edits = cpdist(left.to_pylist(), right.to_pylist(), scorer=OSA.distance).ravel()
        shorter, longer = np.sort([_lengths(left), _lengths(right)], axis=0)
        consonants = pc.equal(skeletons.take(ours), self._skeletons.take(listed)).to_numpy(False)
        consonants = consonants * _lengths(skeletons)[ours]
        close = (edits <= 1) | (shorter >= _START_LETTERS) | (consonants >= 3)
        close |= (edits == 2) & ((longer >= 6) | (consonants == 2) & (edits == longer - shorter))
        nicknames = [
            (position, self._codes[other])
            for position, sound in enumerate(sounds.to_pylist())
            for other in self._lexicon.nicknames.get(sound, ())
            if other in self._codes
        ]
        named, nicknamed = np.array(nicknames, np.int32).reshape(-1, 2).T
        return unique_pairs(np.concatenate([ours[close], named]), np.concatenate([listed[close], nicknamed]))


def _lengths(texts: pa.Array) -> Array:
    lengths: Array = pc.binary_length(texts).to_numpy()
    return lengths


def _keys(sounds: pa.Array, skeletons: pa.Array) -> tuple[Array, Array]:
    """Two words one edit apart are equal once a letter is dropped from one or both."""
    found = [
        (_SOUND, sounds, np.arange(len(sounds))),
        *((_SOUND, *each) for each in _shortened(sounds, 3)),
        (_SKELETON, skeletons.take(rows := np.flatnonzero(_lengths(skeletons) >= 2)), rows),
        *((_SKELETON, *each) for each in _shortened(skeletons, 4)),
        (
            _START,
            pc.utf8_slice_codeunits(sounds, 0, _START_LETTERS).take(
                rows := np.flatnonzero(_lengths(sounds) >= _START_LETTERS)
            ),
            rows,
        ),
    ]
    tags, texts, owners = zip(*found, strict=True)
    keys = mixed(hashed(pa.concat_arrays(texts)), np.repeat(tags, list(map(len, texts))))
    return keys, np.concatenate(owners).astype(np.int32)


def _shortened(texts: pa.Array, shortest: int) -> Iterator[tuple[pa.Array, Array]]:
    lengths = _lengths(texts)
    for place in range(_START_LETTERS):
        rows = np.flatnonzero(lengths >= max(shortest, place + 1))
        yield pc.binary_replace_slice(texts.take(rows), place, place + 1, ""), rows
