"""Deciding, assigning and escalating pairs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Permission, open_session
from fincrime_graph.review.acting import Acting
from fincrime_graph.review.checks import LONGEST_REASON, LONGEST_USER, Conflict
from fincrime_graph.review.desk import MOST_PAIRS, Outcome, position
from fincrime_graph.review.entries import Action, Pair
from fincrime_graph.review.handling import Handling, handle
from fincrime_graph.workbench.docket import Docket, open_desk
from fincrime_graph.workbench.guards import status_of
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/review", tags=["Review"])

MOST_AT_ONCE = 100
# SQL cannot hold a null character.
Key = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Text = Annotated[str, Field(max_length=LONGEST_REASON)]


class Position(BaseModel):
    looked_at: int = Field(
        ge=0,
        description="From the answer that showed the pair. If someone else has decided it since, the status is 409.",
    )
    publication: int | None = Field(
        None, description="From the same answer. If a date has been published since, the status is 409."
    )


class Reasoned(Position):
    reason: Text


class Keys(BaseModel):
    left: Key
    right: Key


class Judgement(Keys, Reasoned):
    action: Literal["approve", "reject"]


class Merge(Keys, Reasoned):
    pass


class Split(Reasoned):
    keys: list[Key] = Field(
        min_length=1, max_length=MOST_PAIRS, description="The records that leave their entity."
    )


class Numbered(Reasoned):
    decision_id: int


class Several(Position):
    pairs: list[Keys] = Field(min_length=1, max_length=MOST_AT_ONCE)


class Judgements(Several, Reasoned):
    action: Literal["approve", "reject"]


class Assignment(Several):
    to: str | None = Field(max_length=LONGEST_USER, description="A user's name, or null for nobody.")


class Escalation(Several):
    note: Text = ""
    escalated: bool = Field(True, description="False takes an escalation back, and needs no note.")


class Decided(BaseModel):
    decision_id: int
    action: Action
    is_proposal: bool = Field(description="It changes nothing until another person approves it.")
    pairs: int = Field(description="How many it decided.")
    superseded: list[int]

    @classmethod
    def of(cls, outcome: Outcome) -> "Decided":
        made = outcome.decision
        return cls(
            decision_id=made.decision_id,
            action=made.action,
            is_proposal=made.is_proposal,
            pairs=len(made.verdicts),
            superseded=outcome.superseded,
        )


class Result(Keys):
    status: int = Field(default=200, description="What a request for this pair alone would have answered.")
    detail: str | None = None
    decided: Decided | None = None

    def refuse(self, refusal: Refusal) -> None:
        self.status, self.detail = status_of(refusal), str(refusal)


@router.get("/position")
def now(visit: Visiting) -> Position:
    """Ask before showing records, and send it back with a merge or a split of them."""
    with visit.workbench.viewpoints.of(visit.user) as viewpoint:
        return Position(looked_at=position(viewpoint.root), publication=viewpoint.manifest.serial)


@router.post("/decide")
def decide(given: Judgement, visit: Visiting) -> Decided:
    """Approve or reject a match or a hit. Where two people are needed, the first one's is a proposal."""
    keys = [given.left, given.right]
    return _decided(visit, given.action, keys, given, lambda acting: acting.decide(given.action, keys))


@router.post("/merge")
def merge(given: Merge, visit: Visiting) -> Decided:
    """Join the whole entities of two customers. Entities show it after the next run."""
    keys = [given.left, given.right]
    return _decided(visit, "merge", keys, given, lambda acting: acting.decide("merge", keys))


@router.post("/split")
def split(given: Split, visit: Visiting) -> Decided:
    """Take records out of their entity. Entities show it after the next run."""
    return _decided(visit, "split", given.keys, given, lambda acting: acting.decide("split", given.keys))


@router.post("/undo")
def undo(given: Numbered, visit: Visiting) -> Decided:
    """Take a decision back, or withdraw a proposal."""
    return _decided(
        visit, "undo", [str(given.decision_id)], given, lambda acting: acting.undo(given.decision_id)
    )


