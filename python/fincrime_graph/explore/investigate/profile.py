"""What a node's page first shows."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, TypeVar

from fincrime_graph.explore.investigate.directory import (
    ACCOUNT,
    CUSTOMER,
    ENTITY_ID,
    ENTITY_KEY,
    ENTITY_NODE,
    Directory,
)
from fincrime_graph.explore.investigate.packed import Row
from fincrime_graph.explore.investigate.subjects import (
    MOST_LISTED,
    Fact,
    Link,
    Subject,
    entity_link,
    facts,
    link_to,
)
from fincrime_graph.graph.types import ENDS, ENTITY

T = TypeVar("T")

_UNSHOWN = {"node_id", "record_key", "label", "birth_periods", ENTITY_ID, ENTITY_KEY, ENTITY_NODE}
# Of a hub's edges. The rest are only counted, parallel ones too.
_MOST_READ = 200
_OF_A_TIE = ("account_type", "currency", "card_number", "opened_on", "closed_on")


@dataclass(frozen=True)
class Some(Generic[T]):
    """The first of `total`."""

    total: int
    items: list[T]


@dataclass(frozen=True)
class Record:
    node: Link
    facts: list[Fact]


@dataclass(frozen=True)
class Tie:
    """`direction` is `out` when the edge starts at the page's node. `share` is a percentage owned."""

    node: Link
    direction: str
    how: list[str]
    share: float | None
    facts: list[Fact]


@dataclass(frozen=True)
class Alert:
    kind: str
    key: str
    title: str | None
    ts: datetime | None
    score: float | None
    customer_key: str | None
    account_key: str | None
    case_key: str | None
    case_status: str | None
    # Of a monitoring rule's alert. The evidence is a JSON object.
    severity: str | None
    evidence: str | None


@dataclass(frozen=True)
class Profile:
    """`facts` is an entity's golden record. `entity` is a customer's, and `ties` is by edge type."""

    node: Link
    facts: list[Fact]
    entity: Link | None
    members: Some[Record]
    ties: dict[str, Some[Tie]]
    alerts: Some[Alert]


def profile(directory: Directory, subject: Subject) -> Profile:
    row, entity = subject.row, None
    if subject.node.type == CUSTOMER and row[ENTITY_KEY]:
        entity = entity_link(row, directory.golden_record(row))
    members = [Record(link_to(CUSTOMER, member), properties(member)) for member in subject.members]
    return Profile(
        subject.node,
        described(directory, subject),
        entity,
        Some(len(subject.keys) if members else 0, members),
        {name: ties for name in directory.ties if (ties := _ties(directory, subject, name)).total},
        _alerts(directory, subject),
    )


def described(directory: Directory, subject: Subject) -> list[Fact]:
    if subject.node.type != ENTITY:
        return properties(subject.row)
    golden = []
    for each in directory.attributes:
        origin = subject.row[each.origin]
        for fact in facts(subject.row, [each.column]):
            times = len(fact.value) if isinstance(fact.value, list) else 1
            golden.append(replace(fact, records=origin if isinstance(origin, list) else [origin] * times))
    return golden


def properties(row: Row) -> list[Fact]:
    return facts(row, [name for name in row if name not in _UNSHOWN])


def account_keys(directory: Directory, subject: Subject) -> list[str]:
    if subject.record_type != CUSTOMER:
        return subject.keys if subject.record_type == ACCOUNT else []
    return sorted(
        {row["target_key"] for row in directory.ties["has_account"].find("source_key", subject.keys)}
    )


def _ties(directory: Directory, subject: Subject, edge_type: str) -> Some[Tie]:
    edges: dict[tuple[str, str, str], list[Row]] = {}
    stored, unread = directory.ties[edge_type], 0
    for direction, (near, far) in (("out", ENDS), ("in", ENDS[::-1])):
        numbers = stored.numbers(f"{near}_key", subject.keys).tolist()
        unread += len(numbers[_MOST_READ:])
        for edge in stored.take(numbers[:_MOST_READ]):
            if edge[f"{near}_type"] == subject.record_type and edge[f"{near}_key"] in subject.keys:
                edges.setdefault((direction, edge[f"{far}_type"], edge[f"{far}_key"]), []).append(edge)
    shown = sorted(edges)[:MOST_LISTED]
    rows = {
        kind: directory.rows(kind, [key for _, other, key in shown if other == kind])
        for kind in {kind for _, kind, _ in shown}
    }
    ties = []
    for direction, kind, key in shown:
        if row := rows[kind].get(key):
            parallel = edges[direction, kind, key]
            how = sorted({edge["how"] for edge in parallel if edge["how"]})
            share = max((edge["share"] for edge in parallel if edge["share"] is not None), default=None)
            ties.append(Tie(link_to(kind, row), direction, how, share, facts(row, _OF_A_TIE)))
    return Some(len(edges) + unread, ties)


def _alerts(directory: Directory, subject: Subject) -> Some[Alert]:
    """The latest of those on the node itself or on its accounts."""
    about = {"account_key": account_keys(directory, subject)}
    if subject.record_type in (CUSTOMER, "case"):
        about[f"{subject.record_type}_key"] = subject.keys
    numbers = {n for column, keys in about.items() for n in directory.alerts.numbers(column, keys).tolist()}
    return Some(len(numbers), [Alert(**row) for row in directory.alerts.take(sorted(numbers)[:MOST_LISTED])])
