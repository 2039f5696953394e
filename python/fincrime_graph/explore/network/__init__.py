"""Paths, neighbourhoods and metrics. See docs/reference/queries.md.

network = Network.read(con)     # `con` is a user's session, showing TABLES
network.path([node_id], network.listed())
network.neighbourhood(node_id, limit=20)
network = network.refreshed(con)     # after a decision, on a session that shows it
"""

from fincrime_graph.explore.network.elements import Direction, Group, Neighbour, Node, Step
from fincrime_graph.explore.network.memory import TABLES, Network
from fincrime_graph.explore.network.search import DEFAULT_HOPS, MOST_HOPS

__all__ = [
    "DEFAULT_HOPS",
    "MOST_HOPS",
    "TABLES",
    "Direction",
    "Group",
    "Neighbour",
    "Network",
    "Node",
    "Step",
]
