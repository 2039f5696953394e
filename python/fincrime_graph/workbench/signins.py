"""Who is signed in with a browser. Sign-ins are held in memory, so a restart ends them."""

import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass

from fincrime_graph.errors import Refusal
from fincrime_graph.workbench.credentials import Credentials

IDLE_SECONDS = 2 * 3600
LONGEST_SECONDS = 12 * 3600
LINK_SECONDS = 15 * 60
FAILURES_SECONDS = 5 * 60
MOST_FAILURES_OF_NAME, MOST_FAILURES_OF_CLIENT = 10, 100


class NotSignedIn(Refusal):
    """The request does not show who sent it."""


class TooManyAttempts(Refusal):
    """Passwords are being guessed."""


@dataclass
class _SignIn:
    user: str
    generation: int
    began: float
    used: float

    def has_expired(self, now: float) -> bool:
        return now - self.used > IDLE_SECONDS or now - self.began > LONGEST_SECONDS


class SignIns:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._current: dict[str, _SignIn] = {}
        self._links: dict[str, tuple[str, float]] = {}
        self._failures: deque[tuple[float, str, str]] = deque()
        self._lock = threading.Lock()
        # A hash takes 32 MB and a core.
        self._hashing = threading.Semaphore(2)

    def with_password(self, user: str, password: str, client: str) -> str:
        """Returns the cookie's value."""
        self.check_password(user, password, client)
        return self.begin(user)

    def check_password(self, user: str, password: str, client: str) -> None:
        attempt = self._count_attempt(user.strip().lower(), client)
        with self._hashing:
            if not self.credentials.is_password(user, password):
                raise NotSignedIn("The name or the password is wrong.")
        with self._lock:
            if attempt in self._failures:
                self._failures.remove(attempt)

    def new_link(self, user: str) -> str:
        code = secrets.token_urlsafe(24)
        self._links[code] = (user, time.monotonic())
        return code

    def with_link(self, code: str) -> str:
        user, made = self._links.pop(code, ("", 0))
        if not user or time.monotonic() - made > LINK_SECONDS:
            raise NotSignedIn("This link was used or is too old. Set a password with fcg user password NAME.")
        return self.begin(user)

    def begin(self, user: str) -> str:
        cookie, now = secrets.token_urlsafe(32), time.monotonic()
        sign_in = _SignIn(user, self.credentials.generation(user), now, now)
        with self._lock:
            self._current = {key: each for key, each in self._current.items() if not each.has_expired(now)}
            self._current[cookie] = sign_in
        return cookie

    def user(self, cookie: str, is_attended: bool = True) -> str | None:
        sign_in, now = self._current.get(cookie), time.monotonic()
        if not sign_in or sign_in.has_expired(now):
            return None
        if is_attended:
            sign_in.used = now
        return sign_in.user if sign_in.generation == self.credentials.generation(sign_in.user) else None

    def end(self, cookie: str) -> None:
        with self._lock:
            self._current.pop(cookie, None)

    def _count_attempt(self, name: str, client: str) -> tuple[float, str, str]:
        """It counts as a failure until it has succeeded, so that guesses sent together count too."""
        now = time.monotonic()
        with self._lock:
            while self._failures and now - self._failures[0][0] > FAILURES_SECONDS:
                self._failures.popleft()
            if (
                sum(failed == name for _, failed, _ in self._failures) >= MOST_FAILURES_OF_NAME
                or sum(failed == client for _, _, failed in self._failures) >= MOST_FAILURES_OF_CLIENT
            ):
                raise TooManyAttempts(f"Too many wrong passwords. Wait {FAILURES_SECONDS // 60} minutes.")
            self._failures.append((now, name, client))
        return now, name, client
