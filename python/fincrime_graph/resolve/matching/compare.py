"""One comparison over pairs of records."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.distance import JaroWinkler, Levenshtein
from rapidfuzz.process import cpdist

from fincrime_graph.resolve.matching.arrays import Array, batches, crossed, firsts, pack, unpack
from fincrime_graph.resolve.matching.records import Attribute
from fincrime_graph.resolve.matching.rulesets import ONE, Comparison

# Similarities keep three more digits than scores, so that 0.3 × 1/3 + 0.7 still reaches 0.8.
FINE = 1000
SAME = ONE * FINE
BLANK = -1
VALUE_PAIRS = 100_000

_SCORERS: dict[str, Any] = {
    "levenshtein": Levenshtein.normalized_similarity,
    "jaro_winkler": JaroWinkler.similarity,
}
_BITS = np.array([1 << (byte % 64) if byte < 128 else 0 for byte in range(256)], np.uint64)


class Comparer:
    def __init__(self, comparison: Comparison, attribute: Attribute) -> None:
        self.comparison = comparison
        self.attribute = attribute
        self.threshold = comparison.threshold * FINE
        self.filled: Array = attribute.codes.sizes > 0

    def similarity(self, left: Array, right: Array, *, skip_hopeless: bool = False) -> Array:
        """The similarity of each pair's best two values, or BLANK.

        With `skip_hopeless`, a similarity below the threshold may be understated.
        """
        codes = self.attribute.codes
        best = np.full(len(left), BLANK, np.int64)
        for batch in batches(codes.sizes[left].astype(np.int64) * codes.sizes[right], VALUE_PAIRS):
            pairs, ours, theirs = crossed(codes, left[batch], codes, right[batch])
            np.maximum.at(best[batch], pairs, self._of_values(ours, theirs, skip_hopeless))
        return best

    def _of_values(self, ours: Array, theirs: Array, skip_hopeless: bool) -> Array:
        scores: Array = (ours == theirs) * SAME
        if not self.comparison.fuzzy:
            return scores
        open_ = np.flatnonzero(ours != theirs)
        if skip_hopeless:
            open_ = open_[self._ceiling(ours[open_], theirs[open_]) * SAME + 1 >= self.threshold]
        packed = pack(ours[open_], theirs[open_])
        order = np.argsort(packed)
        new = firsts(packed[order])
        texts = [self.attribute.values.take(side).to_pylist() for side in unpack(packed[order][new])]
        measured = cpdist(texts[0], texts[1], scorer=_SCORERS[self.comparison.method], dtype=np.float64)
        scores[open_[order]] = np.rint(measured * SAME)[np.cumsum(new) - 1]
        return scores

    def _ceiling(self, ours: Array, theirs: Array) -> Array:
        """The most that two values can score, given that a character missing from one cannot be matched."""
        lengths, characters = self._shapes
        our_length, their_length = lengths[ours], lengths[theirs]
        our_set, their_set = characters[ours], characters[theirs]
        shared = np.minimum(
            our_length - np.bitwise_count(our_set & ~their_set),
            their_length - np.bitwise_count(their_set & ~our_set),
        )
        if self.comparison.method == "levenshtein":
            return np.asarray(shared / np.maximum(our_length, their_length))
        jaro = (shared / our_length + shared / their_length + 1) / 3
        return np.asarray(jaro + 0.4 * (1 - jaro))

    @cached_property
    def _shapes(self) -> tuple[Array, Array]:
        """Each value's length, and its characters as a set of bits."""
        values = self.attribute.values
        sizes = pc.binary_length(values).to_numpy()
        starts = np.cumsum(sizes) - sizes
        data = np.frombuffer(values.buffers()[2], np.uint8)
        characters = np.zeros(len(values), np.uint64)
        for batch in batches(sizes, VALUE_PAIRS):
            first = starts[batch.start]
            bits = _BITS[data[first : first + sizes[batch].sum()]]
            characters[batch] = np.bitwise_or.reduceat(bits, starts[batch] - first)
        return pc.utf8_length(values).to_numpy(), characters
