"""Random draws that depend only on the seed, an id and a name, so any row of any day can be made alone."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_ODD = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64's multipliers


def _mix(values: NDArray[np.uint64], bits: int = 64) -> NDArray[np.uint64]:
    """Permute the integers below 2**bits, in place."""
    for multiplier in _ODD:
        values *= np.uint64(multiplier)
        if bits < 64:
            values &= np.uint64(2**bits - 1)
        values ^= values >> np.uint64(bits // 2)
    return values


class Dice:
    """One die for each id. Equal ids and names give equal draws; other names give independent ones."""

    def __init__(self, seed: int, ids: Ints) -> None:
        self._seed = seed
        self._ids = ids.astype(np.uint64)
        self._mixed = _mix(self._ids.copy())

    def _key(self, name: str) -> np.uint64:
        return np.uint64(int.from_bytes(blake2b(f"{self._seed} {name}".encode(), digest_size=8).digest()))

    def uniform(self, name: str) -> Floats:
        bits = _mix(self._mixed ^ self._key(name)) >> np.uint64(11)
        return bits.view(np.int64).astype(np.float64) / 2.0**53

    def chance(self, name: str, probability: float | Floats) -> Mask:
        return self.uniform(name) < probability

    def below(self, name: str, limit: int | Ints) -> Ints:
        return (self.uniform(name) * limit).astype(np.int64)

    def zipf(self, name: str, limit: int | Ints, flatness: float) -> Ints:
        """A rank below `limit`, with probability proportional to 1 / (rank + flatness)."""
        return (flatness * ((1 + limit / flatness) ** self.uniform(name) - 1)).astype(np.int64)

    def weighted(self, name: str, weights: Sequence[float]) -> Ints:
        return np.searchsorted(np.cumsum(weights) / sum(weights), self.uniform(name), side="right")

    def choose(self, name: str, weights: dict[str | None, float]) -> pa.Array:
        return pa.array(list(weights), pa.string()).take(self.weighted(name, list(weights.values())))

    def word(self, name: str, words: pa.Array, flatness: float = 5) -> pa.Array:
        return words.take(self.zipf(name, len(words), flatness))

    def scrambled(self, name: str, bits: int) -> Ints:
        """Numbers that show nothing of the ids, and differ wherever ids below 2**bits do."""
        return _mix(_mix(self._ids ^ self._key(name), bits), bits).view(np.int64)

    def recurring(self, name: str, rate: float | Floats, day: int | Ints) -> tuple[Ints, Ints]:
        """How often something with this daily rate has happened by `day`, and its last day (0 if never)."""
        phase = self.uniform(name)
        count = (phase + rate * day).astype(np.int64)
        last = np.ceil(np.maximum(count - phase, 0) / np.maximum(rate, 1e-12))
        return count, np.minimum(last, day).astype(np.int64)
