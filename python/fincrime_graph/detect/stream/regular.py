"""Reads a block of plain JSON lines at once, in at most half the time that each line alone takes.

It gives up at anything unusual, and leaves the whole block to the decoder, which alone says what is wrong.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fincrime_graph.detect.stream.messages import COLUMNS, EVENTS, Decoded, Decoder
from fincrime_graph.detect.stream.records import MAX_BYTES
from fincrime_graph.detect.stream.uniform import Positions, read_uniform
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
# In a field that it ignores, Arrow takes any word that starts with n for null.
_ALMOST_NULL = re.compile(rb":[ \t\r]*n(?!ull[ \t\r]*[,}])")
_READING = pyarrow.json.ReadOptions(use_threads=False, block_size=4 << 20)
# Few enough for an odd message to slow few others.
_MESSAGES_AT_ONCE = 10_000


def decode_batch(values: Sequence[bytes | None], decoder: Decoder) -> Decoded:
    """What the decoder gives. Messages are read as the lines of a block if that has no other line break."""
    tables, positions, faults = [], [], []
    for start in range(0, len(values), _MESSAGES_AT_ONCE):
        some = values[start : start + _MESSAGES_AT_ONCE]
        given = list(filter(None, some))
        is_small = len(given) == len(some) and sum(map(len, given)) <= _READING.block_size
        events = read_regular(b"\n".join(given), decoder, only_uniform=True) if is_small else None
        is_whole = events is not None and len(events) == len(some)
        decoded = Decoded(events, np.arange(len(some)), []) if is_whole else decoder.decode(some)
        tables.append(decoded.events)
        positions.append(start + decoded.positions)
        faults += [(start + position, reason) for position, reason in decoded.faults]
    return Decoded(pa.concat_tables(tables).combine_chunks(), np.concatenate(positions), faults)


def read_regular(block: bytes, decoder: Decoder, only_uniform: bool = False) -> pa.Table | None:
    """A row for each line, as the decoder would give it. With `only_uniform`, to give up costs little."""
    if not (braces := _braces(block)):
        return None
    try:
        raw = read_uniform(block, *braces, _ANY.explicit_schema)
        if raw is None and not only_uniform:
            raw = _parsed(block, len(braces[0]))
        if raw is None or (_VERSION in raw.column_names and pc.any(pc.not_equal(raw[_VERSION], 1)).as_py()):
            return None
        columns = [_checked(column, raw, decoder) for column in COLUMNS]
    except pa.ArrowException:
        return None
    return None if any(each is None for each in columns) else pa.table(columns, schema=EVENTS)


def _parsed(block: bytes, lines: int) -> pa.Table | None:
    """If no line has anything nested."""
    if b"[" in block or np.count_nonzero(np.frombuffer(block, np.uint8) == ord("{")) != lines:
        return None
    try:
        raw = pyarrow.json.read_json(pa.BufferReader(block), _READING, _USUAL)
    except pa.ArrowInvalid:
        if _ALMOST_NULL.search(block):
            return None
        raw = pyarrow.json.read_json(pa.BufferReader(block), _READING, _ANY)
    return raw.combine_chunks() if len(raw) == lines else None


def _braces(block: bytes) -> tuple[Positions, Positions] | None:
    """Where each line opens and closes, if each is in UTF-8, of a bounded size, and within braces."""
    if block[:1] != b"{" or block[-1:] == b"\n":
        return None
    content = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(content == ord("\n"))
    starts, ends = np.append(0, breaks + 1), np.append(breaks, len(block))
    closings = ends - 1 - (content[ends - 1] == ord("\r"))
    is_plain = (
        (content[starts] == ord("{")).all()
        and (content[closings] == ord("}")).all()
        and (ends - starts).max() <= MAX_BYTES
        and (content.max() < 128 or block.decode(errors="ignore").encode() == block)
    )
    return (starts, closings) if is_plain else None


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
