"""Upstream provenance events, in the JSON that NiFi's site-to-site provenance reporting task writes."""

import json
import re
from typing import Any

from fincrime_graph.ingest.documents.trees import (
    BadDocument,
    SeveralDocuments,
    as_utf8,
    format_of,
    lines_of,
    parse,
)

Event = dict[str, Any]

MAX_EVENT_BYTES = 64 * 2**20
# A file of events, and the document that they are all about, if its name gives one.
EVENT_FILE = re.compile(r"(?:(?P<about>.+)\.provenance|provenance[^.]*)\.(json|jsonl|ndjson)(\.gz)?", re.I)


def read_events(data: bytes) -> list[Event]:
    """An array of events, one event, or one to a line. Their fields are kept whatever they are."""
    if len(data) > MAX_EVENT_BYTES:
        raise BadDocument(f"its provenance is larger than {MAX_EVENT_BYTES // 2**20} MB")
    data = as_utf8(data)
    try:
        values = [_value(data)]
    except SeveralDocuments:
        values = [_value(line) for line in lines_of(data) if line.strip()]
    events = [event for value in values for event in (value if isinstance(value, list) else [value])]
    if not all(isinstance(event, dict) and "eventType" in event for event in events):
        raise BadDocument("its provenance has an event with no eventType")
    return events


def file_named(event: Event) -> str | None:
    """The `filename` attribute of the event's flow file."""
    for attributes in (event.get("updatedAttributes"), event.get("previousAttributes")):
        if isinstance(attributes, dict) and attributes.get("filename"):
            return str(attributes["filename"])
    return None


def _value(data: bytes) -> Any:
    if format_of(data) != "json":
        raise BadDocument("its provenance is not JSON")
    # For the limits, and for a reason that quotes nothing.
    parse(data)
    try:
        value = json.loads(data, parse_constant=lambda _: None)
        # What is kept must be JSON to every reader, which 1e999 and half a character are not.
        return json.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
    except ValueError:
        raise BadDocument("its provenance has a number that is too large") from None
