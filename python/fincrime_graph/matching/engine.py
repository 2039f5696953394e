"""Runs rulesets: candidates from the index, scores from the rules, results into a Parquet file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from pyarrow import parquet

from fincrime_graph.matching.arrays import Array, batches, distinct, firsts, pack, unpack
from fincrime_graph.matching.compare import Comparer
from fincrime_graph.matching.index import Index, Tally
from fincrime_graph.matching.normalise import Normaliser
from fincrime_graph.matching.records import Attribute, Nodes, Pairing
from fincrime_graph.matching.rulesets import Comparison, Rule, Ruleset
from fincrime_graph.matching.weighted import Verdicts, WeightedRule, sift
from fincrime_graph.sql import identifier

JUDGED_PAIRS = 20_000

_PAIRS = pa.schema(
    dict.fromkeys(["ruleset", "left_key", "right_key"], pa.string())
    | dict.fromkeys(["score", "conclusive_score"], pa.int32())
    | {"evidence": pa.string()}
)
_AS_DECIMALS = """* replace (
    (score * 0.000001)::decimal(7, 6) as score,
    (nullif(conclusive_score, 0) * 0.000001)::decimal(7, 6) as conclusive_score
)"""


@dataclass(frozen=True)
class Statistics:
    """What one ruleset looked at, and what it could not."""

    ruleset: str
    source_records: int
    target_records: int
    candidates: int = 0
    common_value_records: int = 0
    long_list_records: int = 0
    oversized_blocks: int = 0
    oversized_records: int = 0
    unresolved_records: int = 0
    crowded_blocks: int = 0


@dataclass(frozen=True)
class Examination:
    """One pair's score, and what each rule says of it."""

    score: int
    verdicts: list[Verdicts]


def score_rulesets(
    con: DuckDBPyConnection, rulesets: list[Ruleset], normaliser: Normaliser, file: Path
) -> tuple[DuckDBPyRelation, list[Statistics]]:
    """The pairs of `graph.<type>` nodes that reach review, kept in `file`, and each ruleset's statistics.

    A pair's `conclusive_score` is its score from the rules that may decide without a person, or null.
    """
    nodes = _nodes(con, rulesets, normaliser)
    statistics = []
    with parquet.ParquetWriter(file, _PAIRS) as writer:
        for position, ruleset in enumerate(rulesets):
            wanted = _attributes(rulesets[position:])
            nodes = {node_type: nodes[node_type] for node_type in wanted}
            for node_type, used in wanted.items():
                nodes[node_type].forget_except(used)
            source, target = nodes[ruleset.source_type], nodes[ruleset.target_type]
            statistics.append(_idle(con, ruleset) or _score(ruleset, source, target, writer))
    return con.read_parquet(str(file)).select(_AS_DECIMALS), statistics


def examine(
    con: DuckDBPyConnection, ruleset: Ruleset, normaliser: Normaliser, source_key: str, target_key: str
) -> Examination | None:
    """Scores one pair, whether or not the index would offer it. None if a filter leaves it out."""
    nodes = _nodes(con, [ruleset], normaliser)
    return _Run(ruleset, nodes[ruleset.source_type], nodes[ruleset.target_type]).examine(
        source_key, target_key
    )


def _nodes(con: DuckDBPyConnection, rulesets: list[Ruleset], normaliser: Normaliser) -> dict[str, Nodes]:
    return {
        node_type: Nodes(con, node_type, {attribute for attribute, _ in used}, normaliser)
        for node_type, used in _attributes(rulesets).items()
    }


def _attributes(rulesets: list[Ruleset]) -> dict[str, set[tuple[str, str]]]:
    """By node type, the attributes that these rulesets compare, each with how it is normalised."""
    used: dict[str, set[tuple[str, str]]] = {}
    for ruleset in rulesets:
        for each in (each for rule in ruleset.rules for each in rule.comparisons):
            used.setdefault(ruleset.source_type, set()).add((each.source_attribute, each.normalise))
            used.setdefault(ruleset.target_type, set()).add((each.target_attribute, each.normalise))
    return used


def _idle(con: DuckDBPyConnection, ruleset: Ruleset) -> Statistics | None:
    """The statistics of an unfiltered ruleset with an empty side, for which no property has to be read."""
    if ruleset.source_filter or ruleset.target_filter:
        return None
    sources, targets = (
        con.sql(f"select count(*) from graph.{identifier(node_type)}").fetchall()[0][0]
        for node_type in (ruleset.source_type, ruleset.target_type)
    )
    return None if sources and targets else Statistics(ruleset.name, sources, targets)


