"""Neighbourhoods, edges and paths. Nodes are named by the ids that other answers give."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from fincrime_graph.explore.investigate import activity
from fincrime_graph.explore.investigate.profile import Some
from fincrime_graph.explore.investigate.subjects import Fact, Link, link_of
from fincrime_graph.explore.network.elements import Direction
from fincrime_graph.explore.network.search import DEFAULT_HOPS, MOST_HOPS
from fincrime_graph.workbench import indexes
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.indexes import NO_SUCH_NODE, Key, NodeType
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api/graph", tags=["Investigating"])

NodeId = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, Field(max_length=100)]


class Neighbour(BaseModel):
    node: Link
    edges: int = Field(description="How many parallel edges lead to it.")
    degree: int = Field(description="Its own neighbours.")
    has_hit: bool


class Group(BaseModel):
    """A page of one node's neighbours of one kind. `nodes` and `edges` count all pages."""

    of: str
    edge_type: str
    direction: Direction
    node_type: str
    nodes: int
    edges: int
    neighbours: list[Neighbour]


class Step(BaseModel):
    """A node, and the edges by which the one before reaches it."""

    node: Link
    edge_type: str | None
    direction: Direction | None
    edges: int
    degree: int | None


@router.get("/neighbours")
def neighbours(
    visit: Visiting,
    id: Annotated[list[NodeId], Query(min_length=1, max_length=20)],
    limit: Annotated[int, Query(ge=0, le=100)] = 10,
    offset: Annotated[int, Query(ge=0, le=100_000_000)] = 0,
    edge_type: Name | None = None,
    direction: Direction | None = None,
    node_type: Name | None = None,
) -> list[Group]:
    """Grouped by edge type, direction and node type. Those with a hit come first, then those with most edges."""
    with visit.reading("neighbours", " ".join(map(str, id))) as read:
        network, groups = indexes.network(read.viewpoint), []
        if len(network.nodes(id)) < len(id):
            raise NotFound(NO_SUCH_NODE)
        for node in id:
            for group in network.neighbourhood(node, limit, offset, edge_type, direction, node_type):
                page = [Neighbour(**vars(each) | {"node": link_of(each.node)}) for each in group.neighbours]
                groups.append(Group(of=str(node), **vars(group) | {"neighbours": page}))
        read.entry.rows = sum(len(group.neighbours) for group in groups)
        return groups


@router.get("/edges")
def edges(visit: Visiting, edge_type: Name, source: NodeId, target: NodeId) -> Some[list[Fact]]:
    """The properties of the parallel edges from one node to another, the latest first."""
    with visit.reading("edges", f"{source} {target}") as read, read.viewpoint.cursor() as con:
        if edge_type not in indexes.network(read.viewpoint).edge_types:
            raise NotFound("There is no such edge type.")
        return activity.edges(con, edge_type, source, target)


@router.get("/path")
def path(
    visit: Visiting,
    key: Key,
    type: NodeType = None,
    to: Annotated[
        str | None, Query(max_length=2000, description="A key. Without it, any listed party.")
    ] = None,
    category: Annotated[list[Name] | None, Query(description="Of lists. By default, all but `leak`.")] = None,
    edge_type: Annotated[list[Name] | None, Query(description="Those to follow. By default, all.")] = None,
    without: Annotated[list[Name] | None, Query(description="Edge types not to follow.")] = None,
    max_hops: Annotated[int, Query(ge=1, le=MOST_HOPS)] = DEFAULT_HOPS,
    max_degree: Annotated[
        int | None, Query(ge=1, le=10**9, description="Passes no node with more neighbours.")
    ] = None,
) -> list[Step]:
    """A shortest path along edges in either direction, or no steps if there is none."""
    with visit.reading("path", f"{key} {to or ''}".strip()) as read:
        start = int(indexes.subject(read.viewpoint, key, type).node.id)
        network = indexes.network(read.viewpoint)
        listed = network.listed(category)
        targets = [int(indexes.subject(read.viewpoint, to, None).node.id)] if to else listed[listed != start]
        followed = set(edge_type or network.edge_types) - set(without or ())
        steps = network.path([start], targets, max_hops, followed, max_degree) if followed else []
        read.entry.rows = len(steps)
        return [Step(**vars(step) | {"node": link_of(step.node)}) for step in steps]
