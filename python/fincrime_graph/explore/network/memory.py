"""The graph that one user may see, held in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network import lists
from fincrime_graph.explore.network.adjacency import Adjacency, edge_types, positions, read_ends
from fincrime_graph.explore.network.elements import DIRECTIONS, Direction, Group, Neighbour, Node
from fincrime_graph.explore.network.search import LINKS, Ids, Searchable, as_ids
from fincrime_graph.resolve.matching.arrays import Array, distinct, pack, unpack
from fincrime_graph.sql import literal

# What a session must show.
TABLES = "graph.nodes graph.edges config.lists"
MOST_NEIGHBOURS = 1000

_HIT = "screening_hit"
# The edge types that a decision changes at once.
_DECIDED = (_HIT, "similar_to")

Layer = tuple[Adjacency, Adjacency]


@dataclass(frozen=True, eq=False, repr=False)
class Network(Searchable):
    """It never changes, so threads can share it. A node's number is its place among the ids in order."""

    _ids: Array
    _types: Array
    _type_names: list[str]
    # Keys and labels stay in the order in which they were read, and `_rows` has each node's place there.
    _texts: pa.Table
    _rows: Array
    _layers: Mapping[str, Layer]
    _listed: Mapping[str, Array]

    @classmethod
    def read(cls, con: DuckDBPyConnection) -> "Network":
        nodes = con.sql("select node_id, node_type, record_key, label from graph.nodes").to_arrow_table()
        rows = np.argsort(ids := nodes["node_id"].to_numpy()).astype(np.int32)
        ids, types = ids[rows], nodes["node_type"].dictionary_encode().combine_chunks()
        names = types.dictionary.to_pylist()
        codes = types.indices.to_numpy().astype(np.min_scalar_type(len(names)))[rows]
        nodes = nodes.select(["record_key", "label"])
        layers = _read_layers(con, ids, {*edge_types(con), *_DECIDED})
        return cls(ids, codes, names, nodes, rows, layers, lists.read_listed(con))

    def refreshed(self, con: DuckDBPyConnection) -> "Network":
        """With the matches and hits that `con` shows, which is a session of the same user and publication."""
        return replace(self, _layers={**self._layers, **_read_layers(con, self._ids, _DECIDED)})

    @property
    def edge_types(self) -> list[str]:
        return sorted(self._layers)

    def listed(self, categories: Collection[str] | None = None) -> Array:
        """The ids of the entries of enabled lists: by default, of leaks only when there is no other list."""
        return lists.chosen(self._listed, categories)

    def nodes(self, node_ids: Ids) -> list[Node]:
        return self._described(self._numbers(node_ids))

    def links(self, node_ids: Array, edge_types: Sequence[str]) -> pa.Table:
        parts = [LINKS.empty_table()]
        for kind, (near, far, counts) in enumerate(self._around(self._numbers(node_ids), edge_types)):
            if len(kept := np.flatnonzero(near != far)):
                ends = [self._ids.take(end.take(kept)) for end in (near, far)]
                kinds = np.full(len(kept), kind, np.int16)
                parts.append(pa.table([*ends, kinds, counts.take(kept).astype(np.int64)], schema=LINKS))
        return pa.concat_tables(parts)

    def neighbourhood(
        self,
        node_id: int,
        limit: int = 20,
        offset: int = 0,
        edge_type: str | None = None,
        direction: Direction | None = None,
        node_type: str | None = None,
    ) -> list[Group]:
        """A page of each group, or of those asked for: first the nodes with a hit, then by number of edges.

        A node's edges to itself, such as cash, make it its own neighbour `out`.
        """
        if not 0 <= limit <= MOST_NEIGHBOURS or offset < 0:
            raise Refusal(f"A page has a limit from 0 to {MOST_NEIGHBOURS:,} and an offset of 0 or more.")
        number = self._numbers([node_id])
        kinds = [(name, way) for name in self.edge_types for way in DIRECTIONS]
        groups = []
        for (name, way), (near, far, counts) in zip(
            kinds, self._around(number, self.edge_types), strict=True
        ):
            if edge_type not in (None, name) or direction not in (None, way):
                continue
            kept = (near != far) | (way == "out")
            far, counts = far[kept], counts[kept].astype(np.int64)
            codes = self._types[far]
            for code in sorted(distinct(codes), key=self._type_names.__getitem__):
                if node_type in (None, label := self._type_names[code]):
                    nodes, edges = far[codes == code], counts[codes == code]
                    page = self._page(nodes, edges, slice(offset, offset + limit))
                    groups.append(Group(name, way, label, len(nodes), int(edges.sum()), page))
        return groups

    def _page(self, numbers: Array, edges: Array, page: slice) -> list[Neighbour]:
        hits = np.any([positions(each.owners, numbers) >= 0 for each in self._layers[_HIT]], axis=0)
        shown = np.lexsort((-edges, ~hits))[page]
        columns = edges[shown].tolist(), self._degrees(numbers[shown]).tolist(), hits[shown].tolist()
        return list(map(Neighbour, self._described(numbers[shown]), *columns))

    def _degrees(self, numbers: Array) -> Array:
        pairs = [pack(near, far)[near != far] for near, far, _ in self._around(numbers, self.edge_types)]
        owners, _ = unpack(distinct(np.concatenate(pairs)))
        return np.searchsorted(owners, numbers, "right") - np.searchsorted(owners, numbers)

    def _around(self, numbers: Array, edge_types: Sequence[str]) -> Iterator[tuple[Array, Array, Array]]:
        return (each.around(numbers) for name in edge_types for each in self._layers[name])

    def _numbers(self, node_ids: Ids) -> Array:
        found = positions(self._ids, as_ids(node_ids))
        return np.asarray(found[found >= 0], np.int32)

    def _described(self, numbers: Array) -> list[Node]:
        keys, labels = self._texts.columns
        # `take` would first join the chunks, at the cost of the whole column.
        return [
            Node(int(self._ids[n]), self._type_names[self._types[n]], keys[row].as_py(), labels[row].as_py())
            for n, row in zip(numbers, self._rows[numbers].tolist(), strict=True)
        ]


def _read_layers(con: DuckDBPyConnection, node_ids: Array, names: Iterable[str]) -> dict[str, Layer]:
    layers = {}
    for name in names:
        source, target = read_ends(con, node_ids, f"edge_type = {literal(name)}")
        layers[name] = Adjacency.of(source, target), Adjacency.of(target, source)
    return layers
