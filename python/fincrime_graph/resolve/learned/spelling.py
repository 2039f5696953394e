"""Edit distances between the values of one vocabulary, measured only where they can be small."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from fincrime_graph.resolve.matching.arrays import MIX, Array, firsts, pack, unpack
from fincrime_graph.resolve.matching.hashes import terms_of

FAR = 99
_BITS = np.uint64(1) << (np.arange(2**16, dtype=np.uint64) * MIX >> np.uint64(58))
_BLOCK = 50_000


class Spellings:
    def __init__(self, values: pa.Array) -> None:
        self.values = values

    @cached_property
    def lengths(self) -> Array:
        lengths: Array = pc.binary_length(self.values).to_numpy()
        return lengths

    @cached_property
    def terms(self) -> Array:
        return terms_of(self.values)

    def edits(self, ours: Array, theirs: Array, most: Array | int) -> Array:
        """Insertions, deletions, replacements and swaps of neighbours; FAR where there are more than `most`."""
        our_pairs, their_pairs = self._letter_pairs[ours], self._letter_pairs[theirs]
        # One edit spoils at most two pairs of neighbouring letters, if their order is ignored.
        unshared = np.maximum(
            np.bitwise_count(our_pairs & ~their_pairs), np.bitwise_count(their_pairs & ~our_pairs)
        )
        near = np.flatnonzero(
            (unshared <= 2 * most) & (np.abs(self.lengths[ours] - self.lengths[theirs]) <= most)
        )
        edits = np.full(len(ours), FAR, np.int32)
        edits[near] = self.measure(OSA.distance, ours[near], theirs[near])
        return np.where(edits <= most, edits, FAR)

    def overlap(self, ours: Array, theirs: Array) -> Array:
        """Roughly, the share of the shorter value's letter pairs that the longer has too."""
        our_pairs, their_pairs = self._letter_pairs[ours], self._letter_pairs[theirs]
        fewer = np.minimum(np.bitwise_count(our_pairs), np.bitwise_count(their_pairs))
        overlap: Array = np.bitwise_count(our_pairs & their_pairs) / np.maximum(fewer, 1)
        return overlap

    def measure(self, scorer: Any, ours: Array, theirs: Array) -> Array:
        """A rapidfuzz scorer on each pair, computed once for each distinct one."""
        packed = pack(ours, theirs)
        order = np.argsort(packed)
        new = firsts(packed[order])
        sides = [self.values.take(side).to_numpy(zero_copy_only=False) for side in unpack(packed[order][new])]
        measured = np.empty(len(ours), np.float32)
        measured[order] = cpdist(sides[0], sides[1], scorer=scorer, dtype=np.float32)[np.cumsum(new) - 1]
        return measured

    @cached_property
    def _letter_pairs(self) -> Array:
        """Each value's pairs of neighbouring letters, as a set of 64 bits."""
        pairs = np.zeros(len(self.values), np.uint64)
        for start in range(0, len(pairs), _BLOCK):
            lengths = self.lengths[start : start + _BLOCK]
            block = pa.concat_arrays([self.values.slice(start, _BLOCK), pa.array(["  "])])
            text = np.frombuffer(block.buffers()[2], np.uint8)[: lengths.sum() + 2].astype(np.uint16)
            bits = _BITS.take(np.maximum(text[:-1], text[1:]) << 8 | np.minimum(text[:-1], text[1:]))
            ends = np.cumsum(lengths)
            bits[ends - 1] = 0
            bits[-1] = 0
            pairs[start : start + _BLOCK] = np.bitwise_or.reduceat(bits, ends - lengths) * (lengths > 0)
        return pairs
