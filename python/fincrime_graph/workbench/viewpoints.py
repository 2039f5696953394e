"""Open sessions on the published date, which move to the next by themselves."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from fincrime_graph.access import Session, User, open_session
from fincrime_graph.access.session import published_user
from fincrime_graph.errors import Refusal
from fincrime_graph.review.desk import position
from fincrime_graph.warehouse.folder import Folder

T = TypeVar("T")

# Each holds indexes of its own, so memory grows with their number.
MOST_VIEWPOINTS = 8
POLL_SECONDS = 0.5
# An erasure waits a minute for readers of the earlier publication.
CATCH_UP_SECONDS = 30

_log = logging.getLogger(__name__)


def rights_of(user: User | None) -> str:
    """Equal for users who see the same."""
    if not (user and user.is_restricted):
        return ""
    records = user.sees_all_records or (sorted(user.jurisdictions), sorted(user.domains))
    return repr((records, user.is_redacted and user.rules))


class Viewpoint:
    """What users with the same rights see of one publication. It is shared between them, and between threads."""

    def __init__(self, root: Path, user_name: str | None) -> None:
        self.root, self.opened_as = root, user_name
        self._position = position(root)
        with ExitStack() as stack:
            self._session = stack.enter_context(open_session(root, user_name))
            self._session.show()
            self._session.show_decisions()
            self._stack = stack.pop_all()
        if user := self._session.user:
            # Who is asking, and what they may do, is the visit's to say.
            self._session.user = replace(user, name="", permissions=frozenset())
        self.rights, self.manifest = rights_of(user), self._session.manifest
        self.is_restricted = self._session.is_restricted
        self.uses = 0
        self._lock = threading.RLock()
        self._kept: dict[Callable[[Viewpoint], Any], Any] = {}
        self._building: dict[Callable[[Viewpoint], Any], threading.Lock] = {}
        self._con = self._session.con.cursor()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A connection of the caller's own. Tables that decisions change at once are read through `session`."""
        return self._con.cursor()

    @contextmanager
    def session(self, decisions: bool = False) -> Iterator[Session]:
        """The session, for one thread at a time. With `decisions`, it shows all that have been made."""
        with self._lock:
            if decisions and (now := position(self.root)) != self._position:
                self._session.show_decisions()
                self._position = now
            yield self._session

    def kept(self, build: Callable[["Viewpoint"], T]) -> T:
        """What a module-level function builds from this viewpoint, built once, and ahead for the next date."""
        with self._building.setdefault(build, threading.Lock()):
            if build not in self._kept:
                self._kept[build] = build(self)
        kept: T = self._kept[build]
        return kept

    def closing(self) -> ExitStack:
        """For what a `kept` thing holds open."""
        return self._stack

    def successor(self) -> "Viewpoint":
        following = Viewpoint(self.root, self.opened_as)
        with ExitStack() as on_failure:
            on_failure.callback(following.close)
            for build in list(self._kept):
                following.kept(build)
            on_failure.pop_all()
        return following

    def close(self) -> None:
        self._kept.clear()
        self._stack.close()


class Viewpoints:
    def __init__(self, root: Path) -> None:
        self.root = root
        # The least recently used comes first.
        self._open: dict[str, Viewpoint] = {}
        self._opening: dict[str, threading.Lock] = {}
        self._users: dict[str, User] = {}
        self._users_serial = 0
        self._lock = threading.RLock()

    def user(self, name: str) -> User:
        """By the latest publication, so that a right which is taken away is gone at once."""
        if (serial := Folder(self.root).serial()) != self._users_serial:
            self._users, self._users_serial = {}, serial
        users = self._users
        if name not in users:
            users[name] = published_user(self.root, name)
        return users[name]

    @contextmanager
    def of(self, user: User | None) -> Iterator[Viewpoint]:
        """A user of None is the warehouse's owner."""
        rights = rights_of(user)
        with self._opening.setdefault(rights, threading.Lock()):
            if not (viewpoint := self._take(rights)):
                viewpoint = Viewpoint(self.root, user.name if user and rights else None)
                if viewpoint.rights != rights:
                    viewpoint.close()
                    raise Refusal("Your rights have just changed. Try again.")
                viewpoint.uses += 1
                self._put(viewpoint)
        try:
            yield viewpoint
        finally:
            self._release(viewpoint)

    def catch_up(self) -> None:
        """Replace the viewpoints of earlier publications, which serve until their successors are warm."""
        serial, deadline = Folder(self.root).serial(), time.monotonic() + CATCH_UP_SECONDS
        with self._lock:
            stale = [each for each in reversed(self._open.values()) if each.manifest.serial != serial]
        for viewpoint in stale:
            try:
                # A refusal, such as of a user who was removed, is for the next request to report.
                with suppress(Refusal):
                    if time.monotonic() < deadline:
                        self._put(viewpoint.successor())
            finally:
                self._drop(viewpoint)

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()

        def follow() -> None:
            while not stop.wait(POLL_SECONDS):
                try:
                    self.catch_up()
                except Exception as error:
                    _log.error("%s while moving to a new date.", type(error).__name__)

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            for viewpoint in list(self._open.values()):
                self._drop(viewpoint)

    def _take(self, rights: str) -> Viewpoint | None:
        with self._lock:
            if viewpoint := self._open.pop(rights, None):
                self._open[rights] = viewpoint
                viewpoint.uses += 1
            return viewpoint

    def _put(self, viewpoint: Viewpoint) -> None:
        with self._lock:
            if earlier := self._open.get(viewpoint.rights):
                self._drop(earlier)
            viewpoint.uses += 1
            self._open[viewpoint.rights] = viewpoint
            if len(self._open) > MOST_VIEWPOINTS:
                self._drop(next(iter(self._open.values())))

    def _drop(self, viewpoint: Viewpoint) -> None:
        with self._lock:
            if self._open.get(viewpoint.rights) is viewpoint:
                del self._open[viewpoint.rights]
                self._release(viewpoint)

    def _release(self, viewpoint: Viewpoint) -> None:
        with self._lock:
            viewpoint.uses -= 1
            if not viewpoint.uses:
                viewpoint.close()
