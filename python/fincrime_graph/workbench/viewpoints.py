"""Open sessions on the published date, and on the one before while those are warmed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from fincrime_graph.errors import Refusal, Unavailable
from fincrime_graph.privacy.access import Session, User, open_session
from fincrime_graph.privacy.access.decisions import Decisions
from fincrime_graph.privacy.access.roster import published_user
from fincrime_graph.privacy.rights.withholding import ERASURES
from fincrime_graph.review.desk import position
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.workbench import memory

T = TypeVar("T")
Build = Callable[["Viewpoint"], Any]

# Each holds indexes of its own, so memory grows with their number.
MOST_VIEWPOINTS = 8
# Indexes that nobody has used for this long give way to those that somebody waits for.
IDLE_SECONDS = 600
# The rights of the warehouse's owner, and of every role that is not restricted.
OWNER = ""


def rights_of(user: User | None) -> str:
    """Equal for users who see the same."""
    if not (user and user.is_restricted):
        return OWNER
    records = user.sees_all_records or (sorted(user.jurisdictions), sorted(user.domains))
    return repr((records, user.is_redacted and user.rules))


class Viewpoint:
    """What users with the same rights see of one publication. It is shared between them, and between threads."""

    def __init__(
        self, root: Path, user_name: str | None, drop_spare: Callable[["Viewpoint"], bool] = lambda _: False
    ) -> None:
        self.root, self._drop_spare = root, drop_spare
        self._position = position(root)
        with ExitStack() as stack:
            self._session = stack.enter_context(open_session(root, user_name))
            self._session.show()
            self._decisions = Decisions(self._session)
            self._stack = stack.pop_all()
        if user := self._session.user:
            # Who is asking, and what they may do, is the visit's to say.
            self._session.user = replace(user, name="", permissions=frozenset())
        self.rights, self.manifest = rights_of(user), self._session.manifest
        self.is_restricted = self._session.is_restricted
        self.uses, self.used_at = 0, time.monotonic()
        # While it is, its predecessor serves.
        self.is_warming = False
        self._lock = threading.RLock()
        self._kept: dict[Build, Any] = {}
        self._building: dict[Build, threading.Lock] = {}

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A connection of the caller's own. Tables that decisions change at once are read through `session`."""
        return self._session.cursor()

    @contextmanager
    def session(self, decisions: bool = False) -> Iterator[Session]:
        """The session, for one thread at a time. With `decisions`, it shows all that have been made."""
        with self._lock:
            if decisions and (now := position(self.root)) != self._position:
                self._decisions.catch_up()
                self._position = now
            yield self._session

    def kept(self, build: Callable[["Viewpoint"], T]) -> T:
        """What a module-level function builds from this viewpoint, built once, and ahead for the next date."""
        with self._building.setdefault(build, threading.Lock()):
            if build not in self._kept:
                self._kept[build] = build(self)
        kept: T = self._kept[build]
        return kept

    def make_room(self, size: float) -> None:
        """Call it before building something of this many bytes."""
        while (free := memory.free()) < size:
            if not self._drop_spare(self):
                raise Unavailable(
                    f"The index for this needs about {size / 1e9:.1f} GB of memory, and the server has "
                    f"{max(free, 0) / 1e9:.1f} GB free. Try later, or ask for more memory. fcg commands need no index."
                )
            memory.release()

    def closing(self) -> ExitStack:
        """For what a `kept` thing holds open."""
        return self._stack

    def builds(self) -> list[Build]:
        return list(self._kept)

    def close(self) -> None:
        self._kept.clear()
        self._stack.close()


