"""Decisions as the ledger holds them, read pair by pair. `tables` reads them all at once."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from fincrime_graph.review.tables import DECISION, SIGHTING
from fincrime_graph.storage.ledger import Entry, Ledger, NewEntry

Action = Literal["approve", "reject", "merge", "split", "undo"]


class Pair(NamedTuple):
    left_type: str
    left_key: str
    right_type: str
    right_key: str

    @classmethod
    def of_customers(cls, one: str, other: str) -> "Pair":
        return cls("customer", min(one, other), "customer", max(one, other))

    @property
    def is_of_customers(self) -> bool:
        return self.left_type == self.right_type == "customer"

    @property
    def ends(self) -> list[tuple[str, str]]:
        return [self[:2], self[2:]]

    @property
    def subjects(self) -> list[str]:
        """The keys that it is found by. A list entry can have any number of hits, so it is not one."""
        return [self.left_key, self.right_key] if self.left_type == self.right_type else [self.left_key]


@dataclass(frozen=True)
class Verdict:
    """With no `is_match`, the absence of one. Its `decision_id` is left empty by the entry that makes it."""

    is_match: bool | None = None
    decision_id: int | None = None
    seen: dict[str, Any] | None = None
    shown: dict[str, Any] | None = None


Verdicts = dict[Pair, Verdict]


@dataclass(frozen=True)
class Decision:
    action: Action
    # The pair that it is listed under. A merge or a split has verdicts on others too.
    pair: Pair
    decided_by: str
    decided_at: str
    reason: str | None
    verdicts: Verdicts = field(default_factory=dict)
    # The records that a split takes out.
    keys: list[str] = field(default_factory=list)
    undoes: int | None = None
    is_proposal: bool = False
    proposed_by: str | None = None
    is_imported: bool = False
    decision_id: int = 0

    def to_entry(self) -> NewEntry:
        apart = ("pair", "reason", "verdicts", "decision_id")
        body = {name: value for name, value in vars(self).items() if name not in apart}
        verdicts = [pair._asdict() | asdict(verdict) for pair, verdict in self.verdicts.items()]
        subjects = {key for pair in (self.pair, *self.verdicts) for key in pair.subjects}
        text = json.dumps(self.pair._asdict() | body | {"verdicts": verdicts}, separators=(",", ":"))
        return NewEntry(DECISION, text, self.reason, subjects)

    @classmethod
    def from_entry(cls, entry: Entry) -> "Decision":
        body = json.loads(entry.body)
        pair = _take_pair(body)
        body["verdicts"] = _verdicts(entry)
        return cls(pair=pair, reason=entry.text, decision_id=entry.sequence, **body)


def _take_pair(fields: dict[str, Any]) -> Pair:
    return Pair(*map(fields.pop, Pair._fields))


def _verdicts(entry: Entry) -> Verdicts:
    found = {_take_pair(fields): Verdict(**fields) for fields in json.loads(entry.body)["verdicts"]}
    return {pair: replace(one, decision_id=one.decision_id or entry.sequence) for pair, one in found.items()}


class Book:
    """The decisions in a ledger, by its index, so that a look-up does not slow with their number."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._parsed: dict[int, Verdicts] = {}

    def decision(self, number: int) -> Decision | None:
        if not 0 < number <= self._ledger.position().sequence:
            return None
        found = [entry for entry in self._ledger.entries(number - 1, number) if entry.kind == DECISION]
        return Decision.from_entry(found[0]) if found else None

    def made_since(self, position: int, keys: Iterable[str]) -> list[Decision]:
        """The decisions that these keys find, oldest first."""
        entries = {entry for key in keys for entry in self._ledger.about(key) if entry.sequence > position}
        return [Decision.from_entry(entry) for entry in sorted(entries) if entry.kind == DECISION]

    def undone_since(self, position: int, keys: Collection[str]) -> list[int]:
        """The decisions up to a position that were undone after it, leaving two of these records unapproved."""
        return [
            decision.undoes
            for decision in self.made_since(position, keys)
            if decision.undoes and decision.undoes <= position
            if any(
                pair.is_of_customers and not verdict.is_match and {*pair.subjects} <= {*keys}
                for pair, verdict in decision.verdicts.items()
            )
        ]

    def decisions(self, keys: Collection[str]) -> list[Decision]:
        """Those on a pair that has all of one or two keys, oldest first."""
        return [
            decision
            for decision in self.made_since(0, keys)
            if any({*keys} <= {pair.left_key, pair.right_key} for pair in (decision.pair, *decision.verdicts))
        ]

    def last(self, pair: Pair) -> Decision | None:
        """The latest decision or proposal that is listed under a pair."""
        return next((one for one in reversed(self.made_since(0, [pair.left_key])) if one.pair == pair), None)

    def standing(self, keys: Iterable[str], before: int | None = None) -> Verdicts:
        """The verdicts on the pairs that these keys find: now, or before an entry was made."""
        found: Verdicts = {}
        for key in keys:
            for entry in self._ledger.about(key):
                if entry.kind in (DECISION, SIGHTING) and (before is None or entry.sequence < before):
                    if entry.sequence not in self._parsed:
                        self._parsed[entry.sequence] = _verdicts(entry)
                    found |= {p: v for p, v in self._parsed[entry.sequence].items() if key in p.subjects}
        return {pair: verdict for pair, verdict in found.items() if verdict.is_match is not None}

    def chained(self, keys: Iterable[str], changes: Verdicts) -> Verdicts:
        """The verdicts on all customers that approvals join to these, once `changes` are made."""
        found: Verdicts = {}
        visited, todo = set(), set(keys)
        while todo:
            visited |= todo
            found = found | self.standing(todo) | changes
            joined = (pair for pair, verdict in found.items() if verdict.is_match and pair.is_of_customers)
            todo = {key for pair in joined for key in pair.subjects} - visited
        return {pair: one for pair, one in found.items() if pair.is_of_customers and one.is_match is not None}
