"""A sorted table in which to look up integer keys."""

import numpy as np

from fincrime_graph.resolve.matching.arrays import Array, ranges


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
        if not len(rows):
            return rows, self._values[:0]
        # Searching in order stays within the processor's cache.
        rows = rows[np.argsort(keys[rows])]
        starts = np.searchsorted(self._keys, keys[rows])
        origin, positions = ranges(starts, np.searchsorted(self._keys, keys[rows], "right") - starts)
        return rows[origin], self._values[positions]
