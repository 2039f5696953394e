"""The index of all party records, and the choice of those that a date must resolve again.

Records are resolved in *cohorts*: the people, or the organisations, of one pipeline. A record's result
depends only on its *component*: the records that it is connected to by pairs which are not hopeless, and by
ties. So it is enough to resolve the components in which a record, a value's count or a candidate changed.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned import terms as stored_terms
from fincrime_graph.resolve.learned.reading import ONE_BATCH, Population, Reader
from fincrime_graph.resolve.learned.terms import PARTS, Terms
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.hashes import mix, short
from fincrime_graph.resolve.matching.stored_index import StoredIndex
from fincrime_graph.run import Run
from fincrime_graph.sql import identifiers, literal

INDEX = "parties"
ALONE = -1
# A sum of the hashes of a record's candidates and ties; and the first node of its component and of its entity.
_STATE = {"partners": 0, "component": ALONE, "entity": ALONE}
_SCHEMA = pa.schema([*(pa.field(name, pa.int64()) for name in ("node_id", *_STATE)), *stored_terms.SCHEMA])


@dataclass(frozen=True)
class Cohort:
    pipeline: str
    kind: str
    # Where its records lie among those of all cohorts. They are in order of their node ids.
    span: slice
    rows: pa.Table
    terms: Terms

    @cached_property
    def ids(self) -> Array:
        ids: Array = self.rows["node_id"].to_numpy()
        return ids


class Cohorts:
    def __init__(self, run: Run, reader: Reader, fingerprint: object) -> None:
        self._con, self._reader = run.draft.con, reader
        self.index = index = StoredIndex(run, INDEX, "customer", fingerprint)
        if index.previous and run.draft.count(f"from {index.stale}") * 2 > run.draft.count(
            "from graph.customer"
        ):
            # Then reading everyone once is quicker than reading most records twice.
            index.mark_stale("from graph.customer")
        self._stale = self._con.sql(f"select node_id from {index.stale}").to_arrow_table()["node_id"]
        self._fresh = {(each.pipeline, each.parties.kind): each for each in reader.read(index.stale_nodes)}
        self._disturbed: list[Array] = [np.zeros(0, np.int64)]
        self.all: list[Cohort] = []
        for pipeline, kind in product(reader.pipelines.sources, PARTS):
            self._add(pipeline, kind)
        self.ids, self._before, self._components, self.entities = map(self._column, ("node_id", *_STATE))
        self._partners = np.zeros(len(self.ids), np.int64)
        self._changed = _among(self.ids, self._stale)
        self._reached = np.zeros(len(self.ids), bool)

    @property
    def has_stale(self) -> bool:
        return bool(len(self._stale))

    def change(self, cohort: Cohort, records: Array | slice) -> None:
        """These records' pairs may score otherwise. Say so before their `pairs` are given."""
        self._changed[cohort.span][records] = True

    def pairs(self, left: Array, right: Array, salt: Array | int = 0) -> None:
        """Take note of candidates or ties, so that one that came or went is noticed at both its ends."""
        for ours, theirs in ((left, right), (right, left)):
            hashes = short(mix((self.ids[theirs] ^ salt).astype(np.uint64))) | 1
            self._partners += np.bincount(ours, hashes, len(self.ids)).astype(np.int64)
            self._reached[ours[self._changed[theirs]]] = True

    def affected(self) -> Array:
        """A mark on each record to resolve again."""
        touched = self._changed | self._reached | (self._partners != self._before)
        components = np.concatenate([*self._disturbed, self._components[touched]])
        return np.asarray(touched | _among(self._components, pa.array(components[components != ALONE])))

    def read(self, affected: Array) -> dict[tuple[str, str], Population]:
        """The affected records with their values, by pipeline and kind."""
        fresh, self._fresh = self._fresh, {}
        if affected.sum() == sum(each.parties.count for each in fresh.values()):
            return fresh
        self._con.register("affected", pa.table({"node_id": self.ids[affected]}))
        self.index.mark_stale("from affected")
        populations = self._reader.read("from graph.customer semi join affected using (node_id)")
        return {(each.pipeline, each.parties.kind): each for each in populations}

    def store(self, affected: Array, components: Array) -> None:
        """`components` has a number for each affected record: the first of them that it is connected to."""
        self._components[affected] = labels(self.ids[affected], components)
        state = {"partners": self._partners, "component": self._components, "entity": self.entities}
        parts = [
            f"select *, '' as pipeline, '' as kind from {self._registered('no_rows', _SCHEMA.empty_table())}"
        ]
        for number, cohort in enumerate(self.all):
            rows = cohort.rows
            for name, values in state.items():
                rows = rows.set_column(_SCHEMA.get_field_index(name), name, pa.array(values[cohort.span]))
            chosen = affected[cohort.span]
            name = self._registered(f"cohort_{number}", rows if chosen.all() else rows.filter(chosen))
            parts.append(f"select *, {literal(cohort.pipeline)}, {literal(cohort.kind)} from {name}")
        # Within one fingerprint, a row's terms follow from its version.
        self.index.load(" union all ".join(parts), stored_terms.SCHEMA.names if self.index.previous else ())

    def _registered(self, name: str, rows: pa.Table) -> str:
        self._con.register(name, rows)
        return name

    def _column(self, name: str) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *(cohort.rows[name].to_numpy() for cohort in self.all)])

    def _add(self, pipeline: str, kind: str) -> None:
        rows, terms = _SCHEMA.empty_table(), None
        if fresh := self._fresh.get((pipeline, kind)):
            terms = fresh.parties.terms()
            state = [np.full(terms.count, value) for value in _STATE.values()]
            rows = pa.table([fresh.ids, *state, *terms.to_table().columns], schema=_SCHEMA)
        if len(kept := self._kept(pipeline, kind)):
            rows, terms = pa.concat_tables([kept, rows]), None
        if terms is None:
            ids = rows["node_id"].to_numpy()
            gone = np.zeros(len(ids), bool)
            gone[: len(kept)] = _among(ids[: len(kept)], self._stale)
            self._disturbed.append(rows["component"].to_numpy()[gone])
            order = np.argsort(ids, kind="stable")
            rows = rows.combine_chunks().take(order[~gone[order]])
        if len(rows):
            start = self.all[-1].span.stop if self.all else 0
            terms = terms or Terms.from_table(kind, rows)
            self.all.append(Cohort(pipeline, kind, slice(start, start + len(rows)), rows, terms))

    def _kept(self, pipeline: str, kind: str) -> pa.Table:
        if not self.index.previous:
            return _SCHEMA.empty_table()
        query = f"select {identifiers(_SCHEMA.names)} from ({self.index.previous}) where pipeline = ? and kind = ?"
        return self._con.execute(query, [pipeline, kind]).to_arrow_table(ONE_BATCH).cast(_SCHEMA)


def labels(ids: Array, firsts: Array) -> Array:
    """The node id of each record's first companion, or ALONE."""
    return np.where(np.bincount(firsts, minlength=len(ids))[firsts] > 1, ids[firsts], ALONE)


def _among(numbers: Array, wanted: pa.Array) -> Array:
    marks: Array = pc.is_in(pa.array(numbers), wanted).to_numpy(zero_copy_only=False)
    return marks
