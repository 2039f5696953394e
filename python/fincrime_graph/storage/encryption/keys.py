"""A key, and what it does to bytes. `NO_KEY` stands for a warehouse that is not encrypted."""

import hashlib
import hmac
import os
import re
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fincrime_graph.errors import Refusal
from fincrime_graph.extras import missing_extra

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

VARIABLE = "FCG_KEY"
_TEXT = re.compile(r"fcg-([0-9a-f]{64})-[0-9a-f]{8}")
_NONCE_BYTES = 12


class Altered(Exception):
    """The bytes are not what this key encrypted for this place."""


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def new(cls) -> "Key":
        return cls(secrets.token_bytes(32))

    @classmethod
    def from_environment(cls, variable: str = VARIABLE) -> "Key":
        """The check digits keep out whatever a person made up, so a key needs no stretching."""
        if variable not in os.environ:
            return NO_KEY
        text = os.environ[variable].strip().lower()
        if not text:
            # A secret that failed to arrive must not start a warehouse in the clear.
            raise Refusal(f"{variable} is set but empty. Give it the key, or unset it.")
        found = _TEXT.fullmatch(text)
        if found and (key := cls(bytes.fromhex(found[1]))).text() == text:
            return key
        raise Refusal(
            f"{variable} is not a key that fcg key new made, or it was copied wrongly. "
            "Passwords are not accepted, since they can be guessed."
        )

    def __bool__(self) -> bool:
        return bool(self.secret)

    def text(self) -> str:
        return f"fcg-{self.secret.hex()}-{hashlib.sha256(self.secret).hexdigest()[:8]}"

    @cached_property
    def id(self) -> str:
        """Names the key and tells nothing of it."""
        return self.derive("id").hex()[:16] if self else ""

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self.secret, purpose.encode(), "sha256")

    def blind(self, tag: bytes) -> bytes:
        """A tag that can still be looked up, but not worked out from a guess."""
        return self.derive(f"tag {tag.hex()}")[: len(tag)] if self else tag

    def encrypt(self, data: bytes, place: str) -> bytes:
        """`place` is authenticated too, so that the result is of no use anywhere else."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, place.encode())

    def decrypt(self, data: bytes, place: str) -> bytes:
        cipher = self._cipher
        from cryptography.exceptions import InvalidTag

        try:
            return cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError):
            raise Altered from None

    @cached_property
    def _cipher(self) -> "AESGCM":
        try:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        except ImportError:
            raise missing_extra("Encryption", "encryption") from None
        return AESGCM(self.derive("files"))


NO_KEY = Key(b"")
