"""Keeps each cohort's census in `matching.census`. Like a model, it is taken as given by later dates."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.learned.census import TOLERANCE, TOTAL, Census, Counts, amend
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.resolution.cohorts import Cohort
from fincrime_graph.resolve.resolution.versions import FROZEN_FROM
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.storage.warehouse.draft import Draft

TABLE = "matching.census"
_KEY = dict.fromkeys(["pipeline", "kind", "measure"], pa.string()) | {"term": pa.int32()}
_SCHEMA = pa.schema(_KEY | {"holders": pa.int64()})


def read_census(con: DuckDBPyConnection, rows: str, pipeline: str, kind: str) -> Census:
    query = f"select measure, list(term), list(holders) from ({rows}) where pipeline = ? and kind = ? group by all"
    return {
        measure.as_py(): Counts(terms.values.to_numpy(), holders.values.to_numpy())
        for measure, terms, holders in zip(
            *con.execute(query, [pipeline, kind]).to_arrow_table().columns, strict=True
        )
    }


class Censuses:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._earlier = draft, draft.previous(TABLE)
        self._taken: dict[tuple[str, str], Census] = {}
        self._amendments = [_SCHEMA.empty_table()]

    def __getitem__(self, cohort: Cohort) -> Census:
        return self._taken[cohort.pipeline, cohort.kind]

    def take(self, cohort: Cohort) -> Array:
        """Returns a mark on the records that hold a value whose count was amended."""
        name = (cohort.pipeline, cohort.kind)
        earlier = read_census(self._draft.con, self._earlier, *name) if self._earlier else {}
        tolerance = TOLERANCE if cohort.terms.count >= FROZEN_FROM else 0
        census, amended, touched = amend(earlier, cohort.terms, tolerance)
        self._taken[name] = census
        for measure, terms in amended.items():
            labels = [pa.repeat(label, len(terms)) for label in (*name, measure)]
            self._amendments.append(
                pa.table(
                    [*labels, terms.astype(np.int32), census[measure].of(terms)], names=_SCHEMA.names
                ).cast(_SCHEMA)
            )
        return touched

    def store(self) -> None:
        self._draft.con.register("amendments", pa.concat_tables(self._amendments))
        cohorts = [
            f"(pipeline = {literal(pipeline)} and kind = {literal(kind)})" for pipeline, kind in self._taken
        ]
        key = identifiers(_KEY)
        scope = f"({key}) in (select ({key}) from amendments) or not ({' or '.join(cohorts) or 'false'})"
        rows = f"from amendments where holders > 1 or term = {TOTAL}"
        self._draft.write_history(TABLE, rows, list(_KEY), scope=scope)
