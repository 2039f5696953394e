"""An entry, the row that stores it, and the hash that chains it. `seal` and `unseal` are the only ways across."""

import hashlib
import secrets
from collections.abc import Collection
from typing import NamedTuple

_SALT_BYTES = 16
_TAG_BYTES = 8


class NewEntry(NamedTuple):
    kind: str
    # JSON, kept for good.
    body: str
    # Free text, which can be erased.
    text: str | None = None
    # What the entry can be looked up by, such as record keys.
    subjects: Collection[str] = ()


class Entry(NamedTuple):
    sequence: int
    kind: str
    recorded_at: str
    body: str
    text: str | None


class Position(NamedTuple):
    """An entry's number and hash, which stand for the whole ledger up to it."""

    sequence: int
    hash: str


START = Position(0, "")


class Row(NamedTuple):
    sequence: int
    kind: str
    recorded_at: str
    body: bytes
    tags: bytes
    # The chain covers the text's hash alone. The salt is erased with the text, so no guess can be checked.
    salted_text: bytes | None
    text_hash: str
    hash: str

    @property
    def position(self) -> Position:
        return Position(self.sequence, self.hash)

    @property
    def tag_list(self) -> list[bytes]:
        return [self.tags[start : start + _TAG_BYTES] for start in range(0, len(self.tags), _TAG_BYTES)]


def tag(subject: str) -> bytes:
    """What the index holds in place of a subject."""
    return hashlib.blake2b(subject.encode(), digest_size=_TAG_BYTES).digest()


def seal(entry: NewEntry, last: Position, recorded_at: str) -> Row:
    salted = secrets.token_bytes(_SALT_BYTES) + entry.text.encode() if entry.text else None
    tags = b"".join(sorted({tag(subject) for subject in entry.subjects}))
    fields = (last.sequence + 1, entry.kind, recorded_at, entry.body.encode(), tags, salted, _hash(salted))
    return Row(*fields, _link(last, Row(*fields, "")))


def unseal(row: Row) -> Entry:
    text = row.salted_text[_SALT_BYTES:].decode(errors="replace") if row.salted_text else None
    return Entry(row.sequence, row.kind, row.recorded_at, row.body.decode(errors="replace"), text)


def fault(last: Position, row: Row) -> str | None:
    """What is wrong with a row, given the one before it."""
    if row.sequence != last.sequence + 1:
        return f"The ledger lacks entries {last.sequence + 1} to {row.sequence - 1}."
    if row.hash != _link(last, row):
        return f"Entry {row.sequence} of the ledger was changed after it was written."
    if row.salted_text is not None and _hash(row.salted_text) != row.text_hash:
        return f"The text of entry {row.sequence} of the ledger was changed after it was written."
    return None


def _link(last: Position, row: Row) -> str:
    head = "\n".join([last.hash, str(row.sequence), row.kind, row.recorded_at, row.tags.hex(), row.text_hash])
    return _hash(head.encode() + b"\n" + row.body)


def _hash(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()
