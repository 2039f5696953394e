"""The stream's latest alerts as one user sees them, with their places and customers."""

import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.detect.monitoring.tables import (
    ALERT_COLUMNS,
    SOURCE,
    STREAM_ACCOUNT_KEY,
    as_raised,
    first_of_each,
)
from fincrime_graph.detect.stream.customers import Customers
from fincrime_graph.detect.stream.erasure import GENERATION
from fincrime_graph.detect.stream.places import PLACES
from fincrime_graph.detect.stream.store import SEQUENCE, Kind, Store, joined, open_store
from fincrime_graph.privacy.access import Session
from fincrime_graph.sql import identifiers, registered

# The page looks no further back, however few of these the user may see.
WINDOW = 10_000

_PLACES = [name for names in PLACES.values() for name in names]
_NONE_SEEN = pa.schema({"alert_id": pa.string(), SEQUENCE: pa.int64()}).empty_table()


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
    """A poll costs what was raised since the last, and after an erasure it begins anew. Threads can share it."""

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
        self._lock = threading.Lock()
        self._generation, self._last, self._seen = None, 0, _NONE_SEEN
        self._visible: pa.Table | None = None
        self._query = session.shown_alerts(f"from ({raised}) inner join ({others}) using (alert_id)")

    def latest(self, limit: int, rule: str | None) -> Latest:
        with self._lock:
            self._catch_up()
            visible = self._visible
        if visible is None:
            return Latest([], [], self._shows_places)
        rules = sorted(visible["rule"].unique().to_pylist())
        if rule:
            visible = visible.filter(pc.field("rule") == rule)
        order = [(name, "descending") for name in ("sequence", "ts", "alert_id")]
        rows = visible.sort_by(order).slice(0, limit)
        added = self._customers.of(rows["account_id"]).to_pylist()
        known = self._customers.has(rows["account_id"])
        alerts = list(map(self._alert, rows.to_pylist(), added, known))
        return Latest(alerts, rules, self._shows_places)

    def _catch_up(self) -> None:
        with open_store(self._root) as store, store.reading():
            last, generation = store.fact(SEQUENCE) or 0, store.fact(GENERATION)
            if generation != self._generation or last < self._last:
                self._generation, self._last, self._seen, self._visible = generation, 0, _NONE_SEEN, None
            new = _newest(store, self._last)
        if len(new := new.filter(pc.invert(pc.is_in(new["alert_id"], self._seen["alert_id"])))):
            with self._con.cursor() as con, registered(con, recent_alerts=new):
                shown = con.execute(self._query).to_arrow_table()
            self._seen = _tail(joined([self._seen, new.select(_NONE_SEEN.column_names)]))
            shown = shown if self._visible is None else joined([self._visible, shown])
            self._visible = shown.filter(pc.field(SEQUENCE) >= self._seen[SEQUENCE][0]).combine_chunks()
        self._last = last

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


def _newest(store: Store, after: int) -> pa.Table:
    parts, rows = [_NONE_SEEN, pa.schema(dict.fromkeys(_PLACES, pa.float64())).empty_table()], 0
    for sequence in reversed(store.sequences(Kind.alerts, after)):
        if rows >= WINDOW:
            break
        parts.append(store.get(Kind.alerts, sequence))
        rows += len(parts[-1])
    return _tail(joined(parts[::-1]).filter(pc.field(SEQUENCE) > after))


def _tail(rows: pa.Table) -> pa.Table:
    return rows.slice(max(len(rows) - WINDOW, 0)).combine_chunks()
