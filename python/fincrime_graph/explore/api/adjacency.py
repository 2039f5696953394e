"""Who is joined to whom, as a table, for scipy and for networkx."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.explore.network.scanned import Scanned
from fincrime_graph.sql import literals, registered

if TYPE_CHECKING:
    import networkx
    from scipy.sparse import csr_array

_ENDS = ("source_node_id", "target_node_id")


def neighbours(
    con: DuckDBPyConnection, graph: Scanned, node_id: int, edge_types: Collection[str]
) -> pa.Table:
    types = graph.chosen_types(edge_types)
    with registered(con, _links=graph.links(np.array([node_id]), types)):
        return con.execute(f"""
            select
                [{literals(types)}][kind // 2 + 1] as edge_type, if(kind % 2 = 0, 'out', 'in') as direction,
                edges, node_type, record_key, label, node_id
            from _links inner join graph.nodes on node_id = far
            order by edge_type, direction, edges desc, record_key""").to_arrow_table()


def elements(
    con: DuckDBPyConnection, graph: Scanned, edge_types: Collection[str]
) -> tuple[pa.Table, pa.Table]:
    """The nodes in order of id, and the edges with parallel ones counted."""
    edges = con.execute(f"""
        select source_node_id, target_node_id, edge_type, count(*) as edges from graph.edges
        where edge_type in ({literals(graph.chosen_types(edge_types))})
        group by all order by all""").to_arrow_table()
    joined = " union all ".join(f"select {end} from _edges" for end in _ENDS)
    with registered(con, _edges=edges):
        nodes = con.execute(f"""
            select node_id, node_type, record_key, label from graph.nodes
            where {f"node_id in ({joined})" if edge_types else "true"} order by node_id""").to_arrow_table()
    return nodes, edges


def matrix(nodes: pa.Table, edges: pa.Table) -> "csr_array":
    from scipy.sparse import csr_array

    ends = tuple(pc.index_in(edges[end], nodes["node_id"]).to_numpy() for end in _ENDS)
    return csr_array((edges["edges"].to_numpy(), ends), shape=(len(nodes), len(nodes)))


def multigraph(nodes: pa.Table, edges: pa.Table) -> "networkx.MultiDiGraph":
    import networkx

    graph = networkx.MultiDiGraph()
    graph.add_nodes_from((node.pop("node_id"), node) for node in nodes.to_pylist())
    rows = zip(*edges.to_pydict().values(), strict=True)
    graph.add_edges_from((source, target, kind, {"edges": count}) for source, target, kind, count in rows)
    return graph