class Viewpoints:
    def __init__(self, root: Path) -> None:
        self.root = root
        # The least recently used comes first.
        self._open: list[Viewpoint] = []
        self._opening: dict[str, threading.Lock] = {}
        self._users: dict[str, User] = {}
        self._serial = self._erasures = 0
        self._lock = threading.RLock()

    def latest(self) -> int:
        """The published serial. Whatever still shows someone whom it has erased is let go at once."""
        folder = Folder(self.root)
        with self._lock:
            if folder.serial() != self._serial:
                with folder.reading() as manifest:
                    self._users, self._serial, self._erasures = {}, manifest.serial, _erasures(manifest)
            for each in self.all():
                if each.manifest.serial < self._serial and _erasures(each.manifest) != self._erasures:
                    self.drop(each)
            return self._serial

    def user(self, name: str) -> User:
        """By the latest publication, so that a right which is taken away is gone at once."""
        self.latest()
        users = self._users
        if name not in users:
            users[name] = published_user(self.root, name)
        return users[name]

    def all(self) -> list[Viewpoint]:
        """The most recently used comes first."""
        with self._lock:
            return self._open[::-1]

    @contextmanager
    def of(self, user: User | None, serial: int | None = None) -> Iterator[Viewpoint]:
        """A user of None is the warehouse's owner. Where two publications are open, `serial` chooses."""
        rights = rights_of(user)
        if not (viewpoint := self._take(rights, serial)):
            with self._opening.setdefault(rights, threading.Lock()):
                viewpoint = self._take(rights, serial) or self._new(user)
        try:
            yield viewpoint
        finally:
            self._release(viewpoint)

    @contextmanager
    def ahead(self, user: User | None) -> Iterator[Viewpoint]:
        """That of the latest publication, which takes its predecessor's place when this ends."""
        rights = rights_of(user)
        with self._opening.setdefault(rights, threading.Lock()):
            viewpoint = self._take(rights, self.latest())
            if viewpoint and viewpoint.manifest.serial != self._serial:
                self._release(viewpoint)
                viewpoint = None
            viewpoint = viewpoint or self._new(user, is_warming=True)
        try:
            yield viewpoint
        finally:
            viewpoint.is_warming = False
            self._release(viewpoint)

    def drop(self, viewpoint: Viewpoint) -> None:
        """It closes when its last request ends."""
        with self._lock:
            if viewpoint in self._open:
                self._open.remove(viewpoint)
                self._release(viewpoint)

    def _drop_spare(self, needy: Viewpoint) -> bool:
        """Drop its predecessor, or else one that is idle. False if there is none."""
        with self._lock:
            others = [each for each in self._open if each is not needy]
            spare = [
                e for e in others if e.rights == needy.rights and e.manifest.serial < needy.manifest.serial
            ]
            since = time.monotonic() - IDLE_SECONDS
            spare += [each for each in others if each.uses == 1 and each.used_at < since]
            if spare:
                self.drop(spare[0])
            return bool(spare)

    def _take(self, rights: str, serial: int | None) -> Viewpoint | None:
        def preference(each: Viewpoint) -> tuple[bool, bool, int]:
            return each.manifest.serial == serial, not each.is_warming, each.manifest.serial

        with self._lock:
            alike = [each for each in self._open if each.rights == rights]
            if viewpoint := max(alike, key=preference, default=None):
                self._open.remove(viewpoint)
                self._open.append(viewpoint)
                viewpoint.uses += 1
            return viewpoint

    def _new(self, user: User | None, is_warming: bool = False) -> Viewpoint:
        viewpoint = Viewpoint(self.root, user.name if user and user.is_restricted else None, self._drop_spare)
        if viewpoint.rights != rights_of(user):
            viewpoint.close()
            raise Refusal("Your rights have just changed. Try again.")
        # One use is the caller's, and one the list's.
        viewpoint.uses, viewpoint.is_warming = 2, is_warming
        with self._lock:
            self._open.append(viewpoint)
            # Every decision needs the owner's.
            kept = list(dict.fromkeys([OWNER, *(each.rights for each in self.all())]))[:MOST_VIEWPOINTS]
            for each in self.all():
                if each.rights not in kept and each is not viewpoint:
                    self.drop(each)
        return viewpoint

    def _release(self, viewpoint: Viewpoint) -> None:
        with self._lock:
            viewpoint.uses, viewpoint.used_at = viewpoint.uses - 1, time.monotonic()
            if not viewpoint.uses:
                viewpoint.close()


def _erasures(manifest: Manifest) -> int:
    table = manifest.tables.get(ERASURES)
    return sum(segment.rows for segment in table.segments) if table else 0
