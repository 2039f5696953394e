"""The graph for one path: a pass over the edges for each hop costs less than sorting them all."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.elements import Node, Step
from fincrime_graph.explore.network.memory import TABLES
from fincrime_graph.explore.network.search import LINKS, Ids, Searchable, as_ids, only
from fincrime_graph.privacy.access import Session
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.sql import identifier, literals, relation

# The properties that say what an edge means, where its type has them.
_TELLING = ("relationship", "role", "category", "status")


class Scanned(Searchable):
    def __init__(self, session: Session) -> None:
        self._con = session.con
        self._ends = cache(self._read_ends)
        self._columns = {
            name.removeprefix("graph."): table.columns
            for name, table in sorted(session.manifest.tables.items())
            if table.element == "edge"
        }
        session.show(" ".join([TABLES, *(f"graph.{name}" for name in self._columns)]))

    @property
    def edge_types(self) -> list[str]:
        return list(self._columns)

    def with_key(self, key: str, node_type: str | None = None) -> list[Node]:
        """One or more. A hidden node is refused as an absent one is."""
        # Bytes that are no UTF-8 cannot be given to DuckDB, and name no node.
        found = (
            self._nodes_where("record_key = ?", key) if key.encode(errors="ignore").decode() == key else []
        )
        if found := [node for node in found if node_type in (None, node.node_type)]:
            return found
        raise Refusal(
            f"A key is not that of any {node_type or 'node'} in view. Write it as graph.nodes has it, like bank:C001."
        )

    def find(self, key: str, node_type: str | None = None) -> Node:
        """A key that nodes of several types have is the customer's."""
        found = {node.node_type: node for node in self.with_key(key, node_type)}
        if len(found) > 1 and "customer" not in found:
            raise Refusal(
                f"Nodes of several types have that key: {', '.join(sorted(found))}. "
                "Name one with --from-type or --to-type."
            )
        return found.get("customer") or found.popitem()[1]

    def links(self, node_ids: Array, edge_types: Sequence[str]) -> pa.Table:
        # Ids are hashes, so a table by 16 of their bits rules out nearly all edges, five times faster than a set.
        may_be = np.zeros(2**16, bool)
        may_be[_sixteen_bits(node_ids)] = True
        parts = [LINKS.empty_table()]
        for place, name in enumerate(edge_types):
            for source, target in self._ends(name):
                for kind, (near, far) in enumerate([(source, target), (target, source)], 2 * place):
                    at = np.flatnonzero(may_be.take(_sixteen_bits(near)))
                    columns = [
                        near[at],
                        far[at],
                        np.full(len(at), kind, np.int16),
                        np.ones(len(at), np.int64),
                    ]
                    parts.append(pa.table(columns, schema=LINKS))
        edges = only(pa.concat_tables(parts), "near", node_ids)
        edges = edges.filter(pc.not_equal(edges["near"], edges["far"]))
        counted = edges.group_by(LINKS.names[:3]).aggregate([("edges", "sum")])
        return counted.rename_columns(LINKS.names)

    def nodes(self, node_ids: Ids) -> list[Node]:
        wanted = literals([None, *as_ids(node_ids).tolist()])
        found = {node.node_id: node for node in self._nodes_where(f"node_id in ({wanted})")}
        return [found[node_id] for node_id in node_ids if node_id in found]

    def detail(self, before: Node, step: Step) -> str | None:
        """What the edges of a step say of themselves, such as `director` or `sanctions, pending`."""
        assert step.edge_type
        if not (columns := [name for name in _TELLING if name in self._columns[step.edge_type]]):
            return None
        source, target = (before, step.node) if step.direction == "out" else (step.node, before)
        words = f"nullif(concat_ws(', ', {', '.join(map(identifier, columns))}), '')"
        ((text,),) = self._con.execute(f"""
            select string_agg(distinct {words}, '; ' order by {words}) from {relation(f"graph.{step.edge_type}")}
            where source_node_id = {source.node_id} and target_node_id = {target.node_id}""").fetchall()
        return None if text is None else str(text)

    def _read_ends(self, edge_type: str) -> list[list[Array]]:
        """Sources and targets, in batches."""
        ends = f"select source_node_id, target_node_id from {relation(f'graph.{edge_type}')}"
        batches = self._con.execute(ends).to_arrow_table().to_batches()
        return [[ids.to_numpy() for ids in batch.columns] for batch in batches]

    def _nodes_where(self, condition: str, *values: str) -> list[Node]:
        rows = f"select node_id, node_type, record_key, label from graph.nodes where {condition}"
        return [Node(*row) for row in self._con.execute(rows, values).fetchall()]


def _sixteen_bits(ids: Array) -> Array:
    return ids.view(np.uint16)[::4]
