"""Who decides, and what stops a decision."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Denied
from fincrime_graph.review.chains import contradictions
from fincrime_graph.review.entries import Book, Decision, Pair, Verdicts

LONGEST_USER = 200
LONGEST_REASON = 10_000


class Conflict(Refusal):
    """Someone else decided the pair after the reviewer looked at it."""


@dataclass(frozen=True)
class Reviewer:
    """Who decides and why. `looked_at` is the ledger's position when they saw the pair."""

    user: str
    reason: str
    looked_at: int
    # Whether they may see all these nodes, given by type and key.
    sees: Callable[[Collection[tuple[str, str]]], bool] = lambda _: True

    def __post_init__(self) -> None:
        check_user(self.user)
        check_text(self.reason, "a reason")

    def sees_pairs(self, pairs: Collection[Pair]) -> bool:
        return self.sees({end for pair in pairs for end in pair.ends})


def check_text(text: str, what: str) -> None:
    if not 0 < len(text.strip()) <= LONGEST_REASON or "Cs" in map(unicodedata.category, text):
        raise Refusal(f"Give {what}, as UTF-8 text of at most {LONGEST_REASON:,} characters.")


def check_user(user: str) -> None:
    if not (0 < len(user.strip()) <= LONGEST_USER and user.isprintable()):
        raise Refusal(f"Name the user, in at most {LONGEST_USER} printable characters.")


def same_person(one: str, other: str) -> bool:
    return (
        len({"".join(unicodedata.normalize("NFKC", name).casefold().split()) for name in (one, other)}) == 1
    )


def visible_decision(book: Book, number: int, by: Reviewer) -> Decision:
    """One on a hidden record is refused as an absent one is."""
    found = book.decision(number)
    if not (found and by.sees_pairs([found.pair])):
        raise Refusal(
            f"There is no decision {number}, or it is on a record that you may not see. See fcg review log."
        )
    return found


def refuse_unseen(decision: Decision, by: Reviewer) -> None:
    if not by.sees_pairs({decision.pair, *decision.verdicts}):
        raise Denied(f"This would decide on a record that {by.user} may not see. Nothing was recorded.")


def refuse_conflicts(book: Book, decision: Decision, by: Reviewer) -> None:
    pairs = {decision.pair, *decision.verdicts}
    for other in book.made_since(by.looked_at, {pair.left_key for pair in pairs}):
        if pairs & {other.pair, *other.verdicts} and not same_person(other.decided_by, by.user):
            raise Conflict(
                f"{other.decided_by} made decision {other.decision_id} ({other.action}) on this pair in the "
                "meantime. Nothing was recorded. Look at the pair again."
            )


def refuse_contradictions(book: Book, changes: Verdicts) -> None:
    keys = {key for pair in changes if pair.is_of_customers for key in pair.subjects}
    links = [
        (pair.left_key, pair.right_key, bool(one.is_match), "" if pair in changes else str(one.decision_id))
        for pair, one in book.chained(keys, changes).items()
    ]
    for rejection, *approvals in contradictions(links):
        if rejection:
            raise Refusal(
                f"This would join two records that decision {rejection} keeps apart. Nothing was recorded. "
                f"Undo {' or '.join(filter(None, [rejection, *approvals]))} first."
            )
        raise Refusal(
            "Approvals join records that this would keep apart. Nothing was recorded. "
            f"Undo {' or '.join(approvals)} first, or use fcg review split."
        )


def proposed_or_seconded(decision: Decision, last: Decision | None) -> Decision:
    """The same command from another person is the second approval."""
    same = ("action", "pair", "keys", "undoes")
    if not (last and last.is_proposal and all(getattr(last, n) == getattr(decision, n) for n in same)):
        return replace(decision, is_proposal=True, verdicts={})
    if same_person(last.decided_by, decision.decided_by):
        raise Refusal(f"You proposed this as decision {last.decision_id}. Another person must approve it.")
    return replace(decision, proposed_by=last.decided_by)
