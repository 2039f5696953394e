"""Where documents that were sent to the REST API are kept for runs to take.

It is a ledger of its own, so it is encrypted, chained and backed up, and is written while a run holds the warehouse.
A document is kept as its parts, so that one party can be erased from it. It stays once it is loaded, for a rewind.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from fincrime_graph.ingest.documents.envelope import SHARED_TEXTS, Part
from fincrime_graph.privacy.rights import phrases
from fincrime_graph.privacy.rights.entries import Erasure, Mark, digests_of
from fincrime_graph.storage.ledger import Ledger, NewEntry, open_ledger
from fincrime_graph.storage.ledger.chain import Entry

INBOX_FILE = Path("ledger", "inbox.sqlite")
_DOCUMENT = "document"
# Stands where a landed file's name has its date.
_FOLDER = "api"


@dataclass(frozen=True)
class Sent:
    source: str
    sha256: str
    bytes: int
    sent_by: str
    # Each party's part, with the digest of its record key.
    parts: list[tuple[str, Part]]
    # The number and time of its first entry. An erasure adds another, with what is left.
    number: int = 0
    received_at: str = ""

    @property
    def file(self) -> str:
        """Its `source_file`. These sort in order of arrival."""
        return f"{self.source}/{_FOLDER}/{self.number:012}-{self.sha256[:12]}"

    @property
    def identity(self) -> tuple[int, int, str]:
        """As of a file: its size, time and hash."""
        arrived = datetime.fromisoformat(self.received_at).replace(tzinfo=UTC)
        return self.bytes, round(arrived.timestamp() * 1e6) * 1000, self.sha256

    def to_entry(self) -> NewEntry:
        body = {name: value for name, value in vars(self).items() if name != "parts"}
        text = json.dumps([(key, asdict(part)) for key, part in self.parts], ensure_ascii=False)
        subjects = [_of(self.source), _of(self.source, self.sha256), *(key for key, _ in self.parts)]
        return NewEntry(_DOCUMENT, json.dumps(body), text, subjects)

    def without(
        self, keys: Collection[str], values: Collection[str], contents: Collection[str] = ()
    ) -> "Sent":
        """Less the parts with these digests of keys or contents, and less the erased values in what they share."""
        kept = [(key, part) for key, part in self.parts if key not in keys and part.sha256 not in contents]
        texts = {getattr(part, name) for _, part in kept for name in SHARED_TEXTS}
        struck: dict[str | None, Any] = {text: text and phrases.replaced(text, values) for text in texts}
        parts = [
            (key, replace(part, **{name: struck[getattr(part, name)] for name in SHARED_TEXTS}))
            for key, part in kept
        ]
        return replace(self, parts=parts)


def is_sent(file: str) -> bool:
    """Whether a `source_file` is a document of the inbox."""
    return PurePosixPath(file).parent.name == _FOLDER and number_of(file) > 0


def number_of(file: str) -> int:
    """0 for a name that is none of the inbox's."""
    number = PurePosixPath(file).name.partition("-")[0]
    return int(number) if len(number) == 12 and number.isascii() and number.isdigit() else 0


def named(inbox: Ledger, file: str) -> Sent | None:
    """The document as it first came, if the inbox has one of this name."""
    number = number_of(file)
    found = _documents(inbox.entries(number - 1, number)) if number else []
    return next((sent for sent in found if sent.file == file), None)


def with_content(inbox: Ledger, source: str, sha256: str) -> Sent | None:
    """The latest of them."""
    return next(reversed(_documents(inbox.about(_of(source, sha256)))), None)


def is_overtaken(inbox: Ledger, sent: Sent) -> bool:
    """Whether a later document names one of its parties."""
    later = (_documents(inbox.about(key, sent.number)) for key, _ in sent.parts)
    return any(other.number > sent.number for others in later for other in others)


def not_loaded(root: Path, source: str, loaded: Sequence[str]) -> list[Sent]:
    """A source's documents after those that earlier dates `loaded`, which are in order."""
    with open_ledger(root, file=INBOX_FILE) as inbox:
        # An inbox that was restored from an older backup gives its numbers out again.
        last = number_of(loaded[-1]) if loaded and named(inbox, loaded[-1]) else 0
        found, done = _documents(inbox.about(_of(source), last)), set(loaded)
    return [sent for sent in found if sent.number > last and sent.file not in done]


def erase_parties(root: Path, erasures: Collection[Erasure], contents: Collection[str], user: str) -> None:
    """`contents` has the hashes of their kept parts, whose keys a change of paths may have changed."""
    if not (root / INBOX_FILE).exists():
        return
    keys, values = digests_of(erasures, Mark.customer), digests_of(erasures, Mark.phrase)
    with open_ledger(root, file=INBOX_FILE) as inbox:
        with inbox.writing():
            documents = ((entry, _sent(entry)) for entry in inbox.entries() if entry.kind == _DOCUMENT)
            left = {
                entry.sequence: rest
                for entry, sent in documents
                if (rest := sent.without(keys, values, contents)) != sent
            }
            # What is left is stored before the whole goes, and the later entry counts, so a kill loses nothing.
            inbox.append(rest.to_entry() for rest in left.values())
        inbox.erase_text(left, user)


def _of(source: str, sha256: str = "") -> str:
    return f"{_DOCUMENT} {source} {sha256}"


def _documents(entries: Iterable[Entry]) -> list[Sent]:
    latest = {sent.number: sent for sent in (_sent(entry) for entry in entries if entry.kind == _DOCUMENT)}
    return [latest[number] for number in sorted(latest)]


def _sent(entry: Entry) -> Sent:
    parts = [(key, Part(**part)) for key, part in json.loads(entry.text or "[]")]
    sent = Sent(**json.loads(entry.body), parts=parts)
    return sent if sent.number else replace(sent, number=entry.sequence, received_at=entry.recorded_at)
