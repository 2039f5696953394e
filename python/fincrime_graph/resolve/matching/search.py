"""One ruleset over two sides: candidates from the index, and scores from the rules."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import Array, batches, distinct, firsts, pack, unpack
from fincrime_graph.resolve.matching.blocks import Entries, Groups
from fincrime_graph.resolve.matching.buckets import Runner, arrays_of
from fincrime_graph.resolve.matching.compare import Comparer
from fincrime_graph.resolve.matching.index import Crowding, Index, Tally
from fincrime_graph.resolve.matching.judging import Judging
from fincrime_graph.resolve.matching.kernels import block_buckets, judge_kernel, pair_bucket, sift_kernel
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.rulesets import Rule, Ruleset
from fincrime_graph.resolve.matching.weighted import Verdicts, sifted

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
    """With `keep`, it notes the `entries` that an index stores. With a `runner`, that pairs and scores."""

    def __init__(
        self,
        ruleset: Ruleset,
        pairing: Pairing,
        given: Crowding | None = None,
        runner: Runner | None = None,
        *,
        keep: bool = False,
    ) -> None:
        self.ruleset, self.pairing, self._given, self._runner = ruleset, pairing, given, runner
        self.tally = Tally([] if keep else None)

    def find(self, changed: Array | None = None) -> tuple[Array, Array]:
        """The pairs that some rule would send to review: all, or those with a record marked as `changed`."""
        if self._runner:
            buckets = (
                bucket
                for number, (rule, _, blocks) in enumerate(self._blocks())
                for bucket in block_buckets(self.pairing, number, rule, blocks, changed)
            )
            results = self._runner(partial(sift_kernel, self.ruleset), buckets)
            found = [pack(*arrays_of(pairs)) for (pairs,) in results]
        else:
            found = [pack(*sifted(self.ruleset, *each, changed)) for each in self._blocks()]
        return unpack(distinct(np.concatenate([np.zeros(0, np.int64), *found])))

    def survey(self) -> None:
        """Take the tally that `find` would, and pair nobody."""
        for _, _, blocks in self._blocks():
            deque(blocks, maxlen=0)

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
            attributes = [(each, self.pairing.attribute(each)) for each in rule.deciding]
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
        judging = self._judging(left, right)
        # Within one type a pair can be found both ways round. The two must meet in one chunk.
        pairs = self._unordered(left, right)
        order = np.argsort(pairs, kind="stable")
        edges = np.append(np.flatnonzero(firsts(pairs[order])), len(order))
        rows = (order[edges[b.start] : edges[b.stop]] for b in batches(np.diff(edges), JUDGED_PAIRS))
        parts = ((left[each], right[each], pairs[each]) for each in rows)
        if self._runner:
            buckets = (pair_bucket(self.ruleset, self.pairing, *each) for each in parts)
            yield from (
                self._keyed(*each) for each in self._runner(partial(judge_kernel, self.ruleset), buckets)
            )
        else:
            yield from (self._keyed(judging.judged(*each)) for each in parts)

    def examine(self, source_key: str, target_key: str) -> Examination | None:
        left, right = (
            np.flatnonzero(side.rows == pc.index(side.nodes.keys, key).as_py()) + side.first
            for side, key in ((self.pairing.sides[0], source_key), (self.pairing.sides[-1], target_key))
        )
        if not (len(left) and len(right)):
            return None
        judging = self._judging(left, right)
        verdicts = judging.verdicts(left, right)
        return Examination(int(judging.combined(verdicts)[0][0]), verdicts)

    def _blocks(self) -> Iterator[tuple[Rule, list[Comparer], Iterator[Groups]]]:
        everyone = np.ones(len(self.pairing.rows), bool)
        for number, rule in enumerate(self.ruleset.rules):
            comparers = [Comparer(each, self.pairing.attribute(each)) for each in rule.deciding]
            index = Index(self.pairing, comparers, self.ruleset.max_block_pairs, self._given, self.tally)
            yield rule, comparers, index.candidates(number, everyone)

    def _judging(self, left: Array, right: Array) -> Judging:
        # What the search did not need is normalised only among the records that it found.
        found = distinct(np.concatenate([left, right]))
        return Judging(self.ruleset, lambda each: self.pairing.attribute(each, found))

    def _unordered(self, left: Array, right: Array) -> Array:
        """Each pair as its two rows; within one type, the lower key first."""
        left, right = self.pairing.rows[left], self.pairing.rows[right]
        if self.ruleset.source_type == self.ruleset.target_type:
            return pack(np.minimum(left, right), np.maximum(left, right))
        return pack(left, right)

    def _keyed(self, judged: pa.Table) -> pa.Table:
        left_rows, right_rows = unpack(judged["pair"].to_numpy())
        columns = [
            pa.repeat(self.ruleset.name, len(judged)),
            self.pairing.sides[0].nodes.keys.take(left_rows),
            self.pairing.sides[-1].nodes.keys.take(right_rows),
            *judged.drop_columns("pair").columns,
        ]
        return pa.table(columns, schema=PAIRS)