def _score(ruleset: Ruleset, source: Nodes, target: Nodes, writer: parquet.ParquetWriter) -> Statistics:
    sources, long_sources = source.count(ruleset.source_filter)
    targets, long_targets = target.count(ruleset.target_filter)
    if not (sources and targets):
        return Statistics(ruleset.name, sources, targets)
    run = _Run(ruleset, source, target)
    for chunk in run.scored():
        writer.write_table(chunk)
    return Statistics(
        ruleset.name,
        sources,
        targets,
        candidates=run.tally.candidates,
        common_value_records=_count(run.common),
        long_list_records=long_sources + (0 if ruleset.symmetric else long_targets),
        oversized_blocks=run.tally.oversized_blocks,
        oversized_records=_count(run.tally.oversized),
        unresolved_records=_count(run.tally.unresolved),
        crowded_blocks=run.tally.crowded_blocks,
    )


class _Run:
    """One ruleset over two sides that both have records."""

    def __init__(self, ruleset: Ruleset, source: Nodes, target: Nodes) -> None:
        self._ruleset, self._source, self._target = ruleset, source, target
        self._pairing = Pairing(ruleset, source, target)
        self._attributes: dict[tuple[object, ...], Attribute] = {}
        self.tally = Tally()
        self.common: list[Array] = []

    def scored(self) -> Iterator[pa.Table]:
        left, right = unpack(distinct(np.concatenate([self._search(rule) for rule in self._ruleset.rules])))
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
        rows, first_target = self._pairing.rows, self._pairing.first_target
        start = 0 if self._pairing.symmetric else first_target
        left = np.flatnonzero(rows[:first_target] == pc.index(self._source.keys, source_key).as_py())
        right = np.flatnonzero(rows[start:] == pc.index(self._target.keys, target_key).as_py()) + start
        if not (len(left) and len(right)):
            return None
        verdicts = [rule.judge(left, right) for rule in self._rules(left, right)]
        return Examination(int(self._combined(verdicts)[0][0]), verdicts)

    def _rules(self, left: Array, right: Array) -> list[WeightedRule]:
        comparer = partial(self._comparer, among=distinct(np.concatenate([left, right])))
        return [
            WeightedRule(self._ruleset, rule, list(map(comparer, rule.comparisons)))
            for rule in self._ruleset.rules
        ]

    def _search(self, rule: Rule) -> Array:
        comparers = [self._comparer(each) for each in rule.comparisons if each.deciding]
        least = max(rule.threshold, self._ruleset.review_threshold)
        found = [np.zeros(0, np.int64)]
        for left, right in Index(
            self._pairing, comparers, self._ruleset.max_block_pairs, self.tally
        ).candidates():
            found.append(distinct(pack(*sift(comparers, least, left, right))))
        return distinct(np.concatenate(found))

    def _comparer(self, each: Comparison, among: Array | None = None) -> Comparer:
        """What the search did not need is normalised only `among` the records that it found."""
        key = (each.source_attribute, each.target_attribute, each.normalise, each.common_above)
        if key not in self._attributes:
            self._attributes[key], common = self._pairing.attribute(
                each, None if each.common_above else among
            )
            self.common.append(common)
        return Comparer(each, self._attributes[key])

    def _unordered(self, left: Array, right: Array) -> Array:
        """Each pair as its two rows; within one type, the lower key first."""
        left, right = self._pairing.rows[left], self._pairing.rows[right]
        if self._source is self._target:
            return pack(np.minimum(left, right), np.maximum(left, right))
        return pack(left, right)

    def _combined(self, verdicts: list[Verdicts]) -> tuple[Array, Array]:
        """Each pair's score, and its score from the rules that may decide without a person."""
        scores = np.array([each.score for each in verdicts])
        conclusive = np.array([each.conclusive for each in verdicts])
        if self._ruleset.combine == "max":
            return scores.max(axis=0), (scores * conclusive).max(axis=0)
        applies = np.array([each.applies for each in verdicts])
        score = scores.min(axis=0, where=applies, initial=scores.max())
        return score, score * conclusive.all(axis=0)

    def _judged(self, rules: list[WeightedRule], left: Array, right: Array, pairs: Array) -> pa.Table:
        verdicts = [rule.judge(left, right) for rule in rules]
        score, conclusive_score = self._combined(verdicts)
        best_first = np.lexsort((-score, -conclusive_score, pairs))
        keep = best_first[firsts(pairs[best_first])]
        keep = keep[score[keep] >= self._ruleset.review_threshold]
        if self._source is self._target:
            keep = keep[np.not_equal(*unpack(pairs[keep]))]
        left_rows, right_rows = unpack(pairs[keep])
        explained = [rule.evidence(each).take(keep) for rule, each in zip(rules, verdicts, strict=True)]
        listed = pc.binary_join_element_wise(*explained, ",", null_handling="skip")
        columns = [
            pa.repeat(self._ruleset.name, len(keep)),
            self._source.keys.take(left_rows),
            self._target.keys.take(right_rows),
            score[keep],
            conclusive_score[keep],
            pc.binary_join_element_wise(f'{{"combine":"{self._ruleset.combine}","rules":[', listed, "]}", ""),
        ]
        return pa.table(columns, schema=_PAIRS)


def _count(records: list[Array]) -> int:
    return len(distinct(np.concatenate(records)))
