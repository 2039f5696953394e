"""Turns one population's candidates into entities, and its links into rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.candidates import Candidates
from fincrime_graph.resolve.learned.model import Model, probability, to_odds
from fincrime_graph.resolve.learned.reading import Population
from fincrime_graph.resolve.learned.training import vetoing
from fincrime_graph.resolve.matching.arrays import Array, distinct, pack, unpack
from fincrime_graph.resolve.matching.rulesets import ONE, Learned
from fincrime_graph.resolve.resolution.clusters import GIVEN_ODDS, Clusters, Judge, Links, between, cluster
from fincrime_graph.resolve.resolution.evidence import evidence, held_by, holds, outcomes_of
from fincrime_graph.resolve.resolution.kernels import Spread
from fincrime_graph.resolve.resolution.ties import GIVEN, Ties

# Keeps each piece of evidence text far below the 2 GB of one Arrow array.
WRITTEN_LINKS = 100_000

_KEYS = {"left_key": pa.string(), "right_key": pa.string()}
MATCHES = pa.schema(
    _KEYS | {"score": pa.float64()} | dict.fromkeys(["ruleset", "route", "evidence"], pa.string())
)
MERGES = pa.schema(
    _KEYS | {"score": pa.float64(), "pooled": pa.bool_(), "given": pa.bool_(), "decision_id": pa.int64()}
)
HELD = pa.schema(_KEYS | {"held_by": pa.string()})


@dataclass(frozen=True)
class Scorer:
    rule: Learned
    model: Model
    version: int
    candidates: Candidates
    spread: Spread | None


@dataclass(frozen=True)
class Linked:
    population: Population
    judge: Judge
    least_odds: float
    clusters: Clusters

    @classmethod
    def by_rule(cls, population: Population, scorer: Scorer, ties: Ties, barred: Array) -> "Linked":
        candidates = scorer.candidates
        pairs = pack(candidates.left, candidates.right)
        if not population.eligible.all():
            pairs = pairs[population.eligible[candidates.left] & population.eligible[candidates.right]]
        return cls._of(population, scorer.model, auto_odds(scorer.rule), pairs, ties, barred, scorer.spread)

    @classmethod
    def as_given(cls, population: Population, ties: Ties, barred: Array) -> "Linked":
        """With no learned rule to merge by, the model only vetoes."""
        model = vetoing(population.parties)
        return cls._of(population, model, GIVEN_ODDS, np.zeros(0, np.int64), ties, barred)

    @classmethod
    def _of(
        cls,
        population: Population,
        model: Model,
        least_odds: float,
        pairs: Array,
        ties: Ties,
        barred: Array,
        spread: Spread | None = None,
    ) -> "Linked":
        if len(given := ties.of_kind(GIVEN).pairs):
            pairs = distinct(np.append(pairs, given))
        judge = Judge(population.parties, model, population.ids, ties, barred)
        (left, right), is_given = unpack(pairs), np.isin(pairs, given)
        if spread and len(pairs):
            links = judge.decided(spread.score(population, model, left, right, is_given))
        else:
            links = judge.records(left, right, is_given)
        return cls(population, judge, least_odds, cluster(judge, links, least_odds))

    def matches(self, rule: Learned, version: int, groups: Array, rejected: Array) -> pa.Table:
        """Automatic matches inside entities, and one for review between each two that may be one.

        `groups` has each record's final entity, and `rejected` the pairs of those that a person has told apart.
        """
        entities, pairs, merges = self.clusters.entities, self.clusters.pairs, self.clusters.merges
        inside = pairs.take(np.flatnonzero(entities[pairs.left] == entities[pairs.right]))
        # Where a pair of records and the pooled link that it stands for both reach the threshold, the first is kept.
        auto = Links.concatenate(
            [self._reaching(links, self.least_odds) for links in (inside, merges.take(merges.pooled))]
        )
        auto = auto.take(np.unique(pack(auto.left, auto.right), return_index=True)[1])
        review = self._reaching(self.clusters.remaining, _odds(rule.review_threshold))
        decided = np.isin(between(groups, review.left, review.right), rejected)
        review = review.take(~decided & (groups[review.left] != groups[review.right]))
        tables = [
            self._matches(links.take(rows), rule.name, route, version)
            for route, links in (("auto", auto), ("review", review))
            for rows in np.array_split(np.arange(len(links.left)), len(links.left) // WRITTEN_LINKS + 1)
        ]
        return pa.concat_tables(tables)

    def merges(self) -> pa.Table:
        merges = self.clusters.merges
        score = pa.array(probability(merges.odds), mask=merges.given)
        columns = [score, merges.pooled, merges.given, pa.nulls(len(score), pa.int64())]
        return pa.table([*ordered(self.population.keys, merges.left, merges.right), *columns], schema=MERGES)

    def held(self, given: Ties) -> pa.Table:
        """Why these given pairs ended in two entities."""
        if not len(given.left):
            return HELD.empty_table()
        links = self.judge.entities(
            self.clusters.entities, given.left, given.right, np.ones(len(given.left), bool)
        )
        reasons = held_by(holds(self.judge.model, links, self.least_odds), len(given.left))
        return pa.table([*ordered(self.population.keys, given.left, given.right), reasons], schema=HELD)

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
        return pa.table([*ordered(self.population.keys, links.left, links.right), *columns], schema=MATCHES)


def ordered(keys: pa.Array, left: Array, right: Array) -> list[pa.Array]:
    """The keys of each pair of records, the lower one first."""
    one, other = keys.take(left), keys.take(right)
    return [pc.min_element_wise(one, other), pc.max_element_wise(one, other)]


def auto_odds(rule: Learned) -> float:
    return np.inf if rule.review_only else min(_odds(rule.auto_threshold), GIVEN_ODDS)


def _odds(threshold: int) -> float:
    """The least odds whose score, rounded to millionths, reaches a threshold."""
    return to_odds((threshold - 0.5) / ONE)
