"""Erasures and legal holds as the ledger keeps them. It knows records by digests, since a key can be an email."""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from duckdb import DuckDBPyConnection

from fincrime_graph.sql import literals, registered
from fincrime_graph.storage.ledger import Ledger, NewEntry

ERASURE, _HOLD, _RELEASE = "erasure", "legal hold", "legal hold released"
MARKS = "_marks"


class Mark(StrEnum):
    """What an erasure remembers, so that it is recognised when it comes again."""

    customer = "customer"
    account = "account"
    # Other people's transactions whose counterparty is the person, or an account that they shared.
    payment = "payment"
    joint_payment = "joint_payment"
    counterparty = "derived_entity"
    finding = "finding"
    # Their names, numbers and addresses that no other record has, for text that is not theirs alone.
    phrase = "phrase"
    # Their accounts and relationships on the day. Any other, or one that reopens, makes them a customer again.
    tie = "tie"
    closed_account = "closed_account"


def joined(*texts: str) -> str:
    return f"concat_ws(chr(31), {', '.join(texts)})"


def digest_of(*texts: str) -> str:
    """SQL for the digest of one or more SQL texts."""
    return f"sha256({joined(*texts)})"


def is_marked(text: str, *kinds: Mark) -> str:
    return f"{digest_of(text)} in (select digest from {MARKS} where kind in ({literals(kinds)}))"


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


@dataclass(frozen=True)
class Erasure:
    erased_on: date
    user: str
    marks: dict[str, list[str]]
    erasure_id: int = 0
    recorded_at: str = ""
    reason: str | None = None

    def to_entry(self, reason: str) -> NewEntry:
        body = {"erased_on": self.erased_on.isoformat(), "user": self.user, "marks": self.marks}
        return NewEntry(ERASURE, json.dumps(body), reason, [ERASURE])

    def covers(self, key: str) -> bool:
        return key_digest(key) in self.marks[Mark.customer]


def read_erasures(ledger: Ledger) -> list[Erasure]:
    bodies = ((entry, json.loads(entry.body)) for entry in ledger.about(ERASURE))
    return [
        Erasure(
            date.fromisoformat(body["erased_on"]),
            body["user"],
            body["marks"],
            entry.sequence,
            entry.recorded_at,
            entry.text,
        )
        for entry, body in bodies
    ]


def digests_of(erasures: Iterable[Erasure], kind: Mark) -> set[str]:
    return {digest for erasure in erasures for digest in erasure.marks.get(kind, [])}


def marking(con: DuckDBPyConnection, erasures: Iterable[Erasure]) -> AbstractContextManager[None]:
    """Shows their marks to SQL, as the table `MARKS`."""
    # Every query imports this module, and few need Arrow.
    import pyarrow as pa

    schema = pa.schema(
        {"erasure_id": pa.int64(), "erased_on": pa.date32(), "kind": pa.string(), "digest": pa.string()}
    )
    rows = [
        dict(zip(schema.names, (erasure.erasure_id, erasure.erased_on, kind, digest), strict=True))
        for erasure in erasures
        for kind, digests in erasure.marks.items()
        for digest in digests
    ]
    return registered(con, **{MARKS: pa.Table.from_pylist(rows, schema)})


@dataclass(frozen=True)
class Hold:
    hold_id: int
    placed_at: str
    user: str
    reason: str | None
    digests: frozenset[str]

    @property
    def placed_on(self) -> str:
        return self.placed_at[:10]

    def __str__(self) -> str:
        return f"legal hold {self.hold_id}, placed by {self.user} on {self.placed_on}: {self.reason}"


def hold_entry(keys: Collection[str], user: str, reason: str) -> NewEntry:
    body = {"user": user, "records": sorted(map(key_digest, keys))}
    return NewEntry(_HOLD, json.dumps(body), reason, [_HOLD, *keys])


def release_entry(hold_id: int, user: str, reason: str) -> NewEntry:
    return NewEntry(_RELEASE, json.dumps({"user": user, "hold": hold_id}), reason, [_HOLD])


def all_holds(ledger: Ledger) -> dict[int, Hold]:
    placed = ((entry, json.loads(entry.body)) for entry in ledger.about(_HOLD) if entry.kind == _HOLD)
    return {
        entry.sequence: Hold(
            entry.sequence, entry.recorded_at, body["user"], entry.text, frozenset(body["records"])
        )
        for entry, body in placed
    }


def standing_holds(ledger: Ledger) -> dict[int, Hold]:
    released = {json.loads(entry.body)["hold"] for entry in ledger.about(_HOLD) if entry.kind == _RELEASE}
    return {number: hold for number, hold in all_holds(ledger).items() if number not in released}
