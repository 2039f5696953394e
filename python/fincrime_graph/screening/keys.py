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

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Every value of these keys, with the position in `keys` that it came from."""
        if not len(self._keys):
            return np.zeros(0, np.int32), self._values
        # Searching in order stays within the processor's cache.
        order = np.argsort(keys)
        starts = np.searchsorted(self._keys, keys[order])
        present = self._keys.take(starts, mode="clip") == keys[order]
        order, starts = order[present], starts[present]
        origin, positions = ranges(starts, np.searchsorted(self._keys, keys[order], "right") - starts)
        return order[origin], self._values[positions]

    def has(self, keys: Array) -> Array:
        if not len(self._keys):
            return np.zeros(len(keys), bool)
        present: Array = self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys
        return present
