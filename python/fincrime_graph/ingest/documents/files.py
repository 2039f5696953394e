"""Finds a source's new documents in landing, and puts each party's part in its envelope."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.envelope import MAX_BYTES, Part, Rejected, split
from fincrime_graph.ingest.documents.paths import Paths
from fincrime_graph.ingest.documents.provenance import EVENT_FILE, Event, file_named, read_events
from fincrime_graph.ingest.documents.trees import BadDocument
from fincrime_graph.ingest.landing.audit import Receipt
from fincrime_graph.ingest.landing.deliveries import Landed
from fincrime_graph.ingest.landing.unpacking import BadPacking, unpacked

DOCUMENT = re.compile(r"\.(xml|json|(?P<by_line>jsonl|ndjson))(\.gz)?$", re.IGNORECASE)

_TEXT = pa.large_string()
ENVELOPE = pa.schema(
    dict.fromkeys(["document_id", "format", "content", "sha256", "file_sha256"], _TEXT)
    | {"position": pa.int64(), "folder_date": pa.date32(), "received_on": pa.date32()}
    # The parts of a file share their events, which can be longer than any of them.
    | {"received_at": pa.timestamp("us"), "provenance": pa.dictionary(pa.int32(), pa.string())}
    | {"party_offset": pa.int64(), "frame_before": _TEXT, "frame_after": _TEXT}
    | {"source_file": _TEXT, "source_line": pa.int64()}
)


@dataclass
class Events:
    """What the provenance files of some folders say."""

    # By document, and by the file that holds them.
    about: defaultdict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))
    documents: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    counts: dict[str, int] = field(default_factory=dict)
    rejected: defaultdict[str, list[Rejected]] = field(default_factory=lambda: defaultdict(list))


def read_provenance(files: list[Landed], folders: set[date]) -> Events:
    files = [file for file in files if file.folder_date in folders]
    documents = [file for file in files if not EVENT_FILE.fullmatch(file.path.name)]
    named = {(file.folder_date, DOCUMENT.sub("", file.path.name)): file.name for file in documents}
    named |= {(file.folder_date, file.path.name): file.name for file in documents}
    found = Events()
    for file in files:
        if not (match := EVENT_FILE.fullmatch(file.path.name)):
            continue
        try:
            events = read_events(read_bytes(file.path))
        except BadDocument as problem:
            found.counts[file.name] = 1
            found.rejected[file.name].append(Rejected(1, f"the events were not read: {problem}"))
            continue
        found.counts[file.name] = len(events)
        for number, event in enumerate(events, 1):
            if document := named.get((file.folder_date, match["about"] or file_named(event) or "")):
                found.about[document].append(event)
                found.documents[file.name].add(document)
            else:
                found.rejected[file.name].append(
                    Rejected(number, "the event names no document of its folder")
                )
    return found


def read_document(file: Landed, receipt: Receipt, paths: Paths, events: list[Event]) -> list[Part | Rejected]:
    try:
        data = read_bytes(file.path)
    except BadDocument as problem:
        return [Rejected(1, f"the document was not read: {problem}")]
    stat = file.path.stat()
    if (stat.st_size, stat.st_mtime_ns) != (receipt.bytes, receipt.modified_ns):
        raise Refusal(f"{file.name} changed while it was read. Run again when it has fully arrived.")
    suffix = DOCUMENT.search(file.name)
    return split(data, paths, events, by_line=bool(suffix and suffix["by_line"]))


def envelopes(read: list[tuple[Receipt, list[Part | Rejected]]]) -> pa.Table:
    rows = list(_envelopes(read))
    return pa.table(
        {column.name: pa.array([row[column.name] for row in rows], column.type) for column in ENVELOPE}
    )


def _envelopes(read: list[tuple[Receipt, list[Part | Rejected]]]) -> Iterator[dict[str, object]]:
    for receipt, parts in read:
        arrived = datetime.fromtimestamp(receipt.modified_ns / 1e9, UTC)
        for position, part in enumerate(parts, 1):
            if isinstance(part, Part):
                yield vars(part) | {
                    "document_id": f"{receipt.file}#{receipt.sha256[:16]}#{position}",
                    "sha256": part.sha256,
                    "file_sha256": receipt.sha256,
                    "position": position,
                    "folder_date": receipt.folder_date,
                    "received_on": receipt.business_date,
                    "received_at": arrived,
                    "source_file": receipt.file,
                    "source_line": part.line,
                }


def read_bytes(path: Path) -> bytes:
    """At most a byte past the limit, whatever the file unpacks to."""
    try:
        with unpacked(path, path.name) as stream:
            return stream.read(MAX_BYTES + 1)
    except BadPacking as refusal:
        raise BadDocument(f"it {refusal.problem}") from None
