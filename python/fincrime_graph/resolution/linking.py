"""Turns one population's candidates into entities, and its links into rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.learned.candidates import Candidates, recall
from fincrime_graph.learned.model import Model, probability, to_odds
from fincrime_graph.learned.reading import Population
from fincrime_graph.learned.training import untrained
from fincrime_graph.matching.arrays import Array, distinct, firsts, pack, ranks, unpack
from fincrime_graph.matching.rulesets import ONE, Learned
from fincrime_graph.resolution.clusters import GIVEN, Clusters, Judge, Links, cluster
from fincrime_graph.resolution.evidence import evidence, held_by, holds, outcomes_of

RECALL_PAIRS = 5_000
# Keeps each piece of evidence text far below the 2 GB of one Arrow array.
WRITTEN_LINKS = 100_000

_KEYS = {"left_key": pa.string(), "right_key": pa.string()}
MATCHES = pa.schema(
    _KEYS | {"score": pa.float64()} | dict.fromkeys(["ruleset", "route", "evidence"], pa.string())
)
MERGES = pa.schema(
    _KEYS | {"step": pa.int64(), "score": pa.float64(), "pooled": pa.bool_(), "given": pa.bool_()}
)
HELD = pa.schema(_KEYS | {"held_by": pa.string()})
MERGED = pa.schema({"record_key": pa.string(), "first_key": pa.string()})
NO_PAIRS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Linked:
    population: Population
    judge: Judge
    least_odds: float
    # The pairs that weighted rulesets gave, packed.
    given: Array
    clusters: Clusters

    @classmethod
    def by_rule(
        cls, population: Population, model: Model, rule: Learned, candidates: Candidates, given: Array
    ) -> "Linked":
        left, right = candidates.left, candidates.right
        if not population.eligible.all():
            eligible = population.eligible[left] & population.eligible[right]
            left, right = left[eligible], right[eligible]
        return cls._of(population, model, auto_odds(rule), left, right, given)

    @classmethod
    def as_given(cls, population: Population, given: Array) -> "Linked":
        """With no learned rule to merge by, the model only vetoes."""
        return cls._of(population, untrained(population.parties, []), GIVEN, *unpack(NO_PAIRS), given)

    @classmethod
    def _of(
        cls, population: Population, model: Model, least_odds: float, left: Array, right: Array, given: Array
    ) -> "Linked":
        is_given = np.zeros(len(left), bool)
        if len(given):
            pairs = distinct(np.append(pack(left, right), given))
            (left, right), is_given = unpack(pairs), np.isin(pairs, given)
        judge = Judge(population.parties, model)
        clusters = cluster(judge, judge.records(left, right, is_given), least_odds)
        return cls(population, judge, least_odds, given, clusters)

    def matches(self, rule: Learned, version: int) -> pa.Table:
        """Automatic matches inside entities, and one for review between each two that may be one."""
        entities, pairs, merges = self.clusters.entities, self.clusters.pairs, self.clusters.merges
        inside = pairs.take(np.flatnonzero(entities[pairs.left] == entities[pairs.right]))
        # Where a pair of records and the pooled link that it stands for both reach the threshold, the first is kept.
        auto = Links.concatenate(
            [self._reaching(links, self.least_odds) for links in (inside, merges.take(merges.pooled))]
        )
        auto = auto.take(np.unique(pack(auto.left, auto.right), return_index=True)[1])
        review = self._reaching(self.clusters.remaining, _odds(rule.review_threshold))
        tables = [
            self._matches(links.take(rows), rule.name, route, version)
            for route, links in (("auto", auto), ("review", review))
            for rows in np.array_split(np.arange(len(links.left)), len(links.left) // WRITTEN_LINKS + 1)
        ]
        return pa.concat_tables(tables)

    def merged(self) -> pa.Table:
        """The records that share an entity, each with one key for that entity."""
        records, keys = self.merged_records(), self.population.keys
        return pa.table([keys.take(records), keys.take(self.clusters.entities[records])], schema=MERGED)

    def merged_records(self) -> Array:
        entities = self.clusters.entities
        return np.flatnonzero(np.bincount(entities)[entities] > 1)

    def merges(self) -> pa.Table:
        """The links that made each entity, numbered in the order in which they did."""
        merges = self.clusters.merges
        entities = self.clusters.entities[merges.left]
        order = np.argsort(entities, kind="stable")
        merges = merges.take(order)
        score = pa.array(probability(merges.odds), mask=merges.given)
        columns = [ranks(entities[order]) + 1, score, merges.pooled, merges.given]
        return pa.table([*self._keys(merges.left, merges.right), *columns], schema=MERGES)

    def held(self) -> pa.Table:
        """The given pairs that ended in two entities, and why."""
        left, right = unpack(self.given)
        apart = self.clusters.entities[left] != self.clusters.entities[right]
        if not apart.any():
            return HELD.empty_table()
        left, right = left[apart], right[apart]
        links = self.judge.entities(self.clusters.entities, left, right, np.ones(len(left), bool))
        reasons = held_by(holds(self.judge.model, links, self.least_odds), len(left))
        return pa.table([*self._keys(left, right), reasons], schema=HELD)

    def candidate_recall(self) -> float | None:
        """Of a sample of pairs inside entities, the share that has a key in common."""
        records = self.merged_records()
        entities, records = unpack(np.sort(pack(self.clusters.entities[records], records)))
        later = np.flatnonzero(~firsts(entities))
        if not len(later):
            return None
        later = later[:: -(-len(later) // RECALL_PAIRS)]
        sample = np.append(records[later - 1], records[later])
        units = np.arange(len(sample), dtype=np.int32)
        parties = self.population.parties.pooled(units, sample, len(sample))
        return recall(parties, self.judge.model.keys, units[: len(later)], units[len(later) :])

    def _reaching(self, links: Links, least_odds: float) -> Links:
        """A given link counts as the learned rule's only on its own odds, and within the rule's filter."""
        odds, given = links.odds.copy(), links.take(np.flatnonzero(links.given))
        eligible = self.population.eligible[given.left] & self.population.eligible[given.right]
        odds[links.given] = np.where(eligible, self._own_odds(given), -np.inf)
        return links.take(np.flatnonzero(odds >= least_odds))

    def _own_odds(self, links: Links) -> Array:
        return self.judge.model.score(outcomes_of(self.judge.model, links)).odds

    def _matches(self, links: Links, ruleset: str, route: str, version: int) -> pa.Table:
        model = self.judge.model
        reasons = holds(model, links, self.least_odds) if route == "review" else {}
        columns = [
            probability(self._own_odds(links) if links.given.any() else links.odds),
            pa.repeat(ruleset, len(links.left)),
            pa.repeat(route, len(links.left)),
            evidence(model, version, links, reasons),
        ]
        return pa.table([*self._keys(links.left, links.right), *columns], schema=MATCHES)

    def _keys(self, left: Array, right: Array) -> list[pa.Array]:
        """The lower key first."""
        one, other = self.population.keys.take(left), self.population.keys.take(right)
        return [pc.min_element_wise(one, other), pc.max_element_wise(one, other)]


def auto_odds(rule: Learned) -> float:
    return np.inf if rule.review_only else min(_odds(rule.auto_threshold), GIVEN)


def positions(population: Population, pairs: pa.Table) -> tuple[Array, Array, Array]:
    """The rows of `pairs` whose left_key and right_key are both in the population, and those two records."""
    if not len(pairs):
        return NO_PAIRS, *unpack(NO_PAIRS)
    left, right = (pc.index_in(pairs[side], population.keys).fill_null(-1).to_numpy() for side in _KEYS)
    rows = np.flatnonzero((left >= 0) & (right >= 0))
    return rows, np.minimum(left, right)[rows], np.maximum(left, right)[rows]


def _odds(threshold: int) -> float:
    """The least odds whose score, rounded to millionths, reaches a threshold."""
    return to_odds((threshold - 0.5) / ONE)
