"""One ruleset over two sides: candidates from the index, and scores from the rules."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import Array, batches, distinct, firsts, pack, unpack
from fincrime_graph.resolve.matching.blocks import Entries
from fincrime_graph.resolve.matching.compare import Comparer
from fincrime_graph.resolve.matching.index import Crowding, Index, Tally
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.rulesets import Ruleset
from fincrime_graph.resolve.matching.weighted import Verdicts, WeightedRule, sift

JUDGED_PAIRS = 20_000

PAIRS = pa.schema(
    dict.fromkeys(["ruleset", "left_key", "right_key"], pa.string())
    | dict.fromkeys(["score", "conclusive_score"], pa.int32())
    | {"evidence": pa.string()}
)


@dataclass(frozen=True)
class Examination:
    """One pair's score, and what each rule says of it."""

    score: int
    verdicts: list[Verdicts]


class Search:
    """With `keep`, it notes the `entries` that an index stores."""

    def __init__(
        self, ruleset: Ruleset, pairing: Pairing, given: Crowding | None = None, *, keep: bool = False
    ) -> None:
        self.ruleset, self.pairing, self._given = ruleset, pairing, given
        self.tally = Tally([] if keep else None)

    def find(self, changed: Array | None = None) -> tuple[Array, Array]:
        """The pairs that some rule would send to review: all, or those with a record marked as `changed`."""
        found, everyone = [np.zeros(0, np.int64)], np.ones(len(self.pairing.rows), bool)
        for number, rule in enumerate(self.ruleset.rules):
            comparers = [Comparer(e, self.pairing.attribute(e)) for e in rule.comparisons if e.deciding]
            index = Index(self.pairing, comparers, self.ruleset.max_block_pairs, self._given, self.tally)
            least = max(rule.threshold, self.ruleset.review_threshold)
            for left, right in index.candidates(number, everyone):
                wanted = slice(None) if changed is None else changed[left] | changed[right]
                found.append(distinct(pack(*sift(comparers, least, left[wanted], right[wanted]))))
        return unpack(distinct(np.concatenate(found)))

    def entries(self) -> Entries:
        """Those that `find` noted. They are handed over, to free their memory."""
        noted, self.tally.entries = self.tally.entries, None
        return Entries.joined(noted or [])

    def dormant(self) -> Entries:
        """The keys that the targets with a common value would have if no value were common."""
        chosen = np.zeros(len(self.pairing.rows), bool)
        chosen[self.marks()["common_value_records"]] = True
        chosen[: self.pairing.first_target] = False
        tally, crowding = Tally([]), self.crowding()
        for number, rule in enumerate(self.ruleset.rules):
            attributes = [(each, self.pairing.attribute(each)) for each in rule.comparisons if each.deciding]
            comparers = [Comparer(each, replace(found, codes=found.held)) for each, found in attributes]
            index = Index(self.pairing, comparers, self.ruleset.max_block_pairs, crowding, tally)
            deque(index.candidates(number, chosen), maxlen=0)
        return Entries.joined(tally.entries or [])

    def crowding(self) -> Crowding:
        """The blocks that were split. Those that were given stand, unless the search shows them `outgrown`."""
        similar, identical = (np.sort(np.concatenate(k)) for k in (self.tally.similar, self.tally.identical))
        return self._given or Crowding(similar, identical, self.tally.unscored)

    def outgrown(self) -> bool:
        """Whether a block has passed max_block_pairs, or one of identical values has fallen back to it."""
        large = np.sort(np.concatenate(self.tally.similar + self.tally.identical))
        return self._given is not None and not np.array_equal(large, self._given.identical)

    def marks(self) -> dict[str, Array]:
        """For each count of records in the statistics, the records that it counts."""
        nobody = np.zeros(0, np.int32)
        records = {
            "common_value_records": [self.pairing.attribute(each).blanked for each in self.ruleset.counted],
            "oversized_records": self.tally.oversized,
            "unresolved_records": self.tally.unresolved,
        }
        return {name: distinct(np.concatenate([nobody, *found])) for name, found in records.items()}

    def scored(self, left: Array, right: Array) -> Iterator[pa.Table]:
        if not len(left):
            return
        rules = self._rules(left, right)
        # Within one type a pair can be found both ways round. The two must meet in one chunk.
        pairs = self._unordered(left, right)
        order = np.argsort(pairs, kind="stable")
        edges = np.append(np.flatnonzero(firsts(pairs[order])), len(order))
        for batch in batches(np.diff(edges), JUDGED_PAIRS):
            chunk = order[edges[batch.start] : edges[batch.stop]]
            yield self._judged(rules, left[chunk], right[chunk], pairs[chunk])

    def examine(self, source_key: str, target_key: str) -> Examination | None:
        left, right = (
            np.flatnonzero(side.rows == pc.index(side.nodes.keys, key).as_py()) + side.first
            for side, key in ((self.pairing.sides[0], source_key), (self.pairing.sides[-1], target_key))
        )
        if not (len(left) and len(right)):
            return None
        verdicts = [rule.judge(left, right) for rule in self._rules(left, right)]
        return Examination(int(self._combined(verdicts)[0][0]), verdicts)

    def _rules(self, left: Array, right: Array) -> list[WeightedRule]:
        # What the search did not need is normalised only among the records that it found.
        found = distinct(np.concatenate([left, right]))
        return [
            WeightedRule(
                self.ruleset, rule, [Comparer(e, self.pairing.attribute(e, found)) for e in rule.comparisons]
            )
            for rule in self.ruleset.rules
        ]

    def _unordered(self, left: Array, right: Array) -> Array:
        """Each pair as its two rows; within one type, the lower key first."""
        left, right = self.pairing.rows[left], self.pairing.rows[right]
        if self.ruleset.source_type == self.ruleset.target_type:
            return pack(np.minimum(left, right), np.maximum(left, right))
        return pack(left, right)

    def _combined(self, verdicts: list[Verdicts]) -> tuple[Array, Array]:
        """Each pair's score, and its score from the rules that may decide without a person."""
        scores = np.array([each.score for each in verdicts])
        conclusive = np.array([each.conclusive for each in verdicts])
        if self.ruleset.combine == "max":
            return scores.max(axis=0), (scores * conclusive).max(axis=0)
        applies = np.array([each.applies for each in verdicts])
        score = scores.min(axis=0, where=applies, initial=scores.max())
        return score, score * conclusive.all(axis=0)

    def _judged(self, rules: list[WeightedRule], left: Array, right: Array, pairs: Array) -> pa.Table:
        verdicts = [rule.judge(left, right) for rule in rules]
        score, conclusive_score = self._combined(verdicts)
        best_first = np.lexsort((-score, -conclusive_score, pairs))
        keep = best_first[firsts(pairs[best_first])]
        keep = keep[score[keep] >= self.ruleset.review_threshold]
        if self.ruleset.source_type == self.ruleset.target_type:
            keep = keep[np.not_equal(*unpack(pairs[keep]))]
        left_rows, right_rows = unpack(pairs[keep])
        explained = [rule.evidence(each).take(keep) for rule, each in zip(rules, verdicts, strict=True)]
        listed = pc.binary_join_element_wise(*explained, ",", null_handling="skip")
        columns = [
            pa.repeat(self.ruleset.name, len(keep)),
            self.pairing.sides[0].nodes.keys.take(left_rows),
            self.pairing.sides[-1].nodes.keys.take(right_rows),
            score[keep],
            conclusive_score[keep],
            pc.binary_join_element_wise(f'{{"combine":"{self.ruleset.combine}","rules":[', listed, "]}", ""),
        ]
        return pa.table(columns, schema=PAIRS)
