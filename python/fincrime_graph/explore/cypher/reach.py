"""What a query can touch: its patterns, in order, and the properties that it reads."""

from dataclasses import dataclass, field

from fincrime_graph.explore.cypher.conditions import Condition

EVERY = "*"


@dataclass(eq=False)
class Node:
    variable: str = ""
    # Empty for any.
    labels: frozenset[str] = frozenset()
    conditions: list[Condition] = field(default_factory=list)
    # The same variable, where an earlier pattern has bound it.
    bound: "Node | None" = None


@dataclass(eq=False)
class Step:
    source: Node
    target: Node
    is_directed: bool = True
    variable: str = ""
    labels: frozenset[str] = frozenset()
    conditions: list[Condition] = field(default_factory=list)
    # The most edges, if their number is variable.
    hops: int | None = None
    may_be_empty: bool = False
    # Whether it asks for the shortest paths, with no condition on them.
    is_shortest: bool = False
    path: str = ""


@dataclass
class Pattern:
    nodes: list[Node] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass
class Reach:
    patterns: list[Pattern] = field(default_factory=list)
    # Every word and text of the query, since any may name a property.
    words: set[str] = field(default_factory=set)
    # The variables of which any property may be read.
    whole: set[str] = field(default_factory=set)
    # Any this many matches of the one pattern will do.
    enough: int | None = None


def everything() -> Reach:
    lone, source, target = Node(), Node(), Node()
    return Reach([Pattern([lone, source, target], [Step(source, target)])], whole={EVERY})
