"""The shortest path between two sets of nodes, searched from both ends over any source of neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.elements import DIRECTIONS, Node, Step
from fincrime_graph.resolve.matching.arrays import Array, distinct

DEFAULT_HOPS = 6
MOST_HOPS = 20

Ids = Collection[int] | Array
# A node, a neighbour and their parallel edges. `kind` is twice the edge type's place, plus 1 for an edge inwards.
LINKS = pa.schema({"near": pa.int64(), "far": pa.int64(), "kind": pa.int16(), "edges": pa.int64()})


class Searchable(ABC):
    @property
    @abstractmethod
    def edge_types(self) -> list[str]: ...

    @abstractmethod
    def links(self, node_ids: Array, edge_types: Sequence[str]) -> pa.Table:
        """The `LINKS` of these nodes, but for those to themselves."""

    @abstractmethod
    def nodes(self, node_ids: Ids) -> list[Node]:
        """In the order given, without those that are not there."""

    def chosen_types(self, edge_types: Collection[str] | None) -> list[str]:
        """These in order, or all."""
        if unknown := sorted(set(edge_types or ()) - set(self.edge_types)):
            raise Refusal(f"There is no edge type {unknown[0]}. There are: {', '.join(self.edge_types)}.")
        return sorted(set(edge_types or self.edge_types))

    def path(
        self,
        sources: Ids,
        targets: Ids,
        max_hops: int = DEFAULT_HOPS,
        edge_types: Collection[str] | None = None,
        max_degree: int | None = None,
        avoid: Ids = (),
    ) -> list[Step]:
        """A shortest path along edges in either direction, or no steps if there is none.

        Of equally short ones, it is that whose inner nodes have the fewest neighbours in all. No inner node is
        in `avoid` or has more than `max_degree` neighbours.
        """
        if not 1 <= max_hops <= MOST_HOPS:
            raise Refusal(f"A path can have from 1 to {MOST_HOPS} hops.")
        types = self.chosen_types(edge_types)
        search = _Search(
            self, types, max_degree, as_ids(avoid), distinct(as_ids(sources)), distinct(as_ids(targets))
        )
        if not (levels := search.levels(max_hops)):
            return []
        steps = _quietest(*levels)
        nodes = self.nodes([node_id for node_id, *_ in steps])
        if len(nodes) < len(steps):
            return []
        return [
            Step(node, types[kind // 2], DIRECTIONS[kind % 2], edges, degree)
            if edges
            else Step(node, None, None, 0, None)
            for node, (_, kind, edges, degree) in zip(nodes, steps, strict=True)
        ]


def as_ids(ids: Ids) -> Array:
    """No node has a number that is no BIGINT."""
    return np.asarray(ids if isinstance(ids, np.ndarray) else [n for n in ids if 0 <= n < 2**63], np.int64)


@dataclass
class _Side:
    frontier: Array
    seen: Array
    # For each hop, the links of the nodes that it left from.
    hops: list[pa.Table] = field(default_factory=list)


class _Search:
    def __init__(
        self, graph: Searchable, types: list[str], max_degree: int | None, avoid: Array, *ends: Array
    ) -> None:
        self._graph, self._types, self._max_degree = graph, types, max_degree
        self._ends = np.concatenate(ends)
        self._avoid = _without(avoid, self._ends)
        self._sides = [_Side(end, end) for end in ends]

    def levels(self, max_hops: int) -> tuple[Array, list[pa.Table], dict[int, int]] | None:
        """All shortest paths: where they start, each hop's links from the start on, and inner nodes' degrees."""
        ahead, behind = self._sides
        while True:
            met = ahead.frontier[_among(ahead.frontier, behind.frontier)]
            inner = self._passable(_without(met, self._ends))
            if len(met := np.append(met[_among(met, self._ends)], _unique(inner["near"]))):
                return self._traced(met, inner)
            side = min(self._sides, key=lambda each: len(each.frontier))
            if len(ahead.hops) + len(behind.hops) == max_hops or not len(side.frontier):
                return None
            self._advance(side)

    def _advance(self, side: _Side) -> None:
        links = self._passable(side.frontier) if side.hops else self._graph.links(side.frontier, self._types)
        side.hops.append(links)
        side.frontier = _without(_unique(links["far"]), np.append(side.seen, self._avoid))
        side.seen = np.append(side.seen, side.frontier)

    def _passable(self, nodes: Array) -> pa.Table:
        """The links of those that are no hubs."""
        links = self._graph.links(nodes, self._types) if len(nodes) else LINKS.empty_table()
        if self._max_degree is None:
            return links
        degrees = _degrees(links)
        return only(links, "near", degrees.filter(pc.field("degree") <= self._max_degree)["near"])

    def _traced(self, met: Array, inner: pa.Table) -> tuple[Array, list[pa.Table], dict[int, int]]:
        degrees, halves, starts = [_degrees(inner)], [], []
        for side in self._sides:
            nodes, half = met, []
            for links in reversed(side.hops):
                half.append(only(links, "far", nodes))
                nodes = _unique(half[-1]["near"])
                if links is not side.hops[0]:
                    degrees.append(_degrees(only(links, "near", nodes)))
            halves.append(half)
            starts.append(nodes)
        hops = [*reversed(halves[0]), *map(_reversed, halves[1])]
        return starts[0], hops, dict(zip(*pa.concat_tables(degrees).to_pydict().values(), strict=True))


def _quietest(
    starts: Array, hops: list[pa.Table], degrees: dict[int, int]
) -> list[tuple[int, int, int, int | None]]:
    """Each step's node, kind, edges and degree. Ties go to the lowest ids, wherever the two searches met."""
    # For each node reached: the degrees so far, the nodes on the way, and the links between them.
    best: dict[int, tuple[int, tuple[int, ...], tuple[tuple[int, int], ...]]]
    best = {node: (0, (node,), ((0, 0),)) for node in starts.tolist()}
    for links in hops:
        before, best = best, {}
        for near, far, kind, edges in zip(*links.to_pydict().values(), strict=True):
            total, nodes, ways = before[near]
            longer = (total + degrees.get(far, 0), (*nodes, far), (*ways, (kind, edges)))
            best[far] = min(longer, best.get(far, longer))
    _, nodes, ways = min(best.values())
    return [(node, *way, degrees.get(node)) for node, way in zip(nodes, ways, strict=True)]


def _reversed(links: pa.Table) -> pa.Table:
    kinds = links["kind"].to_numpy() ^ 1
    return pa.table([links["far"], links["near"], kinds, links["edges"]], schema=LINKS)


def _degrees(links: pa.Table) -> pa.Table:
    counted = links.group_by("near").aggregate([("far", "count_distinct")])
    return pa.table({"near": counted["near"], "degree": counted["far_count_distinct"]})


def only(links: pa.Table, column: str, nodes: Array | pa.ChunkedArray) -> pa.Table:
    return links.filter(pc.is_in(links[column], pa.array(np.asarray(nodes, np.int64))))


def _unique(ids: pa.ChunkedArray) -> Array:
    return distinct(ids.to_numpy())


def _among(ids: Array, others: Array) -> Array:
    found: Array = pc.is_in(ids, pa.array(others)).to_numpy(zero_copy_only=False)
    return found


def _without(ids: Array, others: Array) -> Array:
    return np.asarray(ids[~_among(ids, others)])
