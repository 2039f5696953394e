"""The weighted rule: an average of its comparisons that can be followed by hand."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.matching.arrays import Array, distinct, pack, unpack
from fincrime_graph.resolve.matching.blocks import Groups
from fincrime_graph.resolve.matching.compare import BLANK, FINE, SAME, Comparer
from fincrime_graph.resolve.matching.rulesets import ONE, Rule, Ruleset


@dataclass(frozen=True)
class Verdicts:
    """What one rule says of each pair."""

    score: Array
    applies: Array
    counts: Array
    conclusive: Array
    similarities: Array


def sifted(
    ruleset: Ruleset, rule: Rule, comparers: list[Comparer], blocks: Iterable[Groups], changed: Array | None
) -> tuple[Array, Array]:
    """The pairs in these blocks that a rule would send to review: all, or those with a `changed` record."""
    found, least = [np.zeros(0, np.int64)], max(rule.threshold, ruleset.review_threshold)
    for left, right in (chunk for groups in blocks for chunk in groups.pairs()):
        wanted = slice(None) if changed is None else changed[left] | changed[right]
        found.append(pack(*_sift(comparers, least, left[wanted], right[wanted])))
    return unpack(distinct(np.concatenate(found)))


def _sift(comparers: list[Comparer], least_score: int, left: Array, right: Array) -> tuple[Array, Array]:
    """Keep the pairs that reach a score, dropping each as soon as it cannot. Cheap comparisons go first."""
    compared = np.zeros(len(left), np.int64)
    for comparer in comparers:
        compared += (comparer.filled[left] & comparer.filled[right]) * comparer.comparison.weight
    possible = compared * SAME
    for comparer in sorted(comparers, key=lambda each: (each.comparison.fuzzy, not each.comparison.required)):
        similarity = comparer.similarity(left, right, skip_hopeless=True)
        agrees = similarity >= comparer.threshold
        possible -= (similarity != BLANK) * (SAME - similarity * agrees) * comparer.comparison.weight
        keep = _average(possible, compared) >= least_score
        if comparer.comparison.required:
            keep &= agrees
        left, right, compared, possible = left[keep], right[keep], compared[keep], possible[keep]
    return left, right


class WeightedRule:
    def __init__(self, ruleset: Ruleset, rule: Rule, comparers: list[Comparer]) -> None:
        self.rule = rule
        self.comparers = comparers
        self._least_weight = ruleset.min_compared_weight
        self._weights = np.array([each.weight for each in rule.comparisons])
        self._thresholds = np.array([each.threshold for each in comparers])
        self._beyond_names = np.array([each.deciding and not each.on_names for each in rule.comparisons])
        self._roles = np.array([each.role for each in rule.comparisons])

    def judge(self, left: Array, right: Array) -> Verdicts:
        similarities = np.column_stack([each.similarity(left, right) for each in self.comparers])
        filled = similarities != BLANK
        agrees = similarities >= self._thresholds
        compared = filled @ self._weights
        score = _average((similarities * agrees) @ self._weights, compared)
        required = self._roles == "required"
        counts = (compared > 0) & (score >= self.rule.threshold) & agrees[:, required].all(axis=1)
        guarded = (filled & ~agrees)[:, self._roles == "guard"].any(axis=1)
        conclusive = counts & self._enough(filled) & ~guarded & (not self.rule.review_only)
        applies = (compared > 0) | required.any()
        return Verdicts(score * counts, applies, counts, conclusive, similarities)

    def evidence(self, verdicts: Verdicts) -> pa.Array:
        """JSON for each pair for which the rule counts, else null. Pairs that compare alike share it."""
        rows = np.flatnonzero(verdicts.counts)
        as_bytes = verdicts.similarities[rows].view(f"V{verdicts.similarities[0].nbytes}").ravel()
        _, first, pattern = np.unique(as_bytes, return_index=True, return_inverse=True)
        texts = [
            self._explain(verdicts.similarities[row].tolist(), int(verdicts.score[row]))
            for row in rows[first]
        ]
        position = np.zeros(len(verdicts.counts), np.int64)
        position[rows] = pattern
        return pa.array(texts, pa.string()).take(pa.array(position, mask=~verdicts.counts))

    def _enough(self, filled: Array) -> Array:
        """Whether enough was compared to decide without a person. Names alone never are, whatever they weigh."""
        beyond_names = (filled & self._beyond_names).any(axis=1) | (self._least_weight == 0)
        enough: Array = beyond_names & (filled @ self._weights >= self._least_weight)
        return enough

    def _explain(self, similarities: list[int], score: int) -> str:
        found = list(zip(self.rule.comparisons, similarities, strict=True))
        compared = sum(each.weight for each, similarity in found if similarity != BLANK)
        enough = self._enough(np.array([similarities]) != BLANK)[0]
        held = ["review_only"] * self.rule.review_only + ["compared_weight"] * (not enough)
        comparisons = []
        for each, similarity in found:
            agrees = similarity >= each.threshold * FINE
            objects = each.role == "guard" and similarity != BLANK and not agrees
            if objects and "guard" not in held:
                held.append("guard")
            if not (each.deciding or objects):
                continue
            comparisons.append(
                {
                    "source": each.source_attribute,
                    "target": each.target_attribute,
                    "normalise": each.normalise,
                    "method": each.method,
                    "role": each.role,
                    "threshold": each.threshold / ONE,
                    "similarity": None if similarity == BLANK else round(similarity / SAME, 6),
                    "weight": each.weight / ONE,
                    "contribution": round(agrees * similarity / SAME * each.weight / compared, 6),
                }
            )
        summary = {"rule": self.rule.name, "score": score / ONE, "compared_weight": compared / ONE}
        return json.dumps(summary | {"held_by": held, "comparisons": comparisons}, separators=(",", ":"))


def _average(total: Array, weight: Array) -> Array:
    """In millionths, rounded half up; 0 where nothing was compared."""
    divisor = np.maximum(weight, 1) * FINE
    average: Array = (total + divisor // 2) // divisor
    return average
