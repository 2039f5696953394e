"""What holds between party records whatever the learned rule says: decisions, and weighted matches that merge."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.matching.arrays import Array, components, firsts, pack

GIVEN, APPROVED, REJECTED = 1, 2, 3

_TIES = f"""
    with ties as (
        select distinct left_key, right_key, {GIVEN} as kind, 0 as decision_id
        from matching.int_pairs_scored
        inner join config.rulesets using (ruleset)
        where merges and conclusive_score >= auto_threshold
        union all
        select left_key, right_key, if(is_match, {APPROVED}, {REJECTED}), decision_id
        from review.verdicts
        where left_type = 'customer' and right_type = 'customer'
    )
    select {stable_id("'customer'", "left_key")}, {stable_id("'customer'", "right_key")}, kind, decision_id
    from ties
"""


@dataclass(frozen=True)
class Ties:
    """Pairs of records, the lower one left."""

    left: Array
    right: Array
    kinds: Array
    decisions: Array

    @classmethod
    def read(cls, con: DuckDBPyConnection, ids: Array) -> "Ties":
        """`ids` has each record's node id."""
        left, right, kinds, decisions = (
            column.to_numpy() for column in con.sql(_TIES).to_arrow_table().columns
        )
        nodes, ends = np.unique(np.append(left, right), return_inverse=True)
        ends = ends.reshape(2, -1)
        places = pc.index_in(pa.array(ids), pa.array(nodes)).fill_null(-1).to_numpy()
        records = np.full(len(nodes), len(ids), np.int32)
        records[places[places >= 0]] = np.flatnonzero(places >= 0)
        # A decision outlasts its record: one that was approved as the same party stands in for it.
        parties = components(len(nodes), *ends[:, kinds == APPROVED])
        stand_ins = np.full(len(nodes), len(ids), np.int32)
        np.minimum.at(stand_ins, parties, records)
        is_gone = (records[ends] == len(ids)) & (kinds != GIVEN)
        left, right = np.sort(np.where(is_gone, stand_ins[parties[ends]], records[ends]), axis=0)
        order = np.lexsort((decisions, pack(left, right), kinds))
        order = order[(left[order] < right[order]) & (right[order] < len(ids))]
        order = order[firsts(pack(left, right)[order]) | firsts(kinds[order])]
        return cls(left, right, kinds, decisions).take(order)

    @classmethod
    def none(cls) -> "Ties":
        return cls(*np.zeros((4, 0), np.int32))

    def take(self, rows: Array) -> "Ties":
        return Ties(self.left[rows], self.right[rows], self.kinds[rows], self.decisions[rows])

    def of_kind(self, kind: int) -> "Ties":
        return self.take(self.kinds == kind)

    def among(self, chosen: Array) -> "Ties":
        """Those between marked records, which are numbered anew."""
        ties, numbers = (
            self.take(chosen[self.left] & chosen[self.right]),
            np.cumsum(chosen, dtype=np.int32) - 1,
        )
        return Ties(numbers[ties.left], numbers[ties.right], ties.kinds, ties.decisions)

    @property
    def pairs(self) -> Array:
        return pack(self.left, self.right)
