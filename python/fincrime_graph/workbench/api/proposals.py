"""Proposing a change of rules, and deciding on it."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Permission
from fincrime_graph.review.checks import LONGEST_REASON
from fincrime_graph.workbench.api.rulesets import Change, Version, editing, proposals_of
from fincrime_graph.workbench.editing.forms import Difference, RulesetForm, differences
from fincrime_graph.workbench.editing.proposals import Action, Proposal, Verdict
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/proposals", tags=["Rulesets"])

MOST_DECIDED = 200
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_REASON)]
_APPROVERS = """
    select user_name from config.users inner join config.roles on lower(users.role) = lower(roles.role)
    where edit_rules and lower(user_name) <> lower(?) order by all"""


class NewProposal(Change):
    version: Version = Field(description="That of the files on which the change was made.")
    reason: Reason


class Number(BaseModel):
    number: int = Field(ge=1, lt=2**63)


class ProposalDecision(Number):
    verdict: Verdict
    comment: Reason | None = Field(None, description="Needed to turn it down.")


class ShownProposal(Number):
    ruleset: str
    action: Action
    state: Verdict | Literal["open", "conflict"]
    proposed_by: str
    proposed_at: str
    reason: str | None = Field(description="Null once an erasure has removed it, with the form.")
    form: RulesetForm | None
    differences: list[Difference]
    decided_by: str | None
    decided_at: str | None
    comment: str | None


class ProposalList(BaseModel):
    proposals: list[ShownProposal]
    approvers: list[str] = Field(description="The other users who have edit_rules.")


@router.get("")
def proposals(visit: Visiting) -> ProposalList:
    """The latest proposals, and all that are open. One whose files have changed is a conflict."""
    with editing(visit, "proposals") as con:
        book = proposals_of(visit)
        version, made = book.files().version, reversed(book.all().values())
        return ProposalList(
            proposals=[
                _shown(visit, p, version) for n, p in enumerate(made) if n < MOST_DECIDED or not p.verdict
            ],
            approvers=[name for (name,) in con.execute(_APPROVERS, [visit.user.name]).fetchall()],
        )


@router.post("", status_code=201)
def propose(new: NewProposal, visit: Visiting) -> Number:
    """Records a change that passes the run's checks. The files stay as they are until it is approved."""
    with editing(visit, "propose", new.ruleset) as con:
        book = proposals_of(visit)
        return Number(
            number=book.propose(con, new.ruleset, new.form, new.version, visit.user.name, new.reason)
        )


@router.post("/decision", status_code=204)
def decide(decision: ProposalDecision, visit: Visiting) -> None:
    """Its proposer can withdraw it, and another user approve it or turn it down. Approval writes the seeds."""
    book, number, user = proposals_of(visit), decision.number, visit.user.name
    if decision.verdict == "approved":
        with editing(visit, "approve proposal", str(number)) as con:
            book.approve(con, number, user, decision.comment)
        return
    with visit.acting("close proposal", str(number), Permission.edit_rules):
        if decision.verdict == "turned_down" and not decision.comment:
            raise Refusal("Say in a comment why it is turned down.")
        book.close(number, decision.verdict, user, decision.comment)


def _shown(visit: Visit, proposal: Proposal, version: str) -> ShownProposal:
    def masked(text: str | None, author: str | None) -> str | None:
        """Free text can name a customer, as a decision's reason can."""
        return "****" if text and visit.user.is_redacted and author != visit.user.name else text

    return ShownProposal(
        number=proposal.number,
        ruleset=proposal.ruleset,
        action=proposal.action,
        state=proposal.verdict or ("open" if proposal.version == version else "conflict"),
        proposed_by=proposal.proposed_by,
        proposed_at=proposal.proposed_at,
        reason=masked(proposal.reason, proposal.proposed_by),
        form=proposal.after,
        differences=differences(proposal.before, proposal.after),
        decided_by=proposal.decided_by,
        decided_at=proposal.decided_at,
        comment=masked(proposal.comment, proposal.decided_by),
    )
