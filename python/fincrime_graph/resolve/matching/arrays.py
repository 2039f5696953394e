"""Lists of lists in flat arrays: the few numpy idioms that the index and the scorer share."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")
# Multiplying by this odd number spreads small integers over all 64 bits.
MIX = np.uint64(0x9E3779B97F4A7C15)
# For so few texts, Python is done before Arrow has set up a call.
FEW = 16


@dataclass(frozen=True)
class Lists:
    """List `i` is `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    items: Array

    @classmethod
    def of(cls, owners: Array, items: Array, count: int) -> "Lists":
        """`count` lists, from items that are in order of their owners."""
        offsets = np.zeros(count + 1, np.int32)
        np.cumsum(np.bincount(owners, minlength=count), out=offsets[1:])
        return cls(offsets, items)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def expand(self, owners: Array) -> tuple[Array, Array]:
        """Every item of these lists, with the position in `owners` that it came from."""
        origin, positions = ranges(self.offsets.take(owners), self.sizes.take(owners))
        return origin, self.items.take(positions)


def crossed(left: Lists, lefts: Array, right: Lists, rights: Array) -> tuple[Array, Array, Array]:
    """For pairs of lists, every item of one with every item of the other, and the pair's position."""
    pairs, ours = left.expand(lefts)
    origin, theirs = right.expand(rights[pairs])
    return pairs[origin], ours[origin], theirs


def in_parallel(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Arrow, numpy and rapidfuzz release the interpreter's lock, so threads use every core."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(lambda job: job(), jobs))


def ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The ranges laid end to end: for each element, its range and its value."""
    origin = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    shift = (starts - (sizes.cumsum() - sizes)).astype(np.int32)
    return origin, shift.take(origin) + np.arange(len(origin), dtype=np.int32)


def batches(sizes: Array, limit: int) -> Iterator[slice]:
    """Consecutive slices whose sizes add up to about `limit`."""
    batch = (np.cumsum(sizes) - sizes) // limit
    for start, stop in pairwise([*np.flatnonzero(firsts(batch)), len(sizes)]):
        yield slice(start, stop)


def firsts(ordered: Array) -> Array:
    """Marks the first element of each run of equal ones."""
    marks = np.ones(len(ordered), bool)
    marks[1:] = ordered[1:] != ordered[:-1]
    return marks


def distinct(numbers: Array) -> Array:
    # Sorting is several times faster than the hash table in np.unique.
    ordered = np.sort(numbers)
    return ordered[firsts(ordered)]


def repeated(numbers: Array, times: int = 1) -> Array:
    """The distinct numbers that occur more than so many times, in order."""
    ordered = np.sort(numbers)
    again = ordered[times:][ordered[times:] == ordered[:-times]]
    return np.asarray(again[firsts(again)])


def locate(hashes: Array, wanted: Array) -> Array:
    """Each 64-bit hash's position in `wanted`, which is distinct and in order, or -1.

    A table by the leading bits settles nearly all, ten times faster than a binary search.
    """
    shift = 61 - len(wanted).bit_length()
    slots, unsettled = (wanted >> shift).view(np.int64), -2
    table = np.full(1 << 64 - shift, -1, np.int32)
    table[slots] = np.arange(len(wanted))
    table[slots[~firsts(slots)]] = unsettled
    found: Array = table.take((hashes >> shift).view(np.int64))
    shared = np.flatnonzero(found == unsettled)
    found[shared] = np.searchsorted(wanted[:-1], hashes[shared])
    near = np.flatnonzero(found >= 0)
    found[near[wanted.take(found[near]) != hashes[near]]] = -1
    return found


def pack(high: Array, low: Array) -> Array:
    packed: Array = high.astype(np.int64) << 32 | low
    return packed


def unpack(packed: Array) -> tuple[Array, Array]:
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)


def ranks(owners: Array) -> Array:
    """Each element's position in its run of equal ones."""
    positions = np.arange(len(owners))
    ranks: Array = positions - np.maximum.accumulate(np.where(firsts(owners), positions, 0))
    return ranks


def components(count: int, left: Array, right: Array) -> Array:
    """For each of `count` things, the lowest one that these pairs connect it to."""
    lowest = np.arange(count, dtype=np.int32)
    touched = distinct(np.append(left, right))
    while (differ := lowest[left] != lowest[right]).any():
        left, right = left[differ], right[differ]
        np.minimum.at(
            lowest, np.maximum(lowest[left], lowest[right]), np.minimum(lowest[left], lowest[right])
        )
        while not np.array_equal(higher := lowest[touched], lower := lowest[higher]):
            lowest[touched] = lower
    return lowest


def codes_of(values: pa.Array) -> Array:
    """Equal numbers for equal values, and -1 for null."""
    codes: Array = values.dictionary_encode().indices.fill_null(-1).to_numpy()
    return codes


def blank_to_null(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(pc.binary_length(texts), 0), None, texts)
