"""The edges of one type in one direction, between nodes that are numbered from 0."""

from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching.arrays import Array, Lists, firsts, locate, pack, ranges, unpack


@dataclass(frozen=True)
class Adjacency:
    """Compressed rows, kept for the nodes that have any: most types touch few of the graph's nodes."""

    owners: Array
    neighbours: Lists
    # How many parallel edges each item of `neighbours` stands for.
    counts: Array

    @classmethod
    def of(cls, near: Array, far: Array) -> "Adjacency":
        pairs = pack(near, far)
        pairs.sort()
        starts = np.flatnonzero(firsts(pairs))
        counts = np.diff(starts, append=len(pairs))
        near, far = unpack(pairs[starts])
        rows = np.flatnonzero(firsts(near))
        offsets = np.append(rows, len(near)).astype(np.int32)
        return cls(near[rows], Lists(offsets, far), counts.astype(np.min_scalar_type(counts.max(initial=0))))

    def around(self, nodes: Array) -> tuple[Array, Array, Array]:
        """Each neighbour of these nodes: the node, the neighbour and the count."""
        rows = positions(self.owners, nodes.astype(np.int32))
        rows, offsets = rows[rows >= 0], self.neighbours.offsets
        origin, at = ranges(offsets[rows], offsets[rows + 1] - offsets[rows])
        return self.owners[rows].take(origin), self.neighbours.items.take(at), self.counts.take(at)


def positions(known: Array, wanted: Array) -> Array:
    """Where each of `wanted` is in `known`, which is distinct and in order, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    # The table that `locate` makes pays only for many look-ups.
    if known.dtype == np.int64 and len(wanted) * 8 > len(known):
        return locate(wanted.view(np.uint64) << 1, known.view(np.uint64) << 1)
    found = np.searchsorted(known[:-1], wanted)
    return np.where(known[found] == wanted, found, -1)


def edge_types(con: DuckDBPyConnection) -> list[str]:
    return [name for (name,) in con.sql("select distinct edge_type from graph.edges order by all").fetchall()]


def read_ends(con: DuckDBPyConnection, node_ids: Array, condition: str) -> tuple[Array, Array]:
    """The positions in `node_ids` of the source and target of each edge that meets a condition."""
    edges = f"select source_node_id, target_node_id from graph.edges where {condition}"
    source, target = (
        positions(node_ids, ids.to_numpy()).astype(np.int32, copy=False)
        for ids in con.sql(edges).to_arrow_table().columns
    )
    has_both = (source >= 0) & (target >= 0)
    return source[has_both], target[has_both]
