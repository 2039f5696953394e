"""What a path or a neighbourhood is made of."""

from dataclasses import dataclass
from typing import Literal

# As seen from the node at hand: `out` is an edge that starts there.
Direction = Literal["out", "in"]
DIRECTIONS: tuple[Direction, Direction] = ("out", "in")


@dataclass(frozen=True)
class Node:
    node_id: int
    node_type: str
    record_key: str
    label: str | None


@dataclass(frozen=True)
class Step:
    """A node of a path, and the parallel edges by which the node before reaches it. The first step has none."""

    node: Node
    edge_type: str | None
    direction: Direction | None
    edges: int
    # Its distinct neighbours by the edge types searched. None at the path's two ends.
    degree: int | None


@dataclass(frozen=True)
class Neighbour:
    node: Node
    edges: int
    degree: int
    # It is at one end of a screening hit that has not been rejected.
    has_hit: bool


@dataclass(frozen=True)
class Group:
    """One page of a node's neighbours of one kind. The counts are those of all pages."""

    edge_type: str
    direction: Direction
    node_type: str
    nodes: int
    edges: int
    neighbours: list[Neighbour]
