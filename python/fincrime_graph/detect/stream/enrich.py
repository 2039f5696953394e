"""Gives alerts their customers and evidence as one user sees them. See docs/reference/kafka.md."""

import logging
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Self

import pyarrow as pa

from fincrime_graph.detect.stream import evidence
from fincrime_graph.detect.stream.customers import TABLES, Customers
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Denied, Permission, Session, User, logged, open_session
from fincrime_graph.storage.warehouse.folder import Folder

POLL_SECONDS = 0.5
RETRY_SECONDS = 60
# An erasure waits a minute for readers of the earlier publication.
CATCH_UP_SECONDS = 30

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Loaded:
    customers: Customers = field(default_factory=Customers.none)
    business_date: date | None = None
    user: User | None = None
    screen: evidence.Screen = evidence.nothing
    # The publication is held for as long as its people are in memory, so an erasure cannot end before they go.
    hold: ExitStack = field(default_factory=ExitStack)


class Enricher:
    """Follows the latest publication in a thread of its own, until it is closed.

    Enrich alerts as they are sent, and store them without: what is added is personal data.
    """

    def __init__(self, root: Path, user: str = Settings.user) -> None:
        self._root, self._user = root, user
        self._loaded, self._lock = _Loaded(), threading.Lock()
        self._serial, self._retry_at = 0, float("inf")
        self._catch_up()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="enricher", daemon=True)
        self._thread.start()

    @property
    def business_date(self) -> date | None:
        """Of the customers that alerts get now, if they get any."""
        return self._loaded.business_date

    def enrich(self, alerts: pa.Table) -> pa.Table:
        """The same rows, redacted, with `customers`, `card_type`, `masked_card` and `customers_as_of`."""
        with self._lock:
            # Until a date is published, evidence can only come from the messages.
            if self._loaded.user or Folder(self._root).serial():
                alerts = evidence.screened(alerts, self._loaded.screen)
            added, day = self._loaded.customers.of(alerts["account_id"]), self._loaded.business_date
        for name in added.column_names:
            alerts = alerts.append_column(name, added[name])
        return alerts.append_column("customers_as_of", pa.repeat(pa.scalar(day, pa.date32()), len(alerts)))

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _follow(self) -> None:
        while not self._stop.wait(POLL_SECONDS):
            self._catch_up()

    def _catch_up(self) -> None:
        try:
            serial = Folder(self._root).serial()
            if serial != self._serial or time.monotonic() >= self._retry_at:
                self._serial, self._retry_at = serial, float("inf")
                self._replace(self._load() if serial else _Loaded())
        # Whatever fails, alerts must go on, and without customers whom the user may no longer see.
        except Exception as error:
            self._forget()
            if not isinstance(error, Denied):
                self._retry_at = time.monotonic() + RETRY_SECONDS
            reason = str(error) if isinstance(error, Refusal | OSError) else f"{type(error).__name__}."
            _log.error("Alerts go without their customers and evidence. %s", reason)

    def _load(self) -> _Loaded:
        patience = threading.Timer(CATCH_UP_SECONDS, self._let_go)
        patience.start()
        try:
            with ExitStack() as hold, ExitStack() as opened:
                self._serial = hold.enter_context(Folder(self._root).reading()).serial
                with logged(self._root, self._user, "stream enrich") as entry:
                    session = opened.enter_context(open_session(self._root, self._user))
                    customers = self._customers(session)
                    entry.rows = len(customers)
                screen: evidence.Screen = evidence.whole
                if session.is_restricted:
                    screen = evidence.as_seen_in(session)
                    hold.enter_context(opened.pop_all())
                day = date.fromisoformat(str(session.manifest.business_date))
                return _Loaded(customers, day, session.user, screen, hold.pop_all())
        finally:
            patience.cancel()
            patience.join()

    def _customers(self, session: Session) -> Customers:
        assert session.user
        session.user.require(Permission.read)
        if session.user != self._loaded.user:
            self._forget()
        if self._loaded.business_date:
            # The stream is running, and needs the other cores.
            session.con.execute("set threads = 1")
        session.show(TABLES)
        return Customers.read(session)

    def _let_go(self) -> None:
        """Of the earlier publication. Evidence needs it only for a restricted user."""
        user = self._loaded.user
        self._replace(
            _Loaded(user=user, screen=evidence.whole) if user and not user.is_restricted else _Loaded()
        )

    def _forget(self) -> None:
        self._replace(_Loaded())

    def _replace(self, loaded: _Loaded) -> None:
        with self._lock:
            hold, self._loaded = self._loaded.hold, loaded
        pa.default_memory_pool().release_unused()
        hold.close()
