"""Typo-tolerant index keys, from coarse to fine. Two values one edit apart share a key at every grain."""

from enum import Enum
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import Array, ranges
from fincrime_graph.resolve.matching.hashes import mix

_BASE = 0x9E3779B97F4A7C15
# Bounds the keys of a long value: pieces and gaps are taken from its start only.
_MOST_KEYS = 32
_PIECE = 4


class Grain(Enum):
    WHOLE = "the value itself"
    ENDS = "its first two characters, and its last two"
    PIECES = "its ends, and every four characters in a row"
    THIRDS = "the value with a third left out"
    GAPS = "the value with one character left out"


def keys(values: pa.Array, grain: Grain) -> tuple[Array, Array]:
    """Every key of these values as a 64-bit number, with its value. A collision can only add a candidate."""
    sizes = pc.binary_length(values).to_numpy()
    ends = np.cumsum(sizes)
    text = _Text(values, sizes)
    if grain is Grain.PIECES:
        owner, start = ranges(ends - sizes, np.clip(sizes - _PIECE + 1, 0, _MOST_KEYS))
        end_owner, end_keys = keys(values, Grain.ENDS)
        return np.append(owner, end_owner), np.append(mix(text.number(start, _PIECE)), end_keys)
    owner, head, tail = _cuts(sizes, grain)
    key = text.number((ends - sizes)[owner], head) + text.number(ends[owner] - tail, tail) * text.powers[head]
    # Only gaps line up across positions: "arow" is "arrow" without either r.
    return owner, mix(key if grain is Grain.GAPS else mix(key) + head.astype(np.uint64))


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
    owner, step = ranges(zeros, np.minimum(sizes, _MOST_KEYS) + 1)
    size = sizes[owner]
    head = np.where(step == np.minimum(size, _MOST_KEYS), size, step)
    return owner, head, np.maximum(size - head - 1, 0)


def _third(sizes: Array) -> Array:
    """Rounded down to a few steps, so that few values lie at a step's edge."""
    steps = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16], np.int32)
    return np.asarray(steps[np.searchsorted(steps, sizes // 3, side="right") - 1])


class _Text:
    """Bytes whose every stretch can be read as one number, a polynomial modulo 2**64, in constant time."""

    def __init__(self, values: pa.Array, sizes: Array) -> None:
        data = np.frombuffer(values.buffers()[2] or b"", np.uint8, count=sizes.sum())
        self.powers, self._inverses = _powers(len(data).bit_length())
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(data * self.powers[: len(data)])])

    def number(self, start: Array, size: Array | int) -> Array:
        return np.asarray((self._sums[start + size] - self._sums[start]) * self._inverses[start])


@lru_cache(maxsize=4)
def _powers(bits: int) -> tuple[Array, Array]:
    """The first 2**bits powers of the base, and of its inverse."""
    factors = np.empty((2, 1 << bits), np.uint64)
    factors[0], factors[1], factors[:, 0] = _BASE, pow(_BASE, -1, 2**64), 1
    powers, inverses = np.cumprod(factors, axis=1)
    return powers, inverses
