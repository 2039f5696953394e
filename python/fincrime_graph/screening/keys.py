"""Integer keys for texts, and a sorted table to look them up in."""

import numpy as np
import pyarrow as pa

from fincrime_graph.matching.arrays import Array, ranges

_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(keys: Array, other: Array | int = 0) -> Array:
    """A key for each pair of a key and another."""
    keys = (keys.astype(np.uint64) ^ np.asarray(other, np.uint64) * _ODD) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(29)) * _ODD
    scrambled: Array = keys ^ keys >> np.uint64(32)
    return scrambled


def hashed(texts: pa.Array) -> Array:
    """A 64-bit key for each text, which must not be null."""
    if not len(texts):
        return np.zeros(0, np.uint64)
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    starts, sizes, letters = ends[:-1], np.diff(ends), np.frombuffer(data or b"", np.uint8)
    keys, rows = np.zeros(len(texts), np.uint64), np.arange(len(texts))
    for place in range(sizes.max()):
        rows = rows[sizes[rows] > place]
        keys[rows] = keys[rows] * _ODD + letters[starts[rows] + place]
    return mixed(keys)


class Table:
    """Values by key. A key may have many."""

    def __init__(self, keys: Array, values: Array) -> None:
        order = np.argsort(keys)
        self._keys, self._values = keys[order], values[order]
        # Nearly every key that is looked up is absent, and its first bits are enough to say so.
        bits = min(len(keys).bit_length() + 4, 27)
        self._shift, self._seen = np.uint64(64 - bits), np.zeros(2**bits, bool)
        self._seen[self._keys >> self._shift] = True

    def may_have(self, keys: Array) -> Array:
        seen: Array = self._seen.take((keys >> self._shift).view(np.int64))
        return seen

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Every value of these keys, with the position in `keys` that it came from."""
        rows = np.flatnonzero(self.may_have(keys))
        # Searching in order stays within the processor's cache.
        rows = rows[np.argsort(keys[rows])]
        starts = np.searchsorted(self._keys, keys[rows])
        origin, positions = ranges(starts, np.searchsorted(self._keys, keys[rows], "right") - starts)
        return rows[origin], self._values[positions]
