"""Judges two customers again by the model in use, and finds the stage at which a non-match was lost."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.learned.candidates import find_candidates, recall
from fincrime_graph.learned.model import probability
from fincrime_graph.learned.reading import Population, read_populations
from fincrime_graph.matching.arrays import Array
from fincrime_graph.matching.rulesets import ONE, Learned, Row
from fincrime_graph.resolution import versions
from fincrime_graph.resolution.clusters import Judge, Links
from fincrime_graph.resolution.evidence import (
    DIFFERENT_KINDS,
    LOW_SCORE,
    NAME_ALONE,
    REVIEW_ONLY,
    TORN,
    evidence,
    holds,
)
from fincrime_graph.resolution.linking import auto_odds, positions
from fincrime_graph.resolution.sections import Section, match_line, published_match, rows_of

_HELD = {
    LOW_SCORE: "the score is below the automatic threshold.",
    NAME_ALONE: "nothing but the name speaks for one party.",
    TORN: "one of them is about as like another party, so neither is chosen.",
    REVIEW_ONLY: "the rule makes no automatic matches.",
}


def explain_learned(con: DuckDBPyConnection, rule: Learned, one: str, other: str) -> Iterator[Section]:
    keys = pa.table({"left_key": [one], "right_key": [other]})
    for population in read_populations(con, rule.filter):
        _, left, right = positions(population, keys)
        if len(left):
            match = published_match(con, rule.name, one, other)
            yield from _Pair(con, rule, population, left, right).sections(match)
            return
    yield Section(rule.name, [_lost(DIFFERENT_KINDS, "a person and an organisation are never compared.")])


class _Pair:
    def __init__(
        self, con: DuckDBPyConnection, rule: Learned, population: Population, left: Array, right: Array
    ) -> None:
        self._rule, self._population, self._left, self._right = rule, population, left, right
        latest = "from matching.models where kind = ? order by version desc limit 1"
        [self._version] = rows_of(con, latest, population.parties.kind)
        self._judge = Judge(population.parties, versions.load(self._version["model"], population.parties))
        self._entities = np.arange(population.parties.count, dtype=np.int32)
        for record in (left[0], right[0]):
            members = con.execute(
                """select record_key from resolution.entity_members
                where entity_id = (select entity_id from resolution.entity_members where record_key = ?)""",
                [population.keys[record].as_py()],
            ).to_arrow_table()
            records = pc.index_in(members["record_key"], population.keys).to_numpy()
            self._entities[records] = records.min()

    def sections(self, match: Row | None) -> Iterator[Section]:
        rule, ends = self._rule, (self._left, self._right)
        alone = self._judge.records(*ends, np.zeros(1, bool))
        if not len(alone.left):
            alone = self._judge.entities(np.arange(len(self._entities), dtype=np.int32), *ends)
        lines = [match_line(match)] if match else []
        pooled = json.loads(match["evidence"]) if match else None
        if self._entities[self._left] != self._entities[self._right]:
            link = self._judge.entities(self._entities, *ends)
            pooled = self._evidence(link)
            if not (match and match["route"] == "auto"):
                lines += self._stages(link if link.pooled[0] else alone)
        elif not match:
            lines.append("These two have no match of their own. The links above put them in one entity.")
        if not rule.merges:
            lines.append("This ruleset does not merge.")
        lines.append(
            f"{self._version['kind'].capitalize()} model {self._version['version']} of "
            f"{self._version['business_date']}; review from {rule.review_threshold / ONE:g}, "
            f"automatic from {rule.auto_threshold / ONE:g}."
        )
        yield Section(rule.name, lines)
        yield _contributions("The two records", self._evidence(alone))
        if pooled and pooled["pooled"]:
            yield _contributions("Pooled with the other records on each side", pooled)

    def _stages(self, link: Links) -> list[str]:
        population, model, entities = self._population, self._judge.model, self._entities
        if not (population.eligible[self._left] and population.eligible[self._right]):
            return [_lost("filter", f"a record does not meet {self._rule.filter}.")]
        candidates = find_candidates(population.parties, model.keys)
        sides = [(entities == entities[end]) & population.eligible for end in (self._left, self._right)]
        left, right = candidates.left, candidates.right
        between = (sides[0][left] & sides[1][right]) | (sides[1][left] & sides[0][right])
        if not between.any():
            crowded = recall(population.parties, model.keys, self._left, self._right)
            why = (
                "too many records share what they share"
                if crowded
                else "they agree in none of the model's keys"
            )
            return [
                _lost("no shared key", f"{why}, so they were not compared. Below is how they would score.")
            ]
        reasons = [name for name, held in holds(model, link, auto_odds(self._rule)).items() if held[0]]
        kept = self._judge.records(left[between], right[between], np.zeros(between.sum(), bool))
        if reasons == [TORN] and not len(kept.left):
            return [_lost(LOW_SCORE, "no pair of their records scored enough for them to be pooled.")]
        return [_lost(name, _HELD[name]) if name in _HELD else _lost("veto", f"{name}.") for name in reasons]

    def _evidence(self, link: Links) -> Row:
        found: Row = json.loads(evidence(self._judge.model, self._version["version"], link, {})[0].as_py())
        return found


def _lost(stage: str, why: str) -> str:
    return f"Not merged ({stage}): {why}"


def _contributions(title: str, found: Row) -> Section:
    same = found["prior"] + sum(bits for _, bits in found["attributes"].values())
    odds = same - np.logaddexp2.reduce([0, *found["related"].values()])
    rows = [
        ("prior", "two records picked at random", found["prior"]),
        *((name.replace("_", " "), level, bits) for name, (level, bits) in found["attributes"].items()),
        ("= one party", "the sum of the above", same),
        ("against", "unrelated", 0),
        *(("against", name, bits) for name, bits in found["related"].items()),
    ]
    return Section(
        title,
        [
            f"Score {probability(np.array(odds)):g}: the share of one party in all the odds below. A bit doubles them."
        ],
        [{"attribute": name, "level": level, "bits": f"{bits:+7.2f}"} for name, level, bits in rows],
    )
