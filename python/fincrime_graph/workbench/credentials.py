"""Passwords and tokens. Their hashes are entries of the log of reads, and so are chained, encrypted and backed up."""

import hashlib
import json
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.ledger import NewEntry, open_ledger
from fincrime_graph.storage.ledger.chain import Entry
from fincrime_graph.storage.ledger.store import ACCESS_FILE

SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 1000
_PASSWORD, _TOKEN, _REVOKED = "password set", "token issued", "credentials revoked"
_ANY = "credentials"


@dataclass(frozen=True)
class Credentials:
    root: Path

    def exist(self) -> bool:
        return bool(self._about(_ANY))

    def holders(self) -> set[str]:
        """Those who were given a password or a token after their last revocation."""
        latest = {
            json.loads(entry.body)["user"].strip().lower(): entry.kind for entry in sorted(self._about(_ANY))
        }
        return {user for user, kind in latest.items() if kind != _REVOKED}

    def set_password(self, user: str, password: str) -> None:
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise Refusal(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
        salt = secrets.token_hex(16)
        self._append(_PASSWORD, user, {}, f"{salt} {_stretched(password, salt)}")

    def is_password(self, user: str, password: str) -> bool:
        """As slow for a user without a password, so that its time does not tell who has one."""
        latest = self._latest_change(user)
        stored = latest.text if latest and latest.kind == _PASSWORD else None
        salt, _, expected = (stored or "none").partition(" ")
        return secrets.compare_digest(_stretched(password, salt), expected)

    def generation(self, user: str) -> int:
        """Changes with a new password or a revocation, either of which ends the user's sign-ins."""
        latest = self._latest_change(user)
        return latest.sequence if latest else 0

    def issue_token(self, user: str, days: int) -> str:
        token = f"fcg_{secrets.token_urlsafe(32)}"
        expires = datetime.now(UTC) + timedelta(days=days)
        self._append(_TOKEN, user, {"expires": expires.isoformat()}, None, _token_subject(token))
        return token

    def token_user(self, token: str) -> str | None:
        for entry in self._about(_token_subject(token)):
            body = json.loads(entry.body)
            revoked = any(
                later.kind == _REVOKED and later.sequence > entry.sequence for later in self._of(body["user"])
            )
            # The ledger's index holds only the start of a subject's hash.
            is_it = secrets.compare_digest(body["subjects"][-1], _token_subject(token))
            if is_it and not revoked and datetime.now(UTC) < datetime.fromisoformat(body["expires"]):
                return str(body["user"])
        return None

    def revoke(self, user: str) -> bool:
        """End a user's password, tokens and sign-ins. False if they never had any."""
        if known := bool(self._of(user)):
            self._append(_REVOKED, user, {}, None)
        return known

    def _latest_change(self, user: str) -> Entry | None:
        return max((entry for entry in self._of(user) if entry.kind != _TOKEN), default=None)

    def _of(self, user: str) -> list[Entry]:
        return self._about(_user_subject(user))

    def _about(self, subject: str) -> list[Entry]:
        with open_ledger(self.root, file=ACCESS_FILE) as log:
            return log.about(subject)

    def _append(self, kind: str, user: str, body: dict[str, str], text: str | None, *more: str) -> None:
        subjects = [_ANY, _user_subject(user), *more]
        with open_ledger(self.root, create=True, file=ACCESS_FILE) as log:
            log.append(
                [NewEntry(kind, json.dumps({"user": user, "subjects": subjects, **body}), text, subjects)]
            )


def _user_subject(user: str) -> str:
    return f"credentials of {user.strip().lower()}"


def _token_subject(token: str) -> str:
    return f"token {hashlib.sha256(token.encode()).hexdigest()}"


def _stretched(password: str, salt: str) -> str:
    text = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(text, salt=salt.encode(), n=2**15, r=8, p=3, maxmem=2**26).hex()
