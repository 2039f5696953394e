"""What a ruleset's rules together say of the pairs that a search found."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import Array, firsts, unpack
from fincrime_graph.resolve.matching.compare import Comparer
from fincrime_graph.resolve.matching.records import Attribute
from fincrime_graph.resolve.matching.rulesets import Comparison, Ruleset
from fincrime_graph.resolve.matching.weighted import Verdicts, WeightedRule


class Judging:
    def __init__(self, ruleset: Ruleset, attribute: Callable[[Comparison], Attribute]) -> None:
        self._ruleset = ruleset
        self._rules = [
            WeightedRule(ruleset, rule, [Comparer(each, attribute(each)) for each in rule.comparisons])
            for rule in ruleset.rules
        ]

    def verdicts(self, left: Array, right: Array) -> list[Verdicts]:
        return [rule.judge(left, right) for rule in self._rules]

    def combined(self, verdicts: list[Verdicts]) -> tuple[Array, Array]:
        """Each pair's score, and its score from the rules that may decide without a person."""
        scores = np.array([each.score for each in verdicts])
        conclusive = np.array([each.conclusive for each in verdicts])
        if self._ruleset.combine == "max":
            return scores.max(axis=0), (scores * conclusive).max(axis=0)
        applies = np.array([each.applies for each in verdicts])
        score = scores.min(axis=0, where=applies, initial=scores.max())
        return score, score * conclusive.all(axis=0)

    def judged(self, left: Array, right: Array, pairs: Array) -> pa.Table:
        """Those that reach review. `pairs` has the two nodes of each, and the best way round stands for them."""
        ruleset, verdicts = self._ruleset, self.verdicts(left, right)
        score, conclusive_score = self.combined(verdicts)
        best_first = np.lexsort((-score, -conclusive_score, pairs))
        keep = best_first[firsts(pairs[best_first])]
        keep = keep[score[keep] >= ruleset.review_threshold]
        if ruleset.source_type == ruleset.target_type:
            keep = keep[np.not_equal(*unpack(pairs[keep]))]
        explained = [rule.evidence(each).take(keep) for rule, each in zip(self._rules, verdicts, strict=True)]
        listed = pc.binary_join_element_wise(*explained, ",", null_handling="skip")
        evidence = pc.binary_join_element_wise(f'{{"combine":"{ruleset.combine}","rules":[', listed, "]}", "")
        columns = [pairs[keep], score[keep], conclusive_score[keep], evidence]
        return pa.table(columns, names=["pair", "score", "conclusive_score", "evidence"])
