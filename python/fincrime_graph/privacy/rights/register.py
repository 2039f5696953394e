"""What someone who handles requests looks up: who the person is, what keeps their data, and what was done."""

import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

from fincrime_graph.privacy.access import Permission
from fincrime_graph.privacy.lineage.sharing import SHARING
from fincrime_graph.privacy.rights import entries, retention, subjects
from fincrime_graph.privacy.rights.report import THE_PERSON
from fincrime_graph.privacy.rights.requests import earlier_erasure, held_keys, opened
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.privacy.rights.withholding import ERASURES, READMISSIONS, erasure_ids
from fincrime_graph.sql import literal, literals
from fincrime_graph.storage.ledger import open_ledger

MOST_FOUND, MOST_REQUESTS, MOST_WORDS = 25, 200, 8
_CUSTOMERS = "graph.customer"
_SHOWN = ("name", "date_of_birth", "national_id", "email", "phone", "address", "city")
_SEARCHED = """lower(strip_accents(concat_ws(
    ' ', record_key, name, date_of_birth, national_id, email, replace(phone, ' ', ''), postcode,
    other_names, other_emails, other_identifiers, replace(other_phones::varchar, ' ', ''))))"""


@dataclass(frozen=True)
class PartyRecord:
    """As it was last sent. `gone_on` is when its source stopped sending it."""

    key: str
    name: str | None
    date_of_birth: str | None
    national_id: str | None
    email: str | None
    phone: str | None
    address: str | None
    city: str | None
    gone_on: date | None


@dataclass(frozen=True)
class LegalHold:
    number: int
    placed_on: str
    placed_by: str
    reason: str | None


@dataclass(frozen=True)
class Person:
    records: list[PartyRecord]
    # The erasure that covers them, whether or not it has been carried out.
    erasure: int | None
    retention: list[str] = field(default_factory=list)
    holds: list[LegalHold] = field(default_factory=list)


@dataclass(frozen=True)
class SubjectRequest:
    kind: Literal["report", "erasure", "hold"]
    number: int
    state: Literal["delivered", "recorded", "erased", "readmitted", "standing", "released"]
    made_at: str
    made_by: str | None
    record_count: int
    # Those that are not erased.
    keys: list[str]
    reason: str | None = None


def find(root: Path, user: str | None, text: str) -> list[PartyRecord]:
    """The records that have ever held every word, with those that have left their source."""
    words = re.findall(r"[^\s,\0]+", text)[:MOST_WORDS]
    has_all = " and ".join(f"contains(text, lower(strip_accents({literal(word)})))" for word in words)
    with opened(root, user, "find", text, Permission.read) as (store, _):
        keys = store.column(f"""
            select record_key from (select record_key, {_SEARCHED} as text from {store.versions(_CUSTOMERS)})
            where {has_all or "false"}
            group by record_key order by record_key <> {literal(" ".join(words))}, record_key limit {MOST_FOUND}""")
        return _records(store, keys)


def person(root: Path, user: str | None, key: str, may_erase: bool) -> Person | None:
    """What keeps their data is only for those who may erase."""
    with opened(root, user, "look up", key, Permission.erase if may_erase else Permission.read) as (
        store,
        day,
    ):
        keys, erasure = subjects.records_of(store, key), earlier_erasure(store, key)
        if not (keys or erasure):
            return None
        records, number = _records(store, keys), erasure.erasure_id if erasure else None
        if not (keys and may_erase):
            return Person(records, number)
        subjects.choose_records(store, keys)
        with open_ledger(root) as ledger:
            standing = entries.standing_holds(ledger).values()
        digests = set(map(entries.key_digest, keys))
        holds = [LegalHold(h.hold_id, h.placed_on, h.user, h.reason) for h in standing if h.digests & digests]
        return Person(records, number, retention.obstacles(store, day, []).get(0, []), holds)


def requests_made(root: Path, user: str | None, may_erase: bool) -> list[SubjectRequest]:
    """The latest, first. Erasures and holds are only for those who may erase."""
    permission = Permission.erase if may_erase else Permission.read
    with opened(root, user, "requests", "", permission, SHARING) as (store, _):
        found = [*_reports(store), *(_erasures(store) + _holds(store) if may_erase else [])]
    found.sort(key=lambda each: each.made_at, reverse=True)
    return [
        each for n, each in enumerate(found) if n < MOST_REQUESTS or each.state in ("recorded", "standing")
    ]


def _records(store: Store, keys: list[str]) -> list[PartyRecord]:
    latest = (f"arg_max_null({name}::varchar, _date) filter (_change <> 'delete')" for name in _SHOWN)
    rows = store.con.execute(f"""
        select record_key, {", ".join(latest)}, {subjects.GONE_ON}
        from {store.versions(_CUSTOMERS)} where record_key in ({literals(keys) or "null"})
        group by record_key""").fetchall()
    return sorted((PartyRecord(*row) for row in rows), key=lambda record: keys.index(record.key))


def _reports(store: Store) -> list[SubjectRequest]:
    with open_ledger(store.root) as ledger:
        erased = entries.digests_of(entries.read_erasures(ledger), entries.Mark.customer)
    rows = store.con.execute(f"""
        select export_id, shared_at, shared_by, list(record_key order by record_key) from {SHARING}
        where recipient = {literal(THE_PERSON)} and export_id is not null
        group by all order by export_id desc limit {MOST_REQUESTS}""").fetchall()
    return [
        SubjectRequest(
            "report",
            number,
            "delivered",
            at.isoformat(),
            by,
            len(keys),
            [key for key in keys if entries.key_digest(key) not in erased],
        )
        for number, at, by, keys in rows
    ]


def _erasures(store: Store) -> list[SubjectRequest]:
    done, ended = erasure_ids(store, ERASURES), erasure_ids(store, READMISSIONS)
    with open_ledger(store.root) as ledger:
        erasures = entries.read_erasures(ledger)
    return [
        SubjectRequest(
            "erasure",
            each.erasure_id,
            "readmitted" if each.erasure_id in ended else "erased" if each.erasure_id in done else "recorded",
            each.recorded_at,
            each.user,
            len(each.marks[entries.Mark.customer]),
            [],
            each.reason,
        )
        for each in erasures
    ]


def _holds(store: Store) -> list[SubjectRequest]:
    with open_ledger(store.root) as ledger:
        placed, standing = entries.all_holds(ledger), entries.standing_holds(ledger)
    keys = held_keys(store, standing.values())
    return [
        SubjectRequest(
            "hold",
            number,
            "standing" if number in standing else "released",
            hold.placed_at,
            hold.user,
            len(hold.digests),
            keys.get(number, []),
            hold.reason,
        )
        for number, hold in placed.items()
    ]
