"""Reading the review queue, and one pair of it."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query
from pydantic import BaseModel, Field

from fincrime_graph.privacy.access import Denied, Permission
from fincrime_graph.privacy.access.redaction import MASK
from fincrime_graph.review.charts import Chart, charts
from fincrime_graph.review.differences import Line, Record, side_by_side
from fincrime_graph.review.entries import Pair
from fincrime_graph.review.handling import steps_on
from fincrime_graph.review.queue import Kind, State
from fincrime_graph.review.record import decision_log, restricted_log
from fincrime_graph.sql import literals
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.workbench.api.decisions import Key, Position
from fincrime_graph.workbench.docket import Docket, Filter, Order, Row, prepare_desk
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/review", tags=["Review"])


class Wanted(BaseModel):
    state: State = Field(State.open, description="Open is pending, awaiting a second person, or reopened.")
    kind: Kind | None = None
    ruleset: Key | None = Field(None, description="A ruleset or a list.")
    text: Key | None = Field(None, description="Part of a label or a key.")
    min_score: float | None = Field(None, ge=0, le=1)
    min_age: int | None = Field(None, ge=0, le=100_000, description="In days.")
    assigned_to: Key | None = None
    unassigned: bool = False
    escalated: bool = False
    order: Order = Field(
        "priority", description="By priority, sanctions hits come first, then the highest scores."
    )
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=500)


class Item(BaseModel):
    kind: Kind
    kinds: list[Kind] = Field(description="A pair can be both a match and a hit.")
    left_type: str
    left_key: str
    left_label: str | None
    right_type: str
    right_key: str
    right_label: str | None
    rulesets: list[str]
    score: float | None
    is_sanctions: bool | None
    status: str | None = Field(description="Null for a proposal on a pair that no rule found.")
    decision_id: int | None
    reopened_by: str | None
    awaiting: str | None = Field(description="The action that awaits a second person.")
    proposal_id: int | None
    proposed_by: str | None
    waiting_since: date | None = Field(description="The business date on which it first awaited a person.")
    age_days: int | None
    assigned_to: str | None
    escalated_by: str | None


class Counts(BaseModel):
    """Of open pairs, whatever the filters."""

    open: int
    mine: int
    escalated: int
    awaiting: int
    reopened: int


class Listing(Position):
    total: int
    items: list[Item]
    counts: Counts
    rulesets: list[str]


class Finding(BaseModel):
    kind: Kind
    ruleset: str
    score: float | None
    charts: list[Chart]


class Event(BaseModel):
    number: int
    action: str
    user: str
    at: str
    text: str | None = Field(description="The reason or the note, unless it was erased.")
    state: str | None = Field(default=None, description="Of a decision: standing, awaiting or past.")
    proposed_by: str | None = None
    is_proposal: bool = False
    undoes: int | None = None
    to: str | None = None


class Sheet(Position):
    item: Item
    lines: list[Line]
    absent: list[str] = Field(description="The keys of records that are no longer published.")
    findings: list[Finding]
    events: list[Event]


@router.get("")
def listing(wanted: Annotated[Wanted, Query()], visit: Visiting, afterwards: BackgroundTasks) -> Listing:
    """The queue, with each pair once."""
    with visit.reading("review list", wanted.text or "") as read:
        docket, paging = read.viewpoint.kept(Docket), {"order", "offset", "limit"}
        looked_at, given, every = docket.catch_up(), Filter(**wanted.model_dump(exclude=paging)), Filter()
        items = docket.page(given, wanted.order, wanted.offset, wanted.limit)
        counts = docket.counts(
            total=given,
            open=every,
            mine=replace(every, assigned_to=visit.user.name),
            escalated=replace(every, escalated=True),
            awaiting=Filter(State.awaiting),
            reopened=Filter(State.reopened),
        )
        read.entry.rows = len(items)
        if Permission.decide in visit.user.permissions:
            afterwards.add_task(_prepare, visit)
        return Listing(
            looked_at=looked_at,
            publication=read.viewpoint.manifest.serial,
            total=counts.pop("total"),
            items=[Item(**row) for row in items],
            counts=Counts(**counts),
            rulesets=docket.rulesets,
        )


@router.get("/pair")
def pair(left: Annotated[Key, Query()], right: Annotated[Key, Query()], visit: Visiting) -> Sheet:
    """Two records side by side, with the evidence and what people have done. The keys go in either order."""
    with visit.reading("review pair", f"{left} {right}") as read:
        viewpoint, docket = read.viewpoint, read.viewpoint.kept(Docket)
        looked_at = docket.catch_up()
        if not (row := docket.item(left, right)):
            raise NotFound("These two are no match or hit that you can see.")
        item = Item(**row)
        ends = [(item.left_type, item.left_key), (item.right_type, item.right_key)]
        values = [docket.record(*end) for end in ends]
        with viewpoint.session() as session:
            records = [
                Record(kind, found or {}, partial(session.redaction, kind))
                for (kind, _), found in zip(ends, values, strict=True)
            ]
        read.entry.rows = 1
        return Sheet(
            looked_at=looked_at,
            publication=viewpoint.manifest.serial,
            item=item,
            lines=side_by_side(*records),
            absent=[key for (_, key), found in zip(ends, values, strict=True) if not found],
            findings=_findings(docket, item),
            events=_events(viewpoint, docket, item, visit.user.is_redacted),
        )


@router.get("/reviewers")
def reviewers(visit: Visiting) -> list[str]:
    """The users who may decide, to assign pairs to."""
    with (
        visit.reading("review reviewers", permission=Permission.decide),
        visit.as_owner() as owner,
        owner.cursor() as con,
    ):
        found = con.execute("""
            select user_name from config.users inner join config.roles on lower(users.role) = lower(roles.role)
            where decide order by lower(user_name)""")
        return [name for (name,) in found.fetchall()]


def _prepare(visit: Visit) -> None:
    with visit.as_owner() as owner:
        owner.kept(prepare_desk)


def _findings(docket: Docket, item: Item) -> list[Finding]:
    left, right = literals([item.left_key]), literals([item.right_key])
    queries = {
        Kind.hit: f"""select list as ruleset, score, evidence from matching.screening_hits
            where record_key = {left} and list_key = {right}""",
        Kind.match: f"""select ruleset, score, evidence from matching.matches
            where left_key = {left} and right_key = {right}""",
    }
    return [
        Finding(kind=kind, ruleset=row["ruleset"], score=row["score"], charts=charts(row["evidence"]))
        for kind, query in queries.items()
        if kind in item.kinds
        for row in docket.rows(f"{query} order by score desc, ruleset")
    ]


def _events(viewpoint: Viewpoint, docket: Docket, item: Item, is_redacted: bool) -> list[Event]:
    """Newest first."""
    try:
        keys = [docket.stored_key(key) for key in (item.left_key, item.right_key)]
    except Denied:
        return []
    decisions: list[Row] = []
    if len(log := decision_log(viewpoint.root, keys)):
        with viewpoint.session(decisions=True) as session:
            decisions = restricted_log(session, log).to_arrow_table().to_pylist()
    events = [
        Event(
            number=row["decision_id"], user=row["decided_by"], at=row["decided_at"], text=row["reason"], **row
        )
        for row in decisions
    ]
    with open_ledger(viewpoint.root) as ledger:
        ways = (
            Pair(item.left_type, keys[0], item.right_type, keys[1]),
            Pair(item.right_type, keys[1], item.left_type, keys[0]),
        )
        for step in (step for way in ways for step in steps_on(ledger, way)):
            note = MASK if step.note and is_redacted else step.note
            events.append(
                Event(
                    number=step.sequence,
                    action=step.step,
                    user=step.user,
                    at=step.recorded_at,
                    text=note,
                    to=step.to,
                )
            )
    return sorted(events, key=lambda event: -event.number)
