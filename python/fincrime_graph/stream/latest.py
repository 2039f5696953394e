"""The stream's latest alerts as one user sees them, with their places and customers."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.access import Session
from fincrime_graph.monitoring.tables import (
    ALERT_COLUMNS,
    SOURCE,
    STREAM_ACCOUNT_KEY,
    as_raised,
    first_of_each,
)
from fincrime_graph.sql import identifiers, registered
from fincrime_graph.stream.customers import Customers
from fincrime_graph.stream.places import PLACES
from fincrime_graph.stream.store import Kind, joined, open_store

# A poll looks no further back, however few of these the user may see.
WINDOW = 10_000

_PLACES = [name for names in PLACES.values() for name in names]


@dataclass(frozen=True)
class Place:
    lat: float
    lon: float


@dataclass(frozen=True)
class Holder:
    customer_key: str
    name: str | None
    phone: str | None
    role: str | None


@dataclass(frozen=True)
class Alert:
    """`places` has that of the transaction, and then that of the related one. A hidden value is null."""

    alert_id: str | None
    rule: str
    severity: str | None
    ts: datetime | None
    account_id: str | None
    # Null unless the account has a page.
    account_key: str | None
    transaction_id: str | None
    related_transaction_id: str | None
    evidence: dict[str, Any]
    places: list[Place]
    customers: list[Holder]
    card_type: str | None
    masked_card: str | None


@dataclass(frozen=True)
class Latest:
    alerts: list[Alert]
    # Those that have raised a recent alert which the user may see.
    rules: list[str]
    shows_places: bool


class Onlooker:
    """It keeps no alert between polls, so an erased one is gone at the next. Threads can share it."""

    def __init__(self, session: Session) -> None:
        self._root, self._con = session.root, session.con.cursor()
        self._customers = Customers.read(session)
        self._shows_places = all(
            session.shown("transaction", name).strip('"') == name for name in ("lat", "lon")
        )
        keyed = f"select *, {STREAM_ACCOUNT_KEY} as account_key from recent_alerts"
        raised = as_raised(first_of_each(keyed), "'stream'")
        # Redaction leaves other columns as they are, and may hide the id that would bring them back.
        others = f"select alert_id, sequence, {identifiers(_PLACES)} from ({first_of_each(keyed)})"
        self._visible = session.shown_alerts(f"from ({raised}) inner join ({others}) using (alert_id)")

    def latest(self, limit: int, rule: str | None) -> Latest:
        if (recent := self._recent()) is None:
            return Latest([], [], self._shows_places)
        with self._con.cursor() as con, registered(con, recent_alerts=recent):
            visible = con.execute(self._visible).to_arrow_table()
        rules = sorted(visible["rule"].unique().to_pylist())
        if rule:
            visible = visible.filter(pc.field("rule") == rule)
        order = [(name, "descending") for name in ("sequence", "ts", "alert_id")]
        rows = visible.sort_by(order).slice(0, limit)
        added = self._customers.of(rows["account_id"]).to_pylist()
        known = self._customers.has(rows["account_id"])
        alerts = list(map(self._alert, rows.to_pylist(), added, known))
        return Latest(alerts, rules, self._shows_places)

    def _recent(self) -> pa.Table | None:
        parts, rows = [pa.schema(dict.fromkeys(_PLACES, pa.float64())).empty_table()], 0
        with open_store(self._root) as store, store.reading():
            for sequence in reversed(store.sequences(Kind.alerts)):
                if rows >= WINDOW:
                    break
                parts.append(store.get(Kind.alerts, sequence))
                rows += len(parts[-1])
        return joined(parts[::-1]).slice(max(rows - WINDOW, 0)) if rows else None

    def _alert(self, row: dict[str, Any], added: dict[str, Any], is_known: bool) -> Alert:
        places = [
            Place(row[lat], row[lon]) for lat, lon in PLACES.values() if None not in (row[lat], row[lon])
        ]
        evidence = json.loads(row["evidence"] or "{}", parse_constant=lambda _: None)
        shown = {name: row[name] for name in ALERT_COLUMNS} | added
        shown |= {
            "ts": row["ts"].replace(tzinfo=UTC) if isinstance(row["ts"], datetime) else None,
            "account_key": f"{SOURCE}:{row['account_id']}" if is_known else None,
            "evidence": evidence,
            "places": places if self._shows_places and row["lat"] is not None else [],
            "customers": [Holder(**each) for each in added["customers"]],
        }
        return Alert(**shown)
