"""Checks documents that are sent, with the loader's own code, and puts them in the inbox once each."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal, listed
from fincrime_graph.ingest.documents import inbox
from fincrime_graph.ingest.documents.envelope import Part, Rejected, split
from fincrime_graph.ingest.documents.files import envelopes
from fincrime_graph.ingest.documents.inbox import INBOX_FILE, Sent
from fincrime_graph.ingest.documents.paths import Paths, paths_of
from fincrime_graph.ingest.documents.provenance import Event, read_events
from fincrime_graph.ingest.documents.records import map_documents
from fincrime_graph.ingest.documents.trees import BadDocument
from fincrime_graph.ingest.landing import expressions
from fincrime_graph.ingest.landing.audit import Receipt, settled_formats
from fincrime_graph.ingest.landing.config import DOCUMENTS, Extract, read_config, read_seed
from fincrime_graph.ingest.landing.deliveries import Landed, receipt_of
from fincrime_graph.privacy.rights.entries import Mark, digests_of, key_digest, read_erasures
from fincrime_graph.privacy.rights.withholding import READMISSIONS
from fincrime_graph.review.desk import Conflict
from fincrime_graph.storage.ledger import Ledger, NewEntry, open_ledger

MOST_PARTIES = 10_000
# Each party's row repeats its document's events.
MOST_EVENT_BYTES = 50_000_000
_KEY, _FORMATS = "idempotency key", "formats"
# By input table and column, the order of dates or the decimal mark that documents have shown.
_Settled = dict[str, defaultdict[str, set[str]]]


@dataclass(frozen=True)
class Offer:
    content: bytes
    events: Sequence[Event] = field(default_factory=list)
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Taken:
    file: str
    is_new: bool
    record_keys: list[str]
    # Parties that were erased, and are not kept.
    withheld: int


@dataclass(frozen=True)
class _Source:
    name: str
    paths: Paths
    extracts: dict[str, Extract]
    # The last receipt for each input table, which has the formats that its documents have shown.
    receipts: list[Receipt]


class Reception:
    """By the seeds of one publication, which `con` shows whole. Threads may share it."""

    def __init__(self, con: DuckDBPyConnection, root: Path, tables: Sequence[str]) -> None:
        self._root, self._sources = root, dict[str, _Source]()
        last = f"""from landing.files where load_type = '{DOCUMENTS}' and source = ?
            qualify row_number() over (partition by input_table order by business_date desc, file desc) = 1"""
        feeds = [feed for feed in read_config(con).feeds if feed.enabled]
        for name in sorted({feed.source for feed in feeds if feed.documents}):
            extracts = {f.input_table: f.documents for f in feeds if f.source == name and f.documents}
            receipts = [Receipt(**row) for row in con.execute(last, [name]).to_arrow_table().to_pylist()]
            paths = paths_of(name, read_seed(con, "document_paths"))
            self._sources[name] = _Source(name, paths, extracts, receipts)
        ended = (
            con.execute(f"select erasure_id from {READMISSIONS}").fetchall() if READMISSIONS in tables else []
        )
        self._readmitted = {number for (number,) in ended}

    def receive(self, source: str, offers: Sequence[Offer], user: str) -> list[Taken]:
        """All of them are on disk when it returns. If it refuses, none is."""
        if source not in self._sources:
            raise Refusal(f"That source takes no documents. Those that do: {', '.join(self._sources)}.")
        taken = []
        with open_ledger(self._root, create=True, file=INBOX_FILE) as box, box.writing():
            with _settling(box, self._sources[source]) as settled:
                read = _checked(self._sources[source], offers, settled)
            # Read under the inbox's lock, so that an erasure either is known here or finds these documents.
            with open_ledger(self._root) as ledger:
                erasures = [each for each in read_erasures(ledger) if each.erasure_id not in self._readmitted]
            erased = digests_of(erasures, Mark.customer), digests_of(erasures, Mark.phrase)
            for number, (offer, parts) in enumerate(zip(offers, read, strict=True), 1):
                sha256 = hashlib.sha256(offer.content).hexdigest()
                digested = [(key_digest(key), part) for key, part in parts]
                sent = Sent(source, sha256, len(offer.content), user, digested).without(*erased)
                keys = [key for key, _ in parts if key_digest(key) not in erased[0]]
                file, is_new = _put(box, sent, offer.idempotency_key, number)
                taken.append(Taken(file, is_new, list(dict.fromkeys(keys)), len(parts) - len(keys)))
        return taken


@contextmanager
def _settling(box: Ledger, source: _Source) -> Iterator[_Settled]:
    """Waiting documents settle formats too: one with the day first and one with the month first would stop a run."""
    subject = f"{_FORMATS} {source.name}"
    noted: dict[str, dict[str, list[str]]] = next(
        (json.loads(entry.body) for entry in reversed(box.about(subject))), {}
    )
    settled: _Settled = {}
    for table in source.extracts:
        waiting = {column: set(forms) for column, forms in noted.get(table, {}).items()}
        loaded = settled_formats([receipt for receipt in source.receipts if receipt.input_table == table])
        for column, forms in loaded.items():
            # Year first goes with either order. Otherwise, what runs have settled counts.
            waiting[column] = forms | waiting.get(column, set()) if forms == {"YMD"} else forms
        settled[table] = defaultdict(set, waiting)
    yield settled
    shown = {table: {c: sorted(f) for c, f in columns.items() if f} for table, columns in settled.items()}
    if shown != noted:
        box.append([NewEntry(_FORMATS, json.dumps(shown), subjects=[subject])])


def _put(box: Ledger, sent: Sent, key: str | None, number: int) -> tuple[str, bool]:
    subject = f"{_KEY} {sent.source} {key_digest(key or '')}"
    for entry in box.about(subject) if key else []:
        used = json.loads(entry.body)
        if used["sha256"] != sent.sha256:
            raise Conflict(
                f"Document {number}: its idempotency key was used for other content, {used['file']}. "
                "Nothing was stored. Give each document a key of its own."
            )
        return used["file"], False
    same = inbox.with_content(box, sent.source, sent.sha256)
    # Under a new key it is no retry, but a party's return to an earlier state, such as a second withdrawal.
    # And what an erasure took out of it is new once that erasure has ended.
    if same and len(same.parts) >= len(sent.parts) and not (key and inbox.is_overtaken(box, same)):
        file, is_new = same.file, False
    else:
        file, is_new = replace(sent, number=box.append([sent.to_entry()]).sequence).file, True
    if key:
        box.append([NewEntry(_KEY, json.dumps({"file": file, "sha256": sent.sha256}), subjects=[subject])])
    return file, is_new


def _checked(source: _Source, offers: Sequence[Offer], settled: _Settled) -> list[list[tuple[str, Part]]]:
    """Each document's parts with their record keys. Whatever a run would reject or leave empty is refused."""
    read = [split(offer.content, source.paths) for offer in offers]
    if sum(map(len, read)) > MOST_PARTIES:
        raise Refusal(f"A request has at most {MOST_PARTIES:,} parties. Send fewer, or land them as a file.")
    numbered = list(enumerate(read, 1))
    faults = [(n, p.line, p.reason) for n, parts in numbered for p in parts if isinstance(p, Rejected)]
    _refuse(faults + [(n, 1, "it holds no party") for n, parts in numbered if not parts])
    whole = _with_events([[part for part in parts if isinstance(part, Part)] for parts in read], offers)

    extract, today = source.extracts["documents"], date.today()
    files = [Landed(Path(), str(number), today, (0, 0, "")) for number, _ in numbered]
    receipts = [receipt_of(file, extract, DOCUMENTS, DOCUMENTS, None, today) for file in files]
    documents = envelopes(list(zip(receipts, read, strict=True)))
    with expressions.sandbox() as con:
        mapped = map_documents(documents, source.paths, source.extracts, settled, con)
    _refuse(
        [
            (int(row["source_file"]), row["source_line"], row["reason"])
            for rows in mapped.values()
            for row in rows.rejected.to_pylist() + rows.ignored.to_pylist()
        ]
    )
    keys = defaultdict(list)
    for row in mapped["customers"].good.select(["source_file", "customer_id"]).to_pylist():
        keys[int(row["source_file"])].append(f"{source.name}:{row['customer_id']}")
    return [list(zip(keys[number], parts, strict=True)) for number, parts in enumerate(whole, 1)]


def _with_events(read: list[list[Part]], offers: Sequence[Offer]) -> list[list[Part]]:
    found, size = [], 0
    for number, (parts, offer) in enumerate(zip(read, offers, strict=True), 1):
        try:
            given = json.dumps(read_events(json.dumps(offer.events).encode()))
        except BadDocument as problem:
            _refuse([(number, 1, str(problem))])
        size += sum(len(given) + len(part.provenance or "") for part in parts)
        if size > MOST_EVENT_BYTES:
            raise Refusal(
                f"Counted once for each party, a request's events have at most {MOST_EVENT_BYTES // 10**6} MB. "
                "Send fewer parties in a document."
            )
        joined = cache(lambda own, given=given: json.dumps(json.loads(given) + json.loads(own or "[]")))
        found.append([replace(p, provenance=joined(p.provenance)) for p in parts] if offer.events else parts)
    return found


def _refuse(faults: list[tuple[int, int, str]]) -> None:
    if faults:
        lines = [f"Document {number}, line {line}: {reason}." for number, line, reason in sorted(faults)]
        raise Refusal("\n".join([*listed(lines), "Nothing was stored. Correct that, and send it all again."]))
