"""The record of who decided what and why. Reasons are read from the ledger, and are nowhere else."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyRelation

from fincrime_graph.errors import refuse_all
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.access.redaction import MASK
from fincrime_graph.review.checks import check_user
from fincrime_graph.review.entries import Book
from fincrime_graph.review.handling import HANDLING
from fincrime_graph.review.tables import DECISION
from fincrime_graph.sql import literals
from fincrime_graph.storage.ledger import Ledger, open_ledger

_TEXTS = ("action", "left_key", "right_key", "state", "decided_by", "decided_at", "proposed_by")
_LOG = pa.schema(
    {"decision_id": pa.int64()}
    | dict.fromkeys(_TEXTS, pa.string())
    | {"undoes": pa.int64(), "is_proposal": pa.bool_(), "is_imported": pa.bool_(), "reason": pa.string()}
)


def decision_log(root: Path, keys: Collection[str]) -> pa.Table:
    """The decisions on a pair, or on all pairs of one record, oldest first."""
    rows = []
    with open_ledger(root) as ledger:
        book = Book(ledger)
        standing = {
            verdict.decision_id
            for pair, verdict in book.standing(keys).items()
            if {*keys} <= {pair.left_key, pair.right_key}
        }
        for decision in book.decisions(keys):
            awaits = decision.is_proposal and book.last(decision.pair) == decision
            state = "awaiting" if awaits else "standing" if decision.decision_id in standing else "past"
            rows.append(vars(decision) | decision.pair._asdict() | {"state": state})
    return pa.Table.from_pylist(rows, _LOG)


def visible_log(root: Path, session: Session, keys: Collection[str]) -> DuckDBPyRelation:
    """`decision_log` as a session's user may see it, by the keys that they were shown."""
    log = decision_log(root, [session.stored_key(key) for key in keys])
    if session.is_restricted:
        session.show("review.decisions")
    return restricted_log(session, log)


def restricted_log(session: Session, decisions: pa.Table) -> DuckDBPyRelation:
    """For a session that shows `review.decisions`. A reason is free text, so redaction masks it."""
    log = session.con.from_arrow(decisions)
    if not (session.user and session.is_restricted and len(decisions)):
        return log
    reason = f"if(reason is null, null, '{MASK}')" if session.user.is_redacted else "reason"
    shown = f"from review.decisions where decision_id in ({literals(decisions['decision_id'].to_pylist())})"
    return log.query(
        "log",
        f"""select log.* replace (shown.left_key as left_key, shown.right_key as right_key, {reason} as reason)
        from log inner join ({shown}) as shown using (decision_id) order by decision_id""",
    )


def erase_reasons(root: Path, numbers: Collection[int], user: str) -> None:
    check_user(user)
    with open_ledger(root) as ledger:
        refuse_all(
            [f"There is no decision {n}. See fcg review log." for n in numbers if not _has_reason(ledger, n)]
        )
        ledger.erase_text(numbers, user.strip())


def _has_reason(ledger: Ledger, number: int) -> bool:
    entries = ledger.entries(number - 1, number) if 0 < number <= ledger.position().sequence else ()
    return any(entry.kind in (DECISION, HANDLING) for entry in entries)
