"""Who has a pair, and whether it is escalated. These are ledger entries that change no verdict."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Session
from fincrime_graph.review.checks import Conflict, check_text, same_person
from fincrime_graph.review.entries import Book, Pair
from fincrime_graph.review.tables import PAIR, PAIR_COLUMNS
from fincrime_graph.sql import registered
from fincrime_graph.storage.ledger import Entry, Ledger, NewEntry, open_ledger

# The kind of entry, and a subject by which all of them are found.
HANDLING = "handling"
Step = Literal["assign", "escalate", "de-escalate"]

_STEPS = pa.schema(
    {"sequence": pa.int64()} | dict.fromkeys([*PAIR_COLUMNS, "step", "user", "to"], pa.string())
)


@dataclass(frozen=True)
class Handling:
    step: Step
    user: str
    # To assign to nobody releases the pair.
    to: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if self.note or self.step == "escalate":
            check_text(self.note or "", "a note")


class Handled(NamedTuple):
    sequence: int
    recorded_at: str
    step: Step
    user: str
    to: str | None
    note: str | None


def handle(
    root: Path, pairs: Collection[Pair], handling: Handling, looked_at: int
) -> dict[Pair, int | Refusal]:
    """Each pair's entry, or the conflict with what someone else did to it after `looked_at`."""
    fields = {"step": handling.step, "user": handling.user, "to": handling.to}
    results: dict[Pair, int | Refusal] = {}
    with open_ledger(root, create=True) as ledger, ledger.writing():
        for pair in pairs:
            if conflict := _conflict(ledger, pair, handling, looked_at):
                results[pair] = Conflict(f"{conflict} in the meantime. Nothing was recorded.")
                continue
            body, note = json.dumps(pair._asdict() | fields), (handling.note or "").strip() or None
            results[pair] = ledger.append(
                [NewEntry(HANDLING, body, note, [HANDLING, *pair.subjects])]
            ).sequence
    return results


def steps_on(ledger: Ledger, pair: Pair) -> list[Handled]:
    """Oldest first."""
    bodies = (
        (entry, json.loads(entry.body)) for entry in ledger.about(pair.left_key) if entry.kind == HANDLING
    )
    return [
        Handled(entry.sequence, entry.recorded_at, body["step"], body["user"], body["to"], entry.text)
        for entry, body in bodies
        if tuple(map(body.get, Pair._fields)) == pair
    ]


def show_handling(session: Session, table: str, after: int | None = None) -> None:
    """Make a table of each pair's `assigned_to` and escalation, or bring it up to date from a ledger position.

    It has the user's keys, but hidden pairs too, so join it to pairs that they may see.
    """
    with open_ledger(session.root) as ledger:
        steps = _steps(ledger.about(HANDLING) if after is None else ledger.entries(after))
    if after is not None and not len(steps):
        return
    keys = ", ".join(
        f"{session.shown_key(f'{end}_type', f'{end}_key')} as {end}_key" for end in ("left", "right")
    )
    new = f"select * replace ({keys}) from new_steps"
    with registered(session.con, new_steps=steps):
        session.con.execute(
            f"create table {table}_steps as {new}" if after is None else f"insert into {table}_steps {new}"
        )
    # A ruleset may list a pair the other way round.
    session.con.execute(f"""
        create or replace table {table} as
        with latest as (
            select
                {PAIR},
                arg_max_null("to", sequence) filter (step = 'assign') as assigned_to,
                arg_max_null(if(step = 'escalate', "user", null), sequence) filter (step <> 'assign') as escalated_by,
                max(sequence) filter (step <> 'assign') as escalation_id
            from {table}_steps group by all
        )
        from latest
        union all
        select right_type, right_key, left_type, left_key, assigned_to, escalated_by, escalation_id from latest""")


def _steps(entries: Iterable[Entry]) -> pa.Table:
    rows = [json.loads(each.body) | {"sequence": each.sequence} for each in entries if each.kind == HANDLING]
    return pa.Table.from_pylist(rows, _STEPS)


def _conflict(ledger: Ledger, pair: Pair, handling: Handling, looked_at: int) -> str | None:
    for other in Book(ledger).made_since(looked_at, [pair.left_key]):
        if pair in {other.pair, *other.verdicts} and not same_person(other.decided_by, handling.user):
            return f"{other.decided_by} made decision {other.decision_id} ({other.action}) on this pair"
    for step in steps_on(ledger, pair):
        is_alike = (step.step == "assign") == (handling.step == "assign")
        if step.sequence > looked_at and is_alike and not same_person(step.user, handling.user):
            return (
                f"{step.user} changed this pair's {'assignment' if step.step == 'assign' else 'escalation'}"
            )
    return None
