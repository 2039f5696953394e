"""Reads the nodes and edges that a query's patterns can match, by following each from its narrowest end.

Every match in the user's graph lies within them, so the query has the same answer there.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.explore.cypher.engine import Limits, Statement
from fincrime_graph.explore.cypher.reach import Node, Pattern, Reach, Step
from fincrime_graph.explore.cypher.schema import Schema, Type, where
from fincrime_graph.sql import literals, registered

# Up to this many ids are written into a query, where they spare the scan from reading other rows' columns.
_FEW = 32
_BATCH_ROWS = 500_000


class Subgraph:
    def __init__(self, con: DuckDBPyConnection, schema: Schema, reach: Reach, limits: Limits) -> None:
        self._con, self._schema, self._limits = con, schema, limits
        self._limit = "" if reach.enough is None else f"limit {reach.enough}"
        self._bytes = 0
        # The ids that a node of a pattern can have. One that is not here can have any.
        self._ids: dict[Node, pa.Array] = {}
        self._edges: dict[str, list[pa.Table]] = defaultdict(list)
        # What is needed even if no edge leads to it: ids, and whole types.
        self._lone_ids: list[pa.Array] = []
        self._lone_types: set[str] = set()
        for pattern in reach.patterns:
            self._follow(pattern)

    def statements(self) -> Iterator[Statement]:
        """What builds it in Ladybug."""
        edges = {label: self._distinct(tables) for label, tables in self._edges.items()}
        ends = [table[end] for table in edges.values() for end in ("_source", "_target")]
        needed = _union([*ends, *self._lone_ids])
        for label, nodes in self._schema.nodes.items():
            yield f"create node table `{label}` ({nodes.definitions}, primary key (node_id))", None
            if label in self._lone_types:
                yield f"copy `{label}` from $rows", self._read(f"{nodes.rows} {self._limit}")
            elif len(needed) and (self._lone_ids or self._is_end(label, edges)):
                yield f"copy `{label}` from $rows", self._select(nodes, [], {"node_id": needed})
        for label, each in self._schema.edges.items():
            joins = ", ".join(
                f"from `{source}` to `{target}`" for source, target in self._schema.joins(label)
            )
            # While it copies, Ladybug takes a property called `from` or `to` for the edge's end.
            stand_ins = {name: f"_stand_in_{name}" for name in each.kinds if name.lower() in ("from", "to")}
            copied = replace(each, kinds={stand_ins.get(n, n): kind for n, kind in each.kinds.items()})
            yield f"create rel table `{label}` ({joins}, {copied.definitions})", None
            for source, target in self._schema.pairs[label] if label in edges else ():
                is_pair = (pc.field("_source_type") == source) & (pc.field("_target_type") == target)
                rows = edges[label].filter(is_pair).drop_columns(["_source_type", "_target_type"])
                yield f"copy `{label}` from $rows (from='{source}', to='{target}')", rows
            for name, stand_in in stand_ins.items():
                yield f"alter table `{label}` rename `{stand_in}` to `{name}`", None

    def _follow(self, pattern: Pattern) -> None:
        for node in pattern.nodes:
            self._narrow(node)
        steps = list(pattern.steps)
        while steps:
            step = min(steps, key=self._size)
            steps.remove(step)
            self._cross(step) if step.hops is None else self._spread(step, step.hops)
        joined = {
            end for step in pattern.steps if not step.may_be_empty for end in (step.source, step.target)
        }
        for node in pattern.nodes:
            if node in joined or node.bound:
                continue
            if node in self._ids:
                self._lone_ids.append(self._ids[node])
            else:
                self._lone_types |= node.labels or self._schema.nodes.keys()

    def _narrow(self, node: Node) -> None:
        if node.bound in self._ids:
            self._ids[node] = self._ids[node.bound]
        types = [self._schema.nodes[label] for label in node.labels or self._schema.nodes]
        tests = [
            where(node.conditions, each, self._schema.nodes.values() if not node.labels else types)
            for each in types
        ]
        if any(tests):
            among = {"node_id": self._ids[node]} if node in self._ids else {}
            found = [self._select(*each, among, "node_id") for each in zip(types, tests, strict=True)]
            self._ids[node] = _union([table["node_id"] for table in found])

    def _size(self, step: Step) -> float:
        """A guess that only decides the order of work."""
        edges = sum(sum(self._schema.pairs[each.label].values()) for each in self._types(step))
        known = [len(self._ids[end]) for end in (step.source, step.target) if end in self._ids]
        return min([edges / (10 if step.conditions else 1), *known]) * (step.hops or 1)

    def _cross(self, step: Step) -> None:
        sources, targets = [], []
        for source, target in self._ways(step):
            ends = {source: step.source, target: step.target}
            among = {end: self._ids[node] for end, node in ends.items() if node in self._ids}
            labels = {end: node.labels for end, node in ends.items() if node.labels}
            for table in self._take(step, among, labels):
                sources.append(table[source])
                targets.append(table[target])
        self._ids[step.source], self._ids[step.target] = _union(sources), _union(targets)

    def _spread(self, step: Step, hops: int) -> None:
        """Widens around whichever end has the smaller rim, until the two depths add up to `hops`."""
        ends = (step.source, step.target)
        seen = {side: self._ids[end] for side, end in enumerate(ends) if end in self._ids}
        if not seen:
            self._take(step, {}, {})
            return
        rims = dict(seen)
        is_one_pair = [len(ids) for ids in seen.values()] == [1, 1] and not seen[0].equals(seen[1])
        for _ in range(hops):
            side = min(rims, key=lambda side: len(rims[side]))
            found = [
                table[way[1 - side]]
                for way in self._ways(step)
                for table in self._take(step, {way[side]: rims[side]}, {})
            ]
            reached = _union(found)
            rims[side] = reached.filter(pc.invert(pc.is_in(reached, seen[side])))
            seen[side] = pa.concat_arrays([seen[side], rims[side]])
            have_met = is_one_pair and pc.any(pc.is_in(rims[side], seen[1 - side])).as_py()
            if not len(rims[side]) or (step.is_shortest and have_met):
                break
        if len(seen) == 1:
            self._ids[ends[1 - next(iter(seen))]] = next(iter(seen.values()))

    def _take(
        self, step: Step, among: dict[str, pa.Array], labels: dict[str, frozenset[str]]
    ) -> list[pa.Table]:
        """Keeps and returns the step's edges whose ends have these ids and labels."""
        types, found = self._types(step), []
        for each in types:
            pairs = [
                dict(zip(("_source", "_target"), pair, strict=True))
                for pair in self._schema.pairs[each.label]
            ]
            if any(all(pair[end] in labels[end] for end in labels) for pair in pairs):
                tests = [f"{end}_type in ({literals(names)})" for end, names in labels.items()]
                found.append(
                    self._select(each, tests + where(step.conditions, each, types), among, limit=self._limit)
                )
                self._edges[each.label].append(found[-1])
        return found

    def _types(self, step: Step) -> list[Type]:
        return [self._schema.edges[label] for label in sorted(step.labels or self._schema.edges)]

    @staticmethod
    def _ways(step: Step) -> list[tuple[str, str]]:
        """The columns that can hold the step's source and target."""
        return [("_source", "_target"), ("_target", "_source")][: 1 if step.is_directed else 2]

    @staticmethod
    def _is_end(label: str, edges: dict[str, pa.Table]) -> bool:
        kinds = [table[end] for table in edges.values() for end in ("_source_type", "_target_type")]
        return any(pc.index(kind, label).as_py() >= 0 for kind in kinds)

    def _select(
        self,
        rows: Type,
        tests: Sequence[str],
        among: dict[str, pa.Array],
        columns: str = "*",
        limit: str = "",
    ) -> pa.Table:
        many = {f"ids{column}": pa.table({"id": ids}) for column, ids in among.items() if len(ids) > _FEW}
        for column, ids in among.items():
            values = f"from ids{column}" if len(ids) > _FEW else literals(ids.to_pylist() or [None])
            tests = [*tests, f"{column} in ({values})"]
        with registered(self._con, **many):
            return self._read(
                f"select {columns} from ({rows.rows}) where {' and '.join(tests) or 'true'} {limit}"
            )

    def _read(self, query: str) -> pa.Table:
        reader, batches = self._con.execute(query).to_arrow_reader(_BATCH_ROWS), []
        for batch in reader:
            batches.append(batch)
            self._bytes += batch.nbytes
            self._limits.check(self._bytes)
        self._limits.check(self._bytes)
        return pa.Table.from_batches(batches, reader.schema)

    @staticmethod
    def _distinct(tables: Sequence[pa.Table]) -> pa.Table:
        edges = pa.concat_tables(tables)
        if len(tables) == 1:
            return edges
        return edges.take(pc.index_in(pc.unique(edges["edge_id"]), edges["edge_id"]))


def _union(ids: Collection[pa.Array | pa.ChunkedArray]) -> pa.Array:
    chunks = [chunk for each in ids for chunk in getattr(each, "chunks", [each])]
    return pc.unique(pa.chunked_array(chunks, pa.int64()))
