"""Hashes that depend on the value alone, so that they can be stored."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import FEW, MIX, Array, ranges

_BLOCK = 50_000
_BITS = 2**64 - 1
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def mix(numbers: Array) -> Array:
    """Spread the bits of unsigned numbers (the SplitMix64 finaliser)."""
    for shift, factor in _ROUNDS:
        numbers = (numbers ^ numbers >> shift) * np.uint64(factor)
    return np.asarray(numbers ^ numbers >> 31)


def mixed(keys: Array, other: Array | int = 0) -> Array:
    """A key for each pair of a key and another."""
    return mix(keys.astype(np.uint64) ^ np.asarray(other, np.uint64) * MIX)


def hashed(texts: pa.Array) -> Array:
    """64 bits for each text, which must not be null, from eight of its bytes at a time."""
    if len(texts) <= FEW:
        return np.array([_hash_of(text) for text in texts.to_pylist()], np.uint64)
    found = np.empty(len(texts), np.uint64)
    for start in range(0, len(texts), _BLOCK):
        block = texts.slice(start, _BLOCK)
        sizes = pc.binary_length(block).to_numpy()
        padded = pa.concat_arrays([block, pa.array([" " * 8], block.type)])
        eights = np.ndarray((sizes.sum() + 1,), "<u8", padded.buffers()[2], strides=(1,))
        counts = sizes // 8 + 1
        text, place = ranges(np.zeros_like(sizes), counts)
        pieces = eights[(np.cumsum(sizes) - sizes)[text] + place * 8]
        pieces &= _FIRST_BYTES[np.minimum(sizes[text] - place * 8, 8)]
        mixed = mix(pieces + (place + 1).astype(np.uint64) * MIX)
        found[start : start + _BLOCK] = np.add.reduceat(mixed, np.cumsum(counts) - counts)
    return found


def _hash_of(text: str | bytes) -> int:
    data, total = text.encode() if isinstance(text, str) else text, 0
    for place, start in enumerate(range(0, len(data) + 1, 8), 1):
        number = int.from_bytes(data[start : start + 8], "little") + place * int(MIX) & _BITS
        for shift, factor in _ROUNDS:
            number = (number ^ number >> shift) * factor & _BITS
        total += number ^ number >> 31
    return total & _BITS


def short(hashes: Array) -> Array:
    """31 bits of each, which leaves negative numbers for blanks."""
    return (hashes >> np.uint64(33)).astype(np.int32)


def terms_of(texts: pa.Array) -> Array:
    return short(hashed(texts))
