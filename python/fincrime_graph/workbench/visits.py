"""One request of a signed-in user, and its only way to the data."""

import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from fincrime_graph.privacy.access import Denied, Permission, User, logged
from fincrime_graph.privacy.access.log import LogEntry
from fincrime_graph.workbench.jobs import Jobs
from fincrime_graph.workbench.signins import NotSignedIn, SignIns
from fincrime_graph.workbench.viewpoints import Viewpoint, Viewpoints

COOKIE = "fcg_sign_in"
PROXY_SECRET_HEADER = "X-Proxy-Secret"
WATCH_SECONDS = 300


@dataclass(frozen=True)
class Proxy:
    """A proxy that has signed the user in names them in `header`, and proves itself with `secret`."""

    header: str
    secret: str


@dataclass(frozen=True)
class Workbench:
    project: Path
    root: Path
    landing: Path
    viewpoints: Viewpoints
    sign_ins: SignIns
    jobs: Jobs
    proxy: Proxy | None
    # By user and command, until when the log's last entry stands for further polls.
    watches: dict[tuple[str, str], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Read:
    viewpoint: Viewpoint
    entry: LogEntry


@dataclass(frozen=True)
class Visit:
    user: User
    workbench: Workbench

    @contextmanager
    def reading(
        self, command: str, about: str = "", permission: Permission = Permission.read
    ) -> Iterator[Read]:
        """Checked and logged. `about` is what the user asked for, and may hold personal data."""
        with (
            self.acting(command, about, permission) as entry,
            self.workbench.viewpoints.of(self.user) as viewpoint,
        ):
            yield Read(viewpoint, entry)

    @contextmanager
    def acting(
        self, command: str, about: str = "", permission: Permission = Permission.read
    ) -> Iterator[LogEntry]:
        """As `reading`, for work that needs no viewpoint."""
        with logged(self.workbench.root, self.user.name, f"workbench {command}", about) as entry:
            self.user.require(permission)
            yield entry

    @contextmanager
    def watching(self, command: str) -> Iterator[None]:
        """As `acting`, for what a page asks for every second. Each poll is checked, and one entry stands for many."""
        watches, key, now = self.workbench.watches, (self.user.name, command), time.monotonic()
        if now < watches.get(key, now) and Permission.read in self.user.permissions:
            yield
            return
        with self.acting(command, f"and its polls of the next {WATCH_SECONDS // 60} minutes"):
            watches[key] = now + WATCH_SECONDS
            yield

    def as_owner(self, serial: int | None = None) -> AbstractContextManager[Viewpoint]:
        """Everything, unredacted. Use it within `reading`; the caller answers for what it passes on."""
        return self.workbench.viewpoints.of(None, serial)


def workbench_of(request: Request) -> Workbench:
    workbench: Workbench = request.app.state.workbench
    return workbench


def refuse_forgery(request: Request) -> None:
    """Another site can make a browser send its cookies, but not a header of that site's choosing."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise Denied("This request came from another site.")
    if request.method not in ("GET", "HEAD") and "X-Requested-With" not in request.headers:
        raise Denied("Send a token as Authorization: Bearer, or the header X-Requested-With.")


_bearer = HTTPBearer(auto_error=False, description="A token from `fcg user token NAME`.")


def _visit(
    request: Request, token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Visit:
    workbench = workbench_of(request)
    if name := _named_by_proxy(request, workbench.proxy):
        refuse_forgery(request)
    elif token:
        name = workbench.sign_ins.credentials.token_user(token.credentials)
    elif name := workbench.sign_ins.user(
        request.cookies.get(COOKIE, ""), "X-Unattended" not in request.headers
    ):
        refuse_forgery(request)
    if not name:
        raise NotSignedIn("Sign in, or send a valid token from fcg user token as Authorization: Bearer.")
    return Visit(workbench.viewpoints.user(name), workbench)


def _named_by_proxy(request: Request, proxy: Proxy | None) -> str | None:
    given = request.headers.get(PROXY_SECRET_HEADER, "")
    if not (proxy and secrets.compare_digest(given.encode("latin-1"), proxy.secret.encode())):
        return None
    # A proxy that adds its header to the client's would otherwise let the client choose.
    names = request.headers.getlist(proxy.header)
    return names[0].encode("latin-1").decode(errors="replace") if len(names) == 1 else None


Visiting = Annotated[Visit, Depends(_visit)]
SIGNED_IN = Depends(_visit)