@router.post("/second")
def second(given: Numbered, visit: Visiting) -> Decided:
    """Approve another person's proposal, which then holds."""
    number = given.decision_id
    return _decided(visit, "second", [str(number)], given, lambda acting: acting.second(number))


@router.post("/decide-all")
def decide_all(given: Judgements, visit: Visiting) -> list[Result]:
    """A decision on each pair. One that is refused does not stop the others."""
    results = _results(given)
    with _acting(visit, given.action, _keys(given), given, given.reason) as acting:
        for result in results:
            try:
                result.decided = Decided.of(acting.decide(given.action, [result.left, result.right]))
            except Refusal as refusal:
                result.refuse(refusal)
    return results


@router.post("/assign")
def assign(given: Assignment, visit: Visiting) -> list[Result]:
    """Give pairs to a user who may see and decide them. Others can still decide them."""
    with _acting(visit, "assign", _keys(given), given) as acting:
        to = None if given.to is None else visit.workbench.viewpoints.user(given.to)
        if to:
            to.require(Permission.decide)
        found = _pairs(acting, results := _results(given))
        if to and not to.sees_all_records and to.name != visit.user.name:
            with open_session(visit.workbench.root, to.name) as session:
                seen = session.visible({end for _, pair in found for end in pair.ends})
            for result, pair in found:
                if not seen.issuperset(pair.ends):
                    result.refuse(Refusal(f"{to.name} may not see this pair. Choose someone else."))
        _handle(visit, found, Handling("assign", visit.user.name, to.name if to else None), given)
    return results


@router.post("/escalate")
def escalate(given: Escalation, visit: Visiting) -> list[Result]:
    """Flag pairs, with a note, until they are decided."""
    with _acting(visit, "escalate", _keys(given), given) as acting:
        handling = Handling(
            "escalate" if given.escalated else "de-escalate", visit.user.name, note=given.note
        )
        _handle(visit, _pairs(acting, results := _results(given)), handling, given)
    return results


@contextmanager
def _acting(visit: Visit, command: str, keys: list[str], at: Position, reason: str = "") -> Iterator[Acting]:
    with (
        visit.reading(f"review {command}", " ".join(keys), Permission.decide) as read,
        visit.as_owner(read.viewpoint.manifest.serial) as owner,
    ):
        # A decision is recorded with the records as the desk sees them, which must be as its maker did.
        if {read.viewpoint.manifest.serial, at.publication or owner.manifest.serial} != {
            owner.manifest.serial
        }:
            raise Conflict("A run has published new data in the meantime. Nothing was recorded. Look again.")
        if at.looked_at > position(owner.root):
            raise Refusal("looked_at is past the end of the ledger. Send the one that came with the pair.")
        yield Acting(
            owner.kept(open_desk), read.viewpoint.kept(Docket), visit.user.name, reason, at.looked_at
        )


def _decided(
    visit: Visit, command: str, keys: list[str], given: Reasoned, act: Callable[[Acting], Outcome]
) -> Decided:
    with _acting(visit, command, keys, given, given.reason) as acting:
        return Decided.of(act(acting))


def _keys(given: Several) -> list[str]:
    return [key for pair in given.pairs for key in (pair.left, pair.right)]


def _results(given: Several) -> list[Result]:
    pairs = {frozenset((pair.left, pair.right)): pair for pair in given.pairs}
    return [Result(left=pair.left, right=pair.right) for pair in pairs.values()]


def _pairs(acting: Acting, results: list[Result]) -> list[tuple[Result, Pair]]:
    found = []
    for result in results:
        try:
            found.append((result, acting.pair(result.left, result.right)))
        except Refusal as refusal:
            result.refuse(refusal)
    return found


def _handle(visit: Visit, found: list[tuple[Result, Pair]], handling: Handling, at: Position) -> None:
    wanted = {pair: result for result, pair in found if not result.detail}
    for pair, outcome in handle(visit.workbench.root, wanted, handling, at.looked_at).items():
        if isinstance(outcome, Refusal):
            wanted[pair].refuse(outcome)
