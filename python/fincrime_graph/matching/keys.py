"""Typo-tolerant index keys, from coarse to fine. Two values one edit apart share a key at every grain."""

from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.matching.arrays import Array, Lists, batches, ranges

_BATCH_BYTES = 1_000_000
# Bounds the keys of a long value: only its first characters are left out in turn.
_MOST_GAPS = 32


class Grain(Enum):
    WHOLE = "the value itself"
    ENDS = "its first two characters, and its last two"
    THIRDS = "the value with a third left out"
    GAPS = "the value with one character left out"


def keys(values: pa.Array, grain: Grain) -> Lists:
    """The keys of each value, as 64-bit numbers. A collision can only add a candidate."""
    sizes = pc.binary_length(values).to_numpy()
    starts = np.cumsum(sizes) - sizes
    data = np.frombuffer(values.buffers()[2] or b"", np.uint8)
    owners, found = [np.zeros(0, np.int32)], [np.zeros(0, np.uint64)]
    for batch in batches(sizes, _BATCH_BYTES):
        first = starts[batch.start]
        text = _Text(data[first : first + sizes[batch].sum()])
        owner, head, tail = _cuts(sizes[batch], grain)
        start = (starts[batch] - first)[owner]
        key = (
            text.number(start, head)
            + text.number(start + sizes[batch][owner] - tail, tail) * text.powers[head]
        )
        owners.append(owner + np.int32(batch.start))
        # Only gaps line up across positions ("arow" is "arrow" without either r).
        found.append(mix(key if grain is Grain.GAPS else mix(key) + head.astype(np.uint64)))
    return Lists.of(np.concatenate(owners), np.concatenate(found), len(values))


def mix(numbers: Array) -> Array:
    """Spread the bits of unsigned numbers (the SplitMix64 finaliser)."""
    numbers = (numbers ^ numbers >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> 27) * np.uint64(0x94D049BB133111EB)
    return numbers ^ numbers >> 31


def _cuts(sizes: Array, grain: Grain) -> tuple[Array, Array, Array]:
    """For each key: its value, and how many bytes it keeps from the head and from the tail."""
    zeros = np.zeros_like(sizes)
    if grain is Grain.ENDS:
        owner, step = ranges(zeros, zeros + 2)
        kept = np.minimum(sizes, 2)[owner]
        return owner, kept * step, kept * (1 - step)
    if grain is Grain.THIRDS:
        # A value also takes the keys of one a character shorter, where that changes the size of a third.
        third, shorter = _third(sizes), _third(sizes - 1)
        owner, step = ranges(zeros, np.where(third == shorter, 3, 6))
        part = np.where(step < 3, third[owner], shorter[owner])
        return owner, part * (step % 3), part * (2 - step % 3)
    owner, step = ranges(zeros, np.minimum(sizes, _MOST_GAPS) + 1)
    size = sizes[owner]
    head = np.where(step == np.minimum(size, _MOST_GAPS), size, step)
    return owner, head, np.maximum(size - head - 1, 0)


def _third(sizes: Array) -> Array:
    """Rounded down to a few steps, so that few values lie at a step's edge."""
    steps = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16], np.int32)
    return np.asarray(steps[np.searchsorted(steps, sizes // 3, side="right") - 1])


class _Text:
    """Bytes whose every stretch can be read as one number, a polynomial modulo 2**64, in constant time."""

    _BASE = 0x9E3779B97F4A7C15

    def __init__(self, data: Array) -> None:
        self.powers = self._powers(self._BASE, len(data))
        self._inverses = self._powers(pow(self._BASE, -1, 2**64), len(data))
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(data * self.powers[:-1])])

    def number(self, start: Array, size: Array) -> Array:
        return np.asarray((self._sums[start + size] - self._sums[start]) * self._inverses[start])

    @staticmethod
    def _powers(base: int, most: int) -> Array:
        factors = np.full(most + 1, base, np.uint64)
        factors[0] = 1
        return np.cumprod(factors)
