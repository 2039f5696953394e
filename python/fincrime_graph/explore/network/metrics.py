"""Degree, PageRank, components and communities. The same graph gives the same numbers, however it was read."""

import sys
from types import ModuleType

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fincrime_graph import progress
from fincrime_graph.explore.network.adjacency import read_ends
from fincrime_graph.explore.network.tables import COUNTED
from fincrime_graph.resolve.matching.arrays import Array, in_parallel

DAMPING = 0.85
# The mean change in a step, of ranks that are 1 or more.
_SETTLED = 1e-7
# Louvain's passes over the nodes at each level. Later ones move few nodes, and cost as much as the first.
_PASSES = 4
# networkit loads these where they are installed, which takes seconds, for plots and tables that are not used here.
_UNUSED = ("matplotlib", "sklearn", "pandas", "tabulate", "plotly", "ipycytoscape", "networkx")


def measured(con: DuckDBPyConnection) -> pa.Table:
    """A row for each node that `con` shows."""
    progress.step("reading the graph")
    nodes = con.sql("select node_id, node_type from graph.nodes order by node_id").to_arrow_table()
    ids = nodes["node_id"].to_numpy()
    return pa.table(
        {"node_id": ids, "node_type": nodes["node_type"], **metrics(len(ids), *read_ends(con, ids, COUNTED))}
    )


def metrics(count: int, source: Array, target: Array) -> dict[str, Array]:
    """For nodes numbered from 0. Parallel edges count once, and edges from a node to itself not at all."""
    progress.step("components, PageRank and communities")
    apart = source != target
    directed = sparse.csr_array((np.ones(apart.sum(), bool), (source[apart], target[apart])), (count, count))
    either = directed + directed.T
    component_id, component_size = _by_size(connected_components(directed, directed=False)[1])
    communities, ranks = in_parallel(
        [lambda: _communities(either, component_id), lambda: _pagerank(directed)]
    )
    community_id, community_size = _by_size(communities)
    return {
        "degree": np.diff(either.indptr),
        "in_degree": np.bincount(directed.indices, minlength=count),
        "out_degree": np.diff(directed.indptr),
        "pagerank": ranks,
        "component_id": component_id,
        "component_size": component_size,
        "community_id": community_id,
        "community_size": community_size,
    }


def _pagerank(directed: sparse.csr_array) -> Array:
    """What dead ends lose would come back to all nodes alike, so scaling at the end makes up for it."""
    shares = DAMPING / np.maximum(np.diff(directed.indptr), 1)
    inwards = directed.T.tocsr().astype(np.float64)
    ranks, change = np.ones(len(shares)), np.inf
    while change > _SETTLED * len(ranks):
        before, ranks = ranks, 1 + inwards @ (ranks * shares)
        change = np.abs(ranks - before).sum()
    return np.asarray(np.round(ranks * len(ranks) / max(ranks.sum(), 1), 4))


def _communities(either: sparse.csr_array, components: Array) -> Array:
    """A component that is small beside the graph has the best modularity when whole, so it needs no search."""
    volumes = np.bincount(components, np.diff(either.indptr))
    searched = np.flatnonzero((volumes**2 > 4 * either.nnz)[components])
    found = -components
    if len(searched):
        part = either[searched][:, searched]
        found[searched] = _louvain(part, part.nnz / either.nnz)
    return found


def _louvain(either: sparse.csr_array, resolution: float) -> Array:
    networkit = _networkit()
    # Louvain's result follows the order of its moves, which threads would leave to chance.
    networkit.setNumberOfThreads(1)
    ends = tuple(each.astype(np.uint32) for each in sparse.triu(either).coords)
    graph = networkit.GraphFromCoo(ends, n=either.shape[0])
    louvain = networkit.community.PLM(graph, gamma=resolution, par="none", maxIter=_PASSES).run()
    return np.array(louvain.getPartition().getVector())


def _networkit() -> ModuleType:
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import networkit
    finally:
        for name in hidden:
            del sys.modules[name]
    return networkit  # type: ignore[no-any-return]


def _by_size(groups: Array) -> tuple[Array, Array]:
    """Each member's group, numbered from 1 for the largest, and its size."""
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -sizes)))[group] + 1, sizes[group]
