"""Groups the affected records of all cohorts, under the ties between them, and gives the rows to store."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.reading import Population
from fincrime_graph.resolve.matching.arrays import Array, components, ranks
from fincrime_graph.resolve.resolution import linking
from fincrime_graph.resolve.resolution.clusters import Links, between
from fincrime_graph.resolve.resolution.evidence import DIFFERENT_KINDS, DIFFERENT_PIPELINES
from fincrime_graph.resolve.resolution.linking import Linked, Scorer
from fincrime_graph.resolve.resolution.ties import APPROVED, GIVEN, REJECTED, Ties


@dataclass(frozen=True)
class Part:
    """The affected records of one cohort, and where they lie among all that are affected."""

    population: Population
    span: slice
    scorer: Scorer | None


class Grouping:
    def __init__(self, parts: list[Part], ties: Ties) -> None:
        self._parts, self._ties = parts, ties
        self.keys = pa.concat_arrays([pa.array([], pa.string()), *(part.population.keys for part in parts)])
        self._part_of = np.repeat(
            np.arange(len(parts)), np.array([len(part.population.ids) for part in parts], int)
        )
        self._link(barred=np.zeros(len(self.keys), bool))
        # A cohort cannot see what an approval joins it to in another. Where that would bring a rejected pair
        # together, the approved records keep to themselves.
        rejected, approved = ties.of_kind(REJECTED), ties.of_kind(APPROVED)
        if (joined := self._groups[rejected.left] == self._groups[rejected.right]).any():
            barred = np.zeros(len(self.keys), bool)
            barred[np.append(approved.left, approved.right)] = True
            self._link(barred & np.isin(self._groups, self._groups[rejected.left[joined]]))

    def _link(self, barred: Array) -> None:
        self._scored: list[tuple[Part, Linked]] = []
        self._merged: list[tuple[Part, Linked]] = []
        for number, part in enumerate(self._parts):
            ties, merged = self._ties.among(self._part_of == number), None
            if scorer := part.scorer:
                merges = scorer.rule.merges and not scorer.rule.review_only
                own = ties if merges else ties.take(ties.kinds != GIVEN)
                linked = Linked.by_rule(part.population, scorer, own, barred[part.span])
                self._scored.append((part, linked))
                merged = linked if merges else None
            if merged is None and len(ties.of_kind(GIVEN).left):
                merged = Linked.as_given(part.population, ties, barred[part.span])
            if merged:
                self._merged.append((part, merged))
        links = [(part, linked.clusters.merges) for part, linked in self._merged]
        self._groups = self._connected(self._ties.of_kind(APPROVED), links)

    def _connected(self, ties: Ties, links: list[tuple[Part, Links]]) -> Array:
        left = np.concatenate([ties.left, *(each.left + part.span.start for part, each in links)])
        right = np.concatenate([ties.right, *(each.right + part.span.start for part, each in links)])
        return components(len(self.keys), left, right)

    def components(self) -> Array:
        return self._connected(self._ties, [(part, linked.clusters.pairs) for part, linked in self._scored])

    def learned_entities(self) -> Array:
        """For each record, the first of those that its cohort's learned rule puts it with."""
        entities = np.arange(len(self.keys))
        for part, linked in self._scored:
            entities[part.span] = linked.clusters.entities + part.span.start
        return entities

    def matches(self) -> pa.Table:
        ties = self._ties.of_kind(REJECTED)
        rejected = between(self._groups, ties.left, ties.right)
        tables = [
            linked.matches(part.scorer.rule, part.scorer.version, self._groups[part.span], rejected)
            for part, linked in self._scored
            if part.scorer
        ]
        return pa.concat_tables([linking.MATCHES.empty_table(), *tables])

    def groups(self) -> pa.Table:
        """The records that share an entity, each with one number for that entity."""
        records = np.flatnonzero(np.bincount(self._groups)[self._groups] > 1)
        return pa.table({"record_key": self.keys.take(records), "number": self._groups[records]})

    def merges(self) -> pa.Table:
        """The links that made each entity, numbered in the order in which they did. Decisions come first."""
        approved = self._ties.of_kind(APPROVED)
        approved = approved.take(np.argsort(approved.decisions, kind="stable"))
        no = np.zeros(len(approved.left), bool)
        manual = [
            *linking.ordered(self.keys, approved.left, approved.right),
            pa.nulls(len(no), pa.float64()),
            no,
            no,
            approved.decisions,
        ]
        merges = pa.concat_tables(
            [pa.table(manual, schema=linking.MERGES), *(each.merges() for _, each in self._merged)]
        )
        ends = [approved.left, *(each.clusters.merges.left + part.span.start for part, each in self._merged)]
        groups = self._groups[np.concatenate(ends)]
        order = np.argsort(groups, kind="stable")
        return merges.take(order).add_column(2, "step", pa.array(ranks(groups[order]) + 1))

    def held(self) -> pa.Table:
        """The given pairs that ended in two entities, and why."""
        given = self._ties.of_kind(GIVEN)
        given = given.take(self._groups[given.left] != self._groups[given.right])
        across = given.take(self._part_of[given.left] != self._part_of[given.right])
        pipelines = np.array([part.population.pipeline for part in self._parts], str)
        same_pipeline = pipelines[self._part_of[across.left]] == pipelines[self._part_of[across.right]]
        reasons = pc.if_else(same_pipeline, f'["{DIFFERENT_KINDS}"]', f'["{DIFFERENT_PIPELINES}"]')
        tables = [
            pa.table([*linking.ordered(self.keys, across.left, across.right), reasons], schema=linking.HELD)
        ]
        for part, linked in self._merged:
            tables.append(linked.held(given.among(self._part_of == self._part_of[part.span.start])))
        return pa.concat_tables(tables)
