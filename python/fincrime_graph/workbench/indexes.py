"""What a viewpoint keeps for search, the entity page and the graph."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from fincrime_graph.explore.investigate.directory import Directory
from fincrime_graph.explore.investigate.metrics import read_metrics
from fincrime_graph.explore.investigate.packed import Packed
from fincrime_graph.explore.investigate.search import Search
from fincrime_graph.explore.investigate.subjects import Subject, subjects
from fincrime_graph.explore.network.memory import Network
from fincrime_graph.review.desk import position
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.viewpoints import Viewpoint

# SQL cannot hold a null character.
Key = Annotated[
    str, Query(max_length=2000, pattern=r"^[^\x00]+$", description="A node's key, such as `bank:C001`.")
]
NodeType = Annotated[str | None, Query(max_length=100, description="Chooses among nodes that share a key.")]

NO_SUCH_NODE = "There is nothing with this key that you can see. Try Search."


# The most that building each index adds to the server's memory, in bytes, with a margin.
_DIRECTORY_PER_NODE, _SEARCH_PER_NODE, _NETWORK_PER_NODE, _NETWORK_PER_EDGE = 180, 130, 140, 45


def _count(viewpoint: Viewpoint, table: str) -> int:
    with viewpoint.cursor() as con:
        return int(con.execute(f"select count(*) from {table}").fetchall()[0][0])


def _nodes(viewpoint: Viewpoint) -> int:
    return _count(viewpoint, "graph.nodes")


def _edges(viewpoint: Viewpoint) -> int:
    return _count(viewpoint, "graph.edges")


def directory(viewpoint: Viewpoint) -> Directory:
    viewpoint.make_room(viewpoint.kept(_nodes) * _DIRECTORY_PER_NODE)
    with viewpoint.cursor() as con:
        return Directory.read(con, viewpoint.manifest)


def search(viewpoint: Viewpoint) -> Search:
    nodes = viewpoint.kept(directory)
    viewpoint.make_room(viewpoint.kept(_nodes) * _SEARCH_PER_NODE)
    with viewpoint.cursor() as con:
        return Search(nodes, con)


def metrics(viewpoint: Viewpoint) -> Packed:
    with viewpoint.cursor() as con:
        return read_metrics(con)


def subject(viewpoint: Viewpoint, key: str, node_type: str | None) -> Subject:
    if not (found := subjects(viewpoint.kept(directory), key, node_type)):
        raise NotFound(NO_SUCH_NODE)
    return found[0]


@dataclass
class _Decided:
    network: Network
    # How much of the ledger it shows.
    position: int


def decided_network(viewpoint: Viewpoint) -> _Decided:
    viewpoint.make_room(
        viewpoint.kept(_nodes) * _NETWORK_PER_NODE + viewpoint.kept(_edges) * _NETWORK_PER_EDGE
    )
    now = position(viewpoint.root)
    with viewpoint.session(decisions=True):
        con = viewpoint.cursor()
    with con:
        return _Decided(Network.read(con), now)


def network(viewpoint: Viewpoint, decisions: bool = True) -> Network:
    """With `decisions`, its hits and matches are as all decisions leave them."""
    kept = viewpoint.kept(decided_network)
    if decisions and kept.position != position(viewpoint.root):
        with viewpoint.session():
            if kept.position != (now := position(viewpoint.root)):
                with viewpoint.session(decisions=True) as session:
                    kept.network, kept.position = kept.network.refreshed(session.con), now
    return kept.network
