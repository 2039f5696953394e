"""What a key names, and how a node's values are shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from fincrime_graph.explore.investigate.directory import CUSTOMER, ENTITY_KEY, ENTITY_NODE, Directory
from fincrime_graph.explore.investigate.packed import Row
from fincrime_graph.explore.network.elements import Node
from fincrime_graph.graph.types import ENTITY

# The longest of a page's lists. Its count is true, and the graph pages through the rest.
MOST_LISTED = 50


@dataclass(frozen=True)
class Link:
    """A node. Its id is text, since it has 63 bits."""

    id: str
    type: str
    key: str
    label: str


@dataclass(frozen=True)
class Fact:
    """A property. Of a golden record, `records` has the key that gave the value, or each item of a list."""

    name: str
    value: str | list[str]
    records: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Subject:
    node: Link
    # Its properties or, of an entity, its golden record.
    row: Row
    # An entity's first records.
    members: list[Row]
    # The keys of all its records, or its own.
    keys: list[str]

    @property
    def record_type(self) -> str:
        return CUSTOMER if self.node.type == ENTITY else self.node.type


def subjects(directory: Directory, key: str, node_type: str | None = None) -> list[Subject]:
    """Nodes of several types can share a key. Parties come first."""
    found = []
    if node_type in (None, ENTITY) and (members := directory.members(key)):
        golden = directory.golden_record(members[0])
        keys = [member["record_key"] for member in members]
        found.append(Subject(entity_link(members[0], golden), golden, members[:MOST_LISTED], keys))
    for name in directory.nodes:
        if node_type in (None, name) and (row := directory.rows(name, [key]).get(key)):
            found.append(Subject(link_to(name, row), row, [], [key]))
    return found


def resolved(directory: Directory, text: str) -> tuple[str | None, str | None]:
    """The key of the entity that an id stands for today, if any, and the id's kind if it is not a current one."""
    given = text.removeprefix(f"{ENTITY}:")
    for earlier in directory.earlier_ids.find("id", [given]):
        return earlier["entity_id"] and f"{ENTITY}:{earlier['entity_id']}", earlier["kind"]
    return text if directory.size(text) else f"{ENTITY}:{given}", None


def link_to(node_type: str, row: Row) -> Link:
    return Link(str(row["node_id"]), node_type, row["record_key"], row["label"] or row["record_key"])


def link_of(node: Node) -> Link:
    return Link(str(node.node_id), node.node_type, node.record_key, node.label or node.record_key)


def entity_link(member: Row, golden: Row) -> Link:
    name = member["label"] != member["record_key"] and golden["name"]
    return Link(
        str(member[ENTITY_NODE]), ENTITY, member[ENTITY_KEY], ", ".join(_texts(name or member[ENTITY_KEY]))
    )


def facts(row: Row, names: Iterable[str]) -> list[Fact]:
    """Those of these columns that have a value."""
    found = []
    for name in names:
        if texts := _texts(value := row.get(name)):
            found.append(Fact(name, texts if isinstance(value, list) else texts[0]))
    return found


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, dict):
        return [" ".join(_texts(list(value.values())))]
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    if isinstance(value, datetime):
        return [value.isoformat(" ", "seconds")]
    return [] if value is None or value == "" else [str(value)]
