"""Judges two customers again by the model in use, and finds the stage at which a non-match was lost."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.learned.candidates import Candidates, find_candidates, recall
from fincrime_graph.resolve.learned.model import probability
from fincrime_graph.resolve.learned.reading import Population, Reader
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.rulesets import ONE, Learned, Row, Seeds
from fincrime_graph.resolve.resolution import censuses, versions
from fincrime_graph.resolve.resolution.censuses import read_census
from fincrime_graph.resolve.resolution.clusters import Judge, Links
from fincrime_graph.resolve.resolution.cohorts import INDEX
from fincrime_graph.resolve.resolution.evidence import (
    DIFFERENT_KINDS,
    DIFFERENT_PIPELINES,
    LOW_SCORE,
    NAME_ALONE,
    REJECTED,
    REVIEW_ONLY,
    TORN,
    evidence,
    holds,
)
from fincrime_graph.resolve.resolution.linking import auto_odds
from fincrime_graph.resolve.resolution.sections import Section, match_line, published_match
from fincrime_graph.resolve.resolution.ties import Ties
from fincrime_graph.sql import is_among

_HELD = {
    LOW_SCORE: "the score is below the automatic threshold.",
    NAME_ALONE: "nothing but the name speaks for one party.",
    TORN: "one of them is about as like another party, so neither is chosen.",
    REJECTED: "a reviewer has told their entities apart.",
    REVIEW_ONLY: "the rule makes no automatic matches.",
}


_MEMBERS = """
    select node_id, entity_id from resolution.entity_members inner join graph.customer using (record_key)
    where entity_id in (select entity_id from resolution.entity_members where record_key in ($1, $2))
"""


def explain_learned(con: DuckDBPyConnection, seeds: Seeds, one: str, other: str) -> Iterator[Section]:
    rules, members = seeds.learned(), con.execute(_MEMBERS, [one, other]).to_arrow_table()
    reader = Reader(con, seeds.pipelines, {name: rule.filter for name, rule in rules.items()})
    is_member = is_among("node_id", members["node_id"].to_pylist())
    found = [
        (population, record)
        for population in reader.read(f"from graph.customer where {is_member}")
        for record, key in enumerate(population.keys.to_pylist())
        if key in (one, other)
    ]
    (population, left), (other_population, right) = found
    if population.pipeline != other_population.pipeline:
        yield Section("Pipelines", [_lost(DIFFERENT_PIPELINES, "each resolves its own sources' records.")])
    elif (rule := rules.get(population.pipeline)) and population is not other_population:
        yield Section(rule.name, [_lost(DIFFERENT_KINDS, "a person and an organisation are never compared.")])
    elif rule:
        pair = _Pair(con, rule, population, members, np.array([left]), np.array([right]))
        yield from pair.sections(published_match(con, rule.name, one, other))


class _Pair:
    def __init__(
        self,
        con: DuckDBPyConnection,
        rule: Learned,
        population: Population,
        members: pa.Table,
        left: Array,
        right: Array,
    ) -> None:
        self._con, self._rule, self._population, self._left, self._right = con, rule, population, left, right
        cohort = (population.pipeline, population.parties.kind)
        used = [each for each in versions.read_versions(con) if (each.pipeline, each.kind) == cohort]
        if not used:
            raise Refusal("These records have not been matched yet. Run the latest date again.")
        self._version = used[-1]
        parties = population.parties.counted(read_census(con, f"from {censuses.TABLE}", *cohort))
        model, ties = versions.load(self._version.model, parties), Ties.read(con, population.ids)
        self._judge = Judge(parties, model, population.ids, ties, np.zeros(parties.count, bool))
        entities = members["entity_id"].take(pc.index_in(population.ids, members["node_id"])).to_numpy()
        _, first, entity = np.unique(entities, return_index=True, return_inverse=True)
        self._entities = first[entity].astype(np.int32)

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
                lines += self._stages(
                    link if link.pooled[0] else alone, bool(match and match["status"] == "pending")
                )
        elif not match:
            lines.append("These two have no match of their own. The links above put them in one entity.")
        if not rule.merges:
            lines.append("This ruleset does not merge.")
        lines.append(
            f"{self._version.kind.capitalize()} model {self._version.version} of "
            f"{self._version.business_date}; review from {rule.review_threshold / ONE:g}, "
            f"automatic from {rule.auto_threshold / ONE:g}."
        )
        yield Section(rule.name, lines)
        yield _contributions("The two records", self._evidence(alone))
        if pooled and pooled["pooled"]:
            yield _contributions("Pooled with the other records on each side", pooled)

    def _stages(self, link: Links, is_queued: bool) -> list[str]:
        population, model = self._population, self._judge.model
        if not (population.eligible[self._left] and population.eligible[self._right]):
            return [_lost("filter", f"a record does not meet {self._rule.filter}.")]
        reasons = [name for name, held in holds(model, link, auto_odds(self._rule)).items() if held[0]]
        if not is_queued:
            left, right = self._compared()
            if not len(left):
                crowded = recall(population.parties.terms(), model.keys, self._left, self._right)
                why = (
                    "too many records share what they share"
                    if crowded
                    else "they agree in none of the model's keys"
                )
                return [
                    _lost(
                        "no shared key", f"{why}, so they were not compared. Below is how they would score."
                    )
                ]
            if reasons == [TORN] and not len(
                self._judge.records(left, right, np.zeros(len(left), bool)).left
            ):
                return [_lost(LOW_SCORE, "no pair of their records scored enough for them to be pooled.")]
        return [_lost(name, _HELD[name]) if name in _HELD else _lost("veto", f"{name}.") for name in reasons]

    def _compared(self) -> tuple[Array, Array]:
        """The candidates between the two entities. Finding them takes long, and without a shared key there are none."""
        population, entities = self._population, self._entities
        one, other = ((entities == entities[end]) & population.eligible for end in (self._left, self._right))
        left, right = (each.ravel() for each in np.meshgrid(np.flatnonzero(one), np.flatnonzero(other)))
        if not recall(population.parties.terms(), self._judge.model.keys, left, right):
            return left[:0], right[:0]
        found = self._candidates()
        between = (one[found.left] & other[found.right]) | (other[found.left] & one[found.right])
        return found.left[between], found.right[between]

    def _candidates(self) -> Candidates:
        """Whether a block is split depends on the whole cohort, so they are found in its index."""
        population = self._population
        rows = self._con.execute(
            f"from index.{INDEX} where pipeline = ? and kind = ? order by node_id",
            [population.pipeline, population.parties.kind],
        ).to_arrow_table()
        found = find_candidates(Terms.from_table(population.parties.kind, rows), self._judge.model.keys)
        places = pc.index_in(rows["node_id"], pa.array(population.ids)).fill_null(-1).to_numpy()
        found, places = found.among(places >= 0), places[places >= 0]
        return replace(found, left=places[found.left], right=places[found.right])

    def _evidence(self, link: Links) -> Row:
        found: Row = json.loads(evidence(self._judge.model, self._version.version, link, {})[0].as_py())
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
