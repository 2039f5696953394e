"""Turns a batch of messages into a table of transactions, and says why the others are none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fincrime_graph.detect.stream.fields import Fields, Formats
from fincrime_graph.detect.stream.records import MAX_BYTES, MAX_DEPTH, BadMessage, Record, parse, read_json
from fincrime_graph.ingest.landing.config import Column
from fincrime_graph.ingest.landing.delimited import tidy
from fincrime_graph.ingest.landing.values import TYPES, expectation

if TYPE_CHECKING:
    from fincrime_graph.detect.stream.registry import Registry

COLUMNS = (
    Column("ts", "timestamp", is_required=True),
    Column("account_id", "text", is_required=True),
    Column("transaction_id", "text", is_required=True),
    Column("amount", "money", is_required=True),
    Column("lat", "number", minimum=-90, maximum=90),
    Column("lon", "number", minimum=-180, maximum=180),
    Column("currency", "code"),
    Column("channel", "text"),
    *(
        Column(f"counterparty_{part}", "text")
        for part in ("account_id", "name", "address", "country", "institution_id")
    ),
)
EVENTS = pa.schema({column.name: TYPES[column.data_type] for column in COLUMNS})
SCHEMA_HEADER = "__value_schema_id"


@dataclass(frozen=True)
class Decoded:
    """Every message is in `positions`, one for each row of `events`, or in `faults`. Both are in order."""

    events: pa.Table
    positions: NDArray[np.int64]
    faults: list[tuple[int, str]]


def framed(value: bytes | None, headers: Sequence[tuple[str, Any]] | None) -> bytes | None:
    """A message's value, with its schema's id in front where the producer sent that as a header."""
    schema_id = dict(headers).get(SCHEMA_HEADER) if headers else None
    return schema_id + value if schema_id and value is not None else value


class Decoder:
    """`project` gives the time zone of times without an offset; without it they are in UTC.

    While the registry is down, `decode` calls `pause` with a number of seconds between its tries.
    A `pause` that raises ends the wait, and the batch can be decoded again later.
    """

    def __init__(
        self,
        registry_url: str | None = None,
        project: Path | None = None,
        pause: Callable[[float], object] = time.sleep,
    ) -> None:
        self._fields = Fields(Formats.of(project) if project else Formats())
        self._registry: Registry | None = None
        if registry_url:
            from fincrime_graph.detect.stream import registry

            self._registry = registry.Registry(registry_url, pause)

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        faults: dict[int, str] = {}
        records = self._records(values, faults)
        positions = np.delete(np.arange(len(values)), list(faults))
        is_good = np.ones(len(records), bool)
        columns = []
        for column in COLUMNS:
            typed, problems = self._column(column, list(map(attrgetter(column.name), records)))
            columns.append(typed)
            for rows, reason in problems:
                faults |= dict.fromkeys(positions[rows[is_good[rows]]].tolist(), reason)
                is_good[rows] = False
        events = pa.table(columns, schema=EVENTS)
        if not is_good.all():
            events, positions = events.filter(is_good), positions[is_good]
        return Decoded(events, positions, sorted(faults.items()))

    def _records(self, values: Sequence[bytes | None], faults: dict[int, str]) -> list[Record]:
        """Each message is parsed alone, so that no bytes of one can be taken for part of another."""
        records = []
        for position, (value, is_plain) in enumerate(zip(values, _plain(values), strict=True)):
            if is_plain:
                try:
                    records.append(parse(value))  # type: ignore[arg-type]
                    continue
                except msgspec.DecodeError:
                    pass
            try:
                records.append(self._record(value))
            except BadMessage as fault:
                faults[position] = str(fault)
        return records

    def _record(self, value: bytes | None) -> Record:
        if not value:
            raise BadMessage("the message is a tombstone" if value is None else "the message is empty")
        if len(value) > MAX_BYTES:
            raise BadMessage(f"the message is larger than {MAX_BYTES:,} bytes")
        if value[0] > 1:
            return read_json(value)
        if not self._registry:
            raise BadMessage("the message starts as a schema registry's do, and no registry is set")
        return self._registry.read(value)

    def _column(self, column: Column, raw: list[Any]) -> tuple[pa.Array, list[tuple[NDArray[np.int64], str]]]:
        """The column, and the rows that have each problem."""
        problems = []
        if column.data_type == "number":
            is_given, typed = self._coordinates(raw, column)
        else:
            text, mistyped = _text(raw, is_text=column.data_type in ("text", "code"))
            problems.append((mistyped, f"{column.name} has the wrong type"))
            is_given, typed = text.is_valid(), self.typed(text, column)
        if column.is_required and is_given.false_count:
            problems.append((_rows(pc.invert(is_given)), f"{column.name} is missing or empty"))
        if typed.null_count > is_given.false_count:
            problems.append(
                (_rows(pc.and_(is_given, typed.is_null())), f"{column.name} is not {expectation(column)}")
            )
        return typed, [problem for problem in problems if len(problem[0])]

    def _coordinates(self, raw: list[Any], column: Column) -> tuple[pa.Array, pa.Array]:
        """Which are given, and those that are possible."""
        try:
            numbers = pa.array(raw, pa.float64())
            is_given = numbers.is_valid()
        except pa.ArrowException:
            numbers = pa.array([None if type(value) is str else value for value in raw], pa.float64())
            text = tidy(pa.array([value if type(value) is str else None for value in raw], pa.string()))
            is_given = pc.or_(numbers.is_valid(), text.is_valid())
            numbers = pc.coalesce(numbers, self.typed(text, column))
        return is_given, pc.if_else(pc.less_equal(pc.abs(numbers), column.maximum), numbers, None)

    def typed(self, text: pa.Array, column: Column) -> pa.Array:
        match column.data_type:
            case "text":
                return text
            case "code":
                return pc.utf8_upper(text)
            case "timestamp":
                return self._fields.times(text)
        return self._fields.numbers(text, column.data_type)


def _plain(values: Sequence[bytes | None]) -> list[bool]:
    """For each message, whether it is surely within the limits, in UTF-8, and no registry's."""
    messages = pa.array(values, pa.large_binary())
    _, offsets, data = messages.buffers()
    if not data:
        return [False] * len(values)
    bounds = np.frombuffer(offsets, np.int64, len(values) + 1)
    content, sizes = np.frombuffer(data, np.uint8, bounds[-1]), np.diff(bounds)
    is_plain = (sizes > 0) & (sizes <= MAX_BYTES)
    is_plain[is_plain] = content[bounds[:-1][is_plain]] > 1
    if is_plain.any():
        # [ and { differ by one bit.
        openings = np.flatnonzero((content | 0x20) == ord("{"))
        is_plain &= np.diff(np.searchsorted(openings, bounds)) <= MAX_DEPTH
        if content.max() > 127:
            foreign = np.diff(np.searchsorted(np.flatnonzero(content > 127), bounds)) > 0
            is_plain[foreign] &= np.array([_is_utf8(value) for value in compress(values, foreign)], bool)
    return list(is_plain.tolist())


def _is_utf8(value: bytes | None) -> bool:
    return value is not None and value.decode(errors="ignore").encode() == value


def _text(raw: list[Any], is_text: bool) -> tuple[pa.Array, NDArray[np.int64]]:
    """The values as trimmed text, and the rows of those that have no spelling."""
    mistyped: list[int] = []
    try:
        text = pa.array(raw, pa.string())
    except pa.ArrowException:
        spelled = [
            value if value is None or type(value) is str else _spelled(value, is_text) for value in raw
        ]
        text = pa.array(spelled, pa.string())
        mistyped = [row for row in _rows(text.is_null()).tolist() if raw[row] is not None]
    return text if text.null_count == len(text) else tidy(text), np.array(mistyped, np.int64)


def _spelled(value: object, is_text: bool) -> str | None:
    if type(value) is int:
        return str(value)
    if type(value) is not float:
        return None
    if not is_text:
        return repr(value)
    # Data frames hold ids as floats. Above 2**53 a float has lost the id's last digits.
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else None


def _rows(mask: pa.Array) -> NDArray[np.int64]:
    return np.flatnonzero(mask.to_numpy(zero_copy_only=False))
