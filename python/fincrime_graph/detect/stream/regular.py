"""Reads a block of plain JSON lines at once, in half the time that each line alone takes and outside Python's lock.

It gives up at anything unusual, and leaves the whole block to the decoder, which alone says what is wrong.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fincrime_graph.detect.stream.messages import COLUMNS, EVENTS, Decoder
from fincrime_graph.detect.stream.records import MAX_BYTES
from fincrime_graph.ingest.landing.config import Column
from fincrime_graph.ingest.landing.delimited import tidy

_FIELDS = EVENTS.set(EVENTS.get_field_index("ts"), pa.field("ts", pa.string()))
_VERSION = "schema_version"
# A field that is absent costs Arrow nearly as much as one that is there.
_USUAL = pyarrow.json.ParseOptions(
    explicit_schema=pa.schema(field for field in _FIELDS if not field.name.startswith("counterparty_")),
    unexpected_field_behavior="error",
)
_ANY = pyarrow.json.ParseOptions(
    explicit_schema=_FIELDS.append(pa.field(_VERSION, pa.int8())), unexpected_field_behavior="ignore"
)
_READING = pyarrow.json.ReadOptions(use_threads=False, block_size=4 << 20)


def read_regular(block: bytes, decoder: Decoder) -> pa.Table | None:
    """A row for each line, as the decoder would give it."""
    if not (lines := _flat_lines(block)):
        return None
    try:
        raw = _parsed(block).combine_chunks()
        if len(raw) != lines or (
            _VERSION in raw.column_names and pc.any(pc.not_equal(raw[_VERSION], 1)).as_py()
        ):
            return None
        columns = [_checked(column, raw, decoder) for column in COLUMNS]
    except pa.ArrowException:
        return None
    return None if any(each is None for each in columns) else pa.table(columns, schema=EVENTS)


def _parsed(block: bytes) -> pa.Table:
    try:
        return pyarrow.json.read_json(pa.BufferReader(block), _READING, _USUAL)
    except pa.ArrowInvalid:
        return pyarrow.json.read_json(pa.BufferReader(block), _READING, _ANY)


def _flat_lines(block: bytes) -> int:
    """How many lines there are, if each is in UTF-8, of a bounded size, and one object with nothing nested."""
    if block[:1] != b"{" or block[-1:] == b"\n" or b"[" in block:
        return 0
    content = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(content == ord("\n"))
    starts, ends = np.append(0, breaks + 1), np.append(breaks, len(block))
    is_plain = (
        np.count_nonzero(content == ord("{")) == len(starts)
        and (content[starts] == ord("{")).all()
        and (content[ends - 1 - (content[ends - 1] == ord("\r"))] == ord("}")).all()
        and (ends - starts).max() <= MAX_BYTES
        and (content.max() < 128 or block.decode(errors="ignore").encode() == block)
    )
    return len(starts) if is_plain else 0


def _is_tidy(text: pa.Array) -> bool:
    """Whether every value begins and ends with a visible ASCII character."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1)
    bounds = (
        bounds[np.append(True, text.is_valid().to_numpy(zero_copy_only=False))] if text.null_count else bounds
    )
    if not (bounds[1:] > bounds[:-1]).all():
        return False
    edges = np.frombuffer(data, np.uint8).take(np.append(bounds[:-1], bounds[1:] - 1))
    return bool(edges.min() > 32 and edges.max() < 127)


def _checked(column: Column, raw: pa.Table, decoder: Decoder) -> pa.Array | None:
    if column.name not in raw.column_names:
        return pa.nulls(len(raw), EVENTS.field(column.name).type)
    given = typed = raw[column.name].chunk(0)
    if column.data_type == "number":
        typed = pc.if_else(pc.less_equal(pc.abs(given), column.maximum), given, None)
    elif column.data_type == "money":
        given.validate(full=True)
    elif given.null_count < len(given):
        given = given if _is_tidy(given) else tidy(given)
        typed = decoder.typed(given, column)
    elif column.is_required:
        return None
    return None if typed.null_count > (0 if column.is_required else given.null_count) else typed
