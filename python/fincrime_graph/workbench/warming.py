"""Builds the viewpoints' indexes before they are asked for: at the start, and for each new publication."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext

from fincrime_graph import progress
from fincrime_graph.errors import Refusal, Unavailable
from fincrime_graph.privacy.access import Permission, User
from fincrime_graph.privacy.access.roster import published_users
from fincrime_graph.workbench import indexes, memory
from fincrime_graph.workbench.api.screen import screener_of
from fincrime_graph.workbench.docket import Docket, prepare_desk
from fincrime_graph.workbench.guards import log_failure
from fincrime_graph.workbench.viewpoints import MOST_VIEWPOINTS, OWNER, Build, Viewpoints, rights_of

POLL_SECONDS = 0.5
# Of the machine's, past which no unused rights are warmed. A run and the move to its date need memory too.
MEMORY_SHARE = 1 / 3
# In the order in which people come to need them.
_FOR_READERS: list[Build] = [Docket, indexes.directory, indexes.search, indexes.decided_network]
_FOR_OWNER: list[Build] = [screener_of, *_FOR_READERS, prepare_desk]


class Warming:
    """With `on_warm`, it also warms rights that nobody has used yet, and says so each time it is done.

    Those are the rights of the users who can sign in, whom `expected` names. Its None stands for all.
    """

    def __init__(
        self,
        viewpoints: Viewpoints,
        on_warm: Callable[[str], None] | None = None,
        expected: Callable[[], Collection[str] | None] = lambda: None,
    ) -> None:
        self._viewpoints, self._on_warm, self._expected = viewpoints, on_warm, expected
        self._stop = threading.Event()
        self._done: int | None = None

    @contextmanager
    def following(self) -> Iterator[None]:
        def follow() -> None:
            while not self._stop.is_set():
                with _apart():
                    self.catch_up()
                self._stop.wait(POLL_SECONDS)

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()
            for viewpoint in self._viewpoints.all():
                self._viewpoints.drop(viewpoint)

    def catch_up(self) -> None:
        """Earlier viewpoints serve until their successors are warm. The owner's takes their decisions until then."""
        views, started = self._viewpoints, time.monotonic()
        serial = views.latest()
        stale = [each for each in views.all() if each.manifest.serial < serial]
        if not (stale or (self._on_warm and serial != self._done)):
            return
        self._done = serial
        try:
            in_use = {each.rights: each.builds() for each in stale[::-1]}
            users = self._users([each.rights for each in stale])
            warmed = 0
            for rights, user in users.items():
                if rights in in_use or rights == OWNER or self._has_room():
                    title = f"Indexes for {user.role if user else 'the owner'}"
                    with progress.shown(title) if self._on_warm else nullcontext():
                        warmed += self._warm(user, serial, in_use.get(rights, []))
                if self._is_overtaken(serial):
                    stale = []
                    return
                if rights != OWNER:
                    self._drop_before(serial, rights)
        finally:
            for each in stale:
                views.drop(each)
        if self._on_warm:
            seconds = time.monotonic() - started
            self._on_warm(
                f"The indexes are ready for {warmed} of {len(users)} sets of rights, after {seconds:.0f} s."
            )

    def _users(self, in_use: list[str]) -> dict[str, User | None]:
        """Someone who now has each set of rights: whoever had them before may have others, or be gone."""
        holders = self._holders(None)
        wanted = [OWNER, *in_use, *(self._holders(self._expected()) if self._on_warm else ())]
        return {rights: holders.get(rights) for rights in wanted if rights == OWNER or rights in holders}

    def _holders(self, among: Collection[str] | None) -> dict[str, User]:
        users = published_users(self._viewpoints.root, among)
        return {rights_of(user): user for user in users if Permission.read in user.permissions}

    def _warm(self, user: User | None, serial: int, used: list[Build]) -> bool:
        """Whether memory allowed all that was tried."""
        usual, is_whole = _FOR_OWNER if rights_of(user) == OWNER else _FOR_READERS, True
        with _apart(), self._viewpoints.ahead(user) as viewpoint:
            builds = dict.fromkeys([*(usual if self._on_warm else ()), *used])
            for build in progress.counted(builds, lambda each: getattr(each, "__name__", "")):
                if self._is_overtaken(serial):
                    # What is half built must not take the place of what serves.
                    if viewpoint.is_warming:
                        self._viewpoints.drop(viewpoint)
                    break
                with _apart():
                    try:
                        viewpoint.kept(build)
                    except Unavailable as refusal:
                        if is_whole and self._on_warm:
                            self._on_warm(str(refusal))
                        is_whole = False
            memory.release()
        return is_whole

    def _is_overtaken(self, serial: int) -> bool:
        """Asked between any two builds, since an erasure waits a minute for readers of earlier publications."""
        return self._stop.is_set() or self._viewpoints.latest() != serial

    def _drop_before(self, serial: int, rights: str) -> None:
        for each in self._viewpoints.all():
            if each.rights == rights and each.manifest.serial < serial:
                self._viewpoints.drop(each)

    def _has_room(self) -> bool:
        is_unfilled = len({each.rights for each in self._viewpoints.all()}) < MOST_VIEWPOINTS
        return bool(self._on_warm and is_unfilled and memory.used() < memory.limit() * MEMORY_SHARE)


@contextmanager
def _apart() -> Iterator[None]:
    """A failure stops nothing else. A refusal, such as of a queue that is not there yet, is for a request to report."""
    try:
        yield
    except Refusal:
        pass
    except Exception as error:
        log_failure(error)
