"""Scores the learned rule's candidates in buckets: some pairs, their records and the counts of their values."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.learned.census import TOTAL, Census, Counts, held_of
from fincrime_graph.resolve.learned.model import Model
from fincrime_graph.resolve.learned.reading import Knowledge, Population
from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, pack, unpack
from fincrime_graph.resolve.matching.buckets import Bucket, Runner, arrays_of, renumbered
from fincrime_graph.resolve.resolution.clusters import CHUNK_PAIRS, Links, score_records
from fincrime_graph.tuning import chunks

_COLUMNS = [field.name for field in fields(Links) if field.name != "outcomes"]


@dataclass(frozen=True)
class Spread:
    """What it takes to score a cohort's pairs on other machines."""

    runner: Runner
    knowledge: Knowledge
    census: Census

    def score(self, population: Population, model: Model, left: Array, right: Array, given: Array) -> Links:
        """As `score_records`. There must be a pair."""
        kernel = partial(score_kernel, self.knowledge, model, list(self.census))
        links, outcomes = zip(
            *self.runner(kernel, self._buckets(population, left, right, given)), strict=True
        )
        columns = dict(zip(_COLUMNS, arrays_of(pa.concat_tables(links)), strict=True))
        return Links(**columns, outcomes=np.column_stack(arrays_of(pa.concat_tables(outcomes))))

    def _buckets(self, population: Population, left: Array, right: Array, given: Array) -> Iterator[Bucket]:
        assert population.rows is not None
        terms, counted = population.parties.terms(), []
        for measure, counts in self.census.items():
            held = held_of(terms, measure).lists
            counted.append((Lists(held.offsets, pack(held.items, counts.of(held.items))), counts.total))
        for rows in chunks(len(left), CHUNK_PAIRS):
            records, (ours, theirs) = renumbered(left[rows], right[rows])
            yield [
                pa.table({"left": ours, "right": theirs, "given": given[rows]}),
                population.rows.take(records).append_column("record", pa.array(records)),
                *(_counts(held.expand(records)[1], total) for held, total in counted),
            ]


def score_kernel(
    knowledge: Knowledge,
    model: Model,
    measures: list[str],
    pairs: pa.Table,
    rows: pa.Table,
    *counts: pa.Table,
) -> Bucket:
    census = {measure: Counts(*arrays_of(each)) for measure, each in zip(measures, counts, strict=True)}
    parties = knowledge.parties(model.kind, rows).counted(census)
    links, records = score_records(parties, model, *arrays_of(pairs)), rows["record"].to_numpy()
    links = replace(links, left=records[links.left], right=records[links.right])
    outcomes = {str(number): column for number, column in enumerate(links.outcomes.T)}
    return pa.table({name: getattr(links, name) for name in _COLUMNS}), pa.table(outcomes)


def _counts(counted_terms: Array, total: int) -> pa.Table:
    terms, counts = unpack(distinct(counted_terms))
    several = counts > 1
    return pa.table({"term": np.append(TOTAL, terms[several]), "count": np.append(total, counts[several])})
