"""All that is known of one node."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from fincrime_graph.explore.investigate import activity, likenesses
from fincrime_graph.explore.investigate.activity import Transaction
from fincrime_graph.explore.investigate.directory import CUSTOMER
from fincrime_graph.explore.investigate.likenesses import Likeness
from fincrime_graph.explore.investigate.metrics import Metrics, metrics_of
from fincrime_graph.explore.investigate.profile import Profile, Some, profile
from fincrime_graph.explore.investigate.subjects import Link, resolved, subjects
from fincrime_graph.explore.network.tables import NODE_METRICS
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import open_session
from fincrime_graph.privacy.lineage.trace import trace
from fincrime_graph.resolve.entities import history as past
from fincrime_graph.workbench import indexes
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.indexes import NO_SUCH_NODE, Key, NodeType
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api/entity", tags=["Investigating"])

Limit = Annotated[int, Query(ge=1, le=500)]
Offset = Annotated[int, Query(ge=0, le=100_000_000)]


class Page(BaseModel):
    profile: Profile | None = Field(description="Null for an earlier entity id whose records have all left.")
    earlier_id: str | None = Field(
        description="`retired`, `former` or `withdrawn`, if the key was such an id."
    )
    others: list[Link] = Field(description="Nodes of other types that have this key.")
    hits: Some[Likeness]


class Origin(BaseModel):
    property: str
    value: str
    taken_from: str | None = Field(description="The record that gave a golden value.")
    source: str | None
    file: str | None = Field(description="Null for a redacted user.")
    line: int | None
    loaded_on: str | None


class Change(BaseModel):
    business_date: str
    subject: str
    key: str
    change: str
    property: str | None
    before: str | None
    after: str | None


@router.get("")
def entity(visit: Visiting, key: Key, type: NodeType = None) -> Page:
    """A node's values, members, ties, alerts and hits. `key` can also be any id that an entity has or had."""
    with visit.reading("entity", key) as read:
        directory, earlier = read.viewpoint.kept(indexes.directory), None
        if not (found := subjects(directory, key)):
            current, earlier = resolved(directory, key)
            found = subjects(directory, current, ENTITY) if current else []
        chosen = next((each for each in found if type in (None, each.node.type)), None)
        if not chosen:
            if earlier:
                return Page(profile=None, earlier_id=earlier, others=[], hits=Some(0, []))
            raise NotFound(NO_SUCH_NODE)
        with read.viewpoint.session(decisions=True) as session:
            hits = likenesses.hits(session.con, directory, chosen)
        others = [each.node for each in found if each is not chosen]
        return Page(profile=profile(directory, chosen), earlier_id=earlier, others=others, hits=hits)


@router.get("/matches")
def matches(visit: Visiting, key: Key, type: NodeType = None) -> Some[Likeness]:
    """Its records' matches, pending ones first, without the accepted ones inside the entity."""
    with visit.reading("entity matches", key) as read:
        subject = indexes.subject(read.viewpoint, key, type)
        with read.viewpoint.session(decisions=True) as session:
            return likenesses.matches(session.con, read.viewpoint.kept(indexes.directory), subject)


@router.get("/origins")
def origins(visit: Visiting, key: Key, type: NodeType = None) -> list[Origin]:
    """The file and line of each value, as `fcg trace` gives them."""
    with visit.reading("entity origins", key) as read:
        node = indexes.subject(read.viewpoint, key, type).node
        # Tracing takes the session for itself, and decisions would wait for the shared one.
        with open_session(visit.workbench.root, visit.user.name) as session:
            found = trace(session, node.type, [key])
        read.entry.rows = len(found)
        return [
            Origin(**each._asdict() | {"loaded_on": each.loaded_on and str(each.loaded_on)}) for each in found
        ]


@router.get("/history")
def history(visit: Visiting, key: Key, limit: Limit = 200, offset: Offset = 0) -> Some[Change]:
    """What changed on which date, the latest first, as `fcg history` gives it. Also for what has been deleted."""
    with visit.reading("entity history", key) as read, read.viewpoint.cursor() as con:
        changes = sorted(past.history(con, key), key=lambda change: change.business_date, reverse=True)
        page = changes[offset : offset + limit]
        return Some(
            len(changes),
            [Change(**each._asdict() | {"business_date": str(each.business_date)}) for each in page],
        )


@router.get("/transactions")
def transactions(
    visit: Visiting, key: Key, type: NodeType = None, limit: Limit = 50, offset: Offset = 0
) -> Some[Transaction]:
    """Those of an account or counterparty, or of all a party's accounts, within the graph's window."""
    with visit.reading("entity transactions", key) as read, read.viewpoint.cursor() as con:
        subject = indexes.subject(read.viewpoint, key, type)
        ids = [int(subject.node.id)]
        if subject.record_type == CUSTOMER:
            ids = activity.account_ids(read.viewpoint.kept(indexes.directory), subject)
        found = activity.transactions(
            con, indexes.network(read.viewpoint, decisions=False), ids, limit, offset
        )
        read.entry.rows = len(found.items)
        return found


@router.get("/metrics")
def metrics(visit: Visiting, key: Key, type: NodeType = None) -> list[Metrics]:
    """Those of the node, or of a party's records and accounts. None for a user whose records are limited."""
    with visit.reading("entity metrics", key) as read:
        viewpoint = read.viewpoint
        subject = indexes.subject(viewpoint, key, type)
        if not (visit.user.sees_all_records and NODE_METRICS in viewpoint.manifest.tables):
            return []
        return metrics_of(viewpoint.kept(indexes.metrics), viewpoint.kept(indexes.directory), subject)
