"""Runs rulesets: candidates from the index, scores from the rules, results into temporary tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.matching.arrays import Array, distinct, pack, unpack
from fincrime_graph.matching.compare import Comparer
from fincrime_graph.matching.index import Index, Tally
from fincrime_graph.matching.normalise import Normaliser
from fincrime_graph.matching.records import Attribute, Nodes, Pairing
from fincrime_graph.matching.rulesets import Ruleset
from fincrime_graph.matching.weighted import WeightedRule

JUDGED_PAIRS = 50_000

_TABLES = """
    create or replace temp table scored_pairs (
        ruleset varchar, left_key varchar, right_key varchar,
        score decimal(7, 6), conclusive_score decimal(7, 6), evidence varchar
    );
    create or replace temp table ruleset_statistics (
        ruleset varchar, source_records bigint, target_records bigint,
        candidates bigint default 0, common_value_records bigint default 0,
        oversized_blocks bigint default 0, oversized_records bigint default 0,
        unresolved_records bigint default 0, crowded_blocks bigint default 0
    );
"""


def score_rulesets(
    con: DuckDBPyConnection, rulesets: list[Ruleset], normaliser: Normaliser
) -> tuple[DuckDBPyRelation, DuckDBPyRelation]:
    """The pairs of `graph.<type>` nodes that reach review, and one row of statistics for each ruleset.

    A pair's `conclusive_score` is its score from the rules that may decide without a person, or null.
    """
    con.execute(_TABLES)
    types = {name for ruleset in rulesets for name in (ruleset.source_type, ruleset.target_type)}
    nodes = {name: Nodes(con, name, normaliser) for name in types}
    for position, ruleset in enumerate(rulesets):
        for each in nodes.values():
            each.forget_except(_attributes(rulesets[position:]))
        source, target = nodes[ruleset.source_type], nodes[ruleset.target_type]
        sources, targets = source.count(ruleset.source_filter), target.count(ruleset.target_filter)
        row = {"ruleset": ruleset.name, "source_records": sources, "target_records": targets}
        if sources and targets:
            run = _Run(ruleset, source, target)
            for chunk in run.scored():
                con.from_arrow(chunk).query("chunk", _AS_DECIMALS).insert_into("scored_pairs")
            row |= run.statistics()
        con.execute(
            f"insert into ruleset_statistics ({', '.join(row)}) values ({', '.join('?' * len(row))})",
            list(row.values()),
        )
    # Within one type, a ruleset whose sides differ can find a pair both ways round.
    pairs = con.sql("""
        from scored_pairs where rowid not in (
            select rowid from scored_pairs
            qualify 1 < row_number() over (
                partition by ruleset, left_key, right_key
                order by conclusive_score desc nulls last, score desc, rowid
            )
        )
    """)
    return pairs, con.table("ruleset_statistics")


_AS_DECIMALS = """
    select * replace (score * 0.000001 as score, conclusive_score * 0.000001 as conclusive_score) from chunk
"""


def _attributes(rulesets: list[Ruleset]) -> set[tuple[str, str]]:
    return {
        (attribute, each.normalise)
        for ruleset in rulesets
        for rule in ruleset.rules
        for each in rule.comparisons
        for attribute in (each.source_attribute, each.target_attribute)
    }


class _Run:
    """One ruleset over two sides that both have records."""

    def __init__(self, ruleset: Ruleset, source: Nodes, target: Nodes) -> None:
        self._ruleset, self._source, self._target = ruleset, source, target
        self._pairing = Pairing(ruleset, source, target)
        self._tally = Tally()
        self._common: list[Array] = []
        shared: dict[tuple[object, ...], Attribute] = {}
        self._rules = []
        for rule in ruleset.rules:
            comparers = []
            for each in rule.comparisons:
                key = (each.source_attribute, each.target_attribute, each.normalise, each.common_above)
                if key not in shared:
                    shared[key], common = self._pairing.attribute(each)
                    self._common.append(common)
                comparers.append(Comparer(each, shared[key]))
            self._rules.append(WeightedRule(ruleset, rule, comparers))

    def scored(self) -> Iterator[pa.Table]:
        found = [np.zeros(0, np.int64)]
        for rule in self._rules:
            index = Index(self._pairing, rule.deciding, self._ruleset.max_block_pairs, self._tally)
            found += (distinct(pack(*rule.sift(left, right))) for left, right in index.candidates())
            found = [distinct(np.concatenate(found))]
        for start in range(0, len(found[0]), JUDGED_PAIRS):
            yield self._judged(*unpack(found[0][start : start + JUDGED_PAIRS]))

    def statistics(self) -> dict[str, int]:
        return {
            "candidates": self._tally.candidates,
            "common_value_records": _count(self._common),
            "oversized_blocks": self._tally.oversized_blocks,
            "oversized_records": _count(self._tally.oversized),
            "unresolved_records": _count(self._tally.unresolved),
            "crowded_blocks": self._tally.crowded_blocks,
        }

    def _judged(self, left: Array, right: Array) -> pa.Table:
        verdicts = [rule.judge(left, right) for rule in self._rules]
        scores = np.array([each.score for each in verdicts])
        conclusive = np.array([each.conclusive for each in verdicts])
        if self._ruleset.combine == "max":
            score, conclusive_score = scores.max(axis=0), (scores * conclusive).max(axis=0)
        else:
            score = scores.min(
                axis=0, where=np.array([each.applies for each in verdicts]), initial=scores.max()
            )
            conclusive_score = score * conclusive.all(axis=0)
        keep = score >= self._ruleset.review_threshold
        left, right = self._pairing.rows[left], self._pairing.rows[right]
        if self._source is self._target:
            keep &= left != right
            left, right = np.minimum(left, right), np.maximum(left, right)
        left, right, score, conclusive_score = (each[keep] for each in (left, right, score, conclusive_score))
        explained = [
            rule.evidence(each).filter(keep) for rule, each in zip(self._rules, verdicts, strict=True)
        ]
        rules = pc.binary_join_element_wise(*explained, ",", null_handling="skip")
        opening = f'{{"combine":"{self._ruleset.combine}","rules":['
        return pa.table(
            {
                "ruleset": pa.repeat(self._ruleset.name, len(left)),
                "left_key": self._source.keys.take(left),
                "right_key": self._target.keys.take(right),
                "score": score.astype(np.int32),
                "conclusive_score": pa.array(conclusive_score, pa.int32(), mask=conclusive_score == 0),
                "evidence": pc.binary_join_element_wise(opening, rules, "]}", ""),
            }
        )


def _count(records: list[Array]) -> int:
    return len(distinct(np.concatenate(records)))
