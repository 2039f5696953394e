"""Cuts a file or a request's body into one part for each party. It works on bytes, and stores nothing."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from fincrime_graph.ingest.documents.paths import NOTHING, Paths
from fincrime_graph.ingest.documents.provenance import Event, read_events
from fincrime_graph.ingest.documents.trees import (
    UNNAMED,
    BadDocument,
    Node,
    SeveralDocuments,
    as_utf8,
    format_of,
    lines_of,
    parse,
)

MAX_BYTES = 256 * 2**20
# The texts of a part that are not its party's alone.
SHARED_TEXTS = ("frame_before", "frame_after", "provenance")


@dataclass(frozen=True)
class Part:
    """All that a document says of one party. The parts, each between its frames, add up to the text."""

    line: int
    format: str
    content: str
    # Where the party's own element starts in the bytes of `content`, which may be, say, an order around it.
    party_offset: int
    # The upstream events, as a JSON array.
    provenance: str | None
    frame_before: str = ""
    frame_after: str = ""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content.encode()).hexdigest()


@dataclass(frozen=True)
class Rejected:
    line: int
    reason: str


def split(
    data: bytes, paths: Paths, events: Sequence[Event] = (), by_line: bool = False
) -> list[Part | Rejected]:
    """`events` tell how the bytes came here. With `by_line`, each line is tried if the whole is no document."""
    try:
        if len(data) > MAX_BYTES:
            raise BadDocument(f"it is larger than {MAX_BYTES // 2**20} MB")
        data = as_utf8(data)
        try:
            return list(_parts(data, 1, paths, events))
        except BadDocument as problem:
            if not (by_line or isinstance(problem, SeveralDocuments)):
                raise
        lines = lines_of(data)
    except BadDocument as problem:
        return [_rejected(1, problem)]

    found: list[Part | Rejected] = []
    for number, line in enumerate(lines, 1):
        try:
            found += list(_parts(line, number, paths, events)) if line.strip() else []
        except BadDocument as problem:
            found.append(_rejected(number, problem))
    return found


def party_of(content: str, offset: int) -> Node:
    """A kept part's party."""
    elements = (cast(Node, node) for root in parse(content.encode()) for node in root.iter())
    return next(node for node in elements if node.start == offset)


def _rejected(line: int, problem: BadDocument) -> Rejected:
    return Rejected(line, f"the document was not read: {problem}")


def _parts(data: bytes, line: int, paths: Paths, events: Sequence[Event]) -> Iterator[Part]:
    top, file_format = parse(data), format_of(data)
    roots = cast(list[Node], list(top))
    if file_format == "json" and len(roots) == 1:
        for node in paths["documents"].get("provenance", NOTHING).elements(roots[0]):
            if node.find("eventtype") is not None:
                events = [*events, *read_events(data[node.start : node.end])]
                node.clear()
    provenance = json.dumps(events) if events else None

    named = paths["documents"].get("party", NOTHING)
    # A path may start with the name of an XML root, or below it.
    matches = {node for context in (top, *roots) for node in named.elements(context)} - {top}
    matches |= {root for root in roots if _is_party(root, matches, paths)}
    parties = {party for root in roots for party in _parties(root, matches, paths)}

    shares = _shares(top, parties)
    done = counted = 0
    for number, (share, party) in enumerate(shares, 1):
        line, counted = line + data.count(b"\n", counted, party.start), party.start
        content, before = data[share.start : share.end].decode(), data[done : share.start].decode()
        part = Part(line, file_format, content, party.start - share.start, provenance, before)
        done = share.end
        yield replace(part, frame_after=data[done:].decode()) if number == len(shares) else part


def _is_party(root: Node, matches: set[Node], paths: Paths) -> bool:
    """Whether nothing in a root is a party, unless it is the place for the root's own contact details."""
    inner = [cast(Node, node) for node in root.iter() if node in matches]
    customers = paths["customers"]
    if len(inner) != 1 or root.tag != UNNAMED or customers.get("customer_id", NOTHING).value(inner[0]):
        return not inner
    own = {node for path in customers.values() for node, _ in path.values(root)}
    return not own.isdisjoint(inner[0])


def _parties(node: Node, matches: set[Node], paths: Paths) -> list[Node]:
    """A match with no id only holds others or, if there are none in it, is a party that will be rejected."""
    customers = paths["customers"]
    is_match = node in matches and node.start < node.end
    if is_match and customers.get("customer_id", NOTHING).value(node):
        return [node]
    inner = [party for child in node for party in _parties(cast(Node, child), matches, paths)]
    if inner or not is_match:
        return inner
    says_something = (
        node.text
        or any(child.start < child.end and child not in matches for child in cast(list[Node], node))
        or any(path.value(node) for path in customers.values())
    )
    return [node] if says_something else []


def _shares(node: Node, parties: set[Node]) -> list[tuple[Node, Node]]:
    """Each party, with the largest element that holds it and no other."""
    if node in parties:
        return [(node, node)]
    inner = [share for child in node for share in _shares(cast(Node, child), parties)]
    return [(node, inner[0][1])] if len(inner) == 1 else inner
