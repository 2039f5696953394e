"""Gives messages' fields the types and values that the daily load gives them.

Arrow reads the usual spellings. The others go to the daily load's own readers, with every format
fixed beforehand, so that a value never depends on its neighbours.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.ingest.landing.config import split
from fincrime_graph.ingest.landing.dates import ISO, DateReader, to_utc
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.numbers import ARROW_TYPES, COMMA, POINT, read_numbers
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed

TIME = pa.timestamp("us")
# Without a declared format, none in which the day could be taken for the month.
_CLEAR_DATES = (ISO, "YYYY/MM/DD", "YYYYMMDD", "D.M.YYYY", "DD-MON-YYYY", "D MON YYYY", "MON D, YYYY")
_DAY = (
    r"20(\d\d-((0[1-9]|1[012])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[012])-(29|30)|(0[13578]|1[02])-31)"
    r"|([02468][048]|[13579][26])-02-29)"
)
_WALL = rf"^{_DAY}[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{{1,9}})?"
_OFFSET = r"(Z|[+-](0\d|1[0-4]):?[0-5]\d)"
_EPOCH = r"^[1-9]\d{9}(\d{3}){0,3}(\.\d+)?$"
_PLAIN = {"money": r"^-?\d{1,14}(\.\d{1,4})?$", "number": r"^-?\d{1,3}(\.\d+)?$"}
# The slow readers would refuse these too, at a cost of milliseconds for the batch.
_NO_TIME = r"^20\d\d-\d\d-\d\d[T ][\d:]{8}(\.\d{1,9})?(Z|[+-]\d\d:?\d\d)?$|^-?(\d{1,7}|\d{9,})(\.\d+)?$"
_NO_MONEY = r"^-?([1-9]\d{14,}(\.\d+)?|\d+\.\d{4,7}[1-9])$"
# 1,234 is a thousand in London and little more than one in Paris.
_AMBIGUOUS = r"^[^\d.,]*[1-9]\d{0,2},\d{3}[^\d.,]*$"
_DECIMAL_COMMA = r",(\d\d?|\d{4,})[^\d.,]*$"

Reader = Callable[[pa.Array], pa.Array | pa.ChunkedArray] | None


@dataclass(frozen=True)
class Formats:
    """How the bank's transactions write their times."""

    time_zone: str = "UTC"
    dates: tuple[str, ...] = _CLEAR_DATES

    @classmethod
    def of(cls, project: Path) -> "Formats":
        zones = [row.get("time_zone") or "UTC" for row in _declared(project, "source_files")]
        dates = [
            form
            for row in _declared(project, "source_columns")
            if row.get("column_name") == "ts"
            for form in split((row.get("format") or "").upper())
            if not form.startswith("Y")
        ]
        return cls(zones[0] if zones else "UTC", (ISO, dates[0]) if dates else _CLEAR_DATES)


def _declared(project: Path, seed: str) -> list[dict[str, str | None]]:
    rows = Seed.of(Layers(project), seed).rows().to_pylist()
    return [row for row in rows if (row["source"], row["input_table"]) == ("bank", "transactions")]


class Fields:
    """Reads columns of text. A value that cannot have the type becomes null."""

    def __init__(self, formats: Formats) -> None:
        self._formats = formats

    @cached_property
    def _con(self) -> duckdb.DuckDBPyConnection:
        return sandbox()

    def times(self, text: pa.Array) -> pa.Array:
        # Arrow's own check is quicker than a pattern, and for whole times of this century it is as strict.
        if len(text) and pc.starts_with(text, "20").true_count == len(text):
            in_utc = pc.ends_with(text, "Z").true_count == len(text)
            if pc.min(pc.binary_length(text)).as_py() >= len("2024-01-01T00:00:00") + in_utc:
                with suppress(pa.ArrowInvalid):
                    # A failure costs Arrow time for each value, so one value goes first.
                    _iso(text[:1], "UTC" if in_utc else None)
                    return _iso(text, "UTC") if in_utc else _whole(self._wall_times(text))
        readers: list[tuple[str, Reader]] = [
            (f"{_WALL}{_OFFSET}$", partial(_iso, zone="UTC")),
            (f"{_WALL}$", self._wall_times),
            (_EPOCH, _epoch),
            (_NO_TIME, None),
            (r"[0-9０-９]{4}", self._other_times),
        ]
        return _read(text, TIME, readers)

    def numbers(self, text: pa.Array, data_type: str) -> pa.Array:
        kind = ARROW_TYPES[data_type]
        readers: list[tuple[str, Reader]] = [
            (_PLAIN[data_type], lambda plain: plain.cast(kind)),
            (f"{_AMBIGUOUS}|{_NO_MONEY}" if data_type == "money" else _AMBIGUOUS, None),
            (_DECIMAL_COMMA, partial(self._other_numbers, data_type=data_type, form=COMMA)),
            (r"[0-9０-９]", partial(self._other_numbers, data_type=data_type, form=POINT)),
        ]
        return _read(text, kind, readers)

    def _wall_times(self, text: pa.Array) -> pa.Array | pa.ChunkedArray:
        zone = self._formats.time_zone
        return _iso(text, None) if zone == "UTC" else to_utc(_iso(text, None), zone, self._con)

    def _other_times(self, text: pa.Array) -> pa.ChunkedArray:
        # The first value is no time, which keeps the reader from its own, more lenient, fast path.
        values = pa.chunked_array([["-"], text])
        reader = DateReader(self._formats.dates, set())
        times = reader.times(values, self._formats.time_zone, self._con)[1:]
        # West of Greenwich, the end of 9999 is in a year that Python's dates cannot hold.
        return pc.if_else(pc.less_equal(times, datetime.max), times, None)

    def _other_numbers(self, text: pa.Array, data_type: str, form: str) -> pa.ChunkedArray:
        values = pa.chunked_array([["-"], text])
        return read_numbers(values, data_type, self._con, declared=form, settled=set(), point_is_usual=True)[
            1:
        ]


def _read(text: pa.Array, kind: pa.DataType, readers: Sequence[tuple[str, Reader]]) -> pa.Array:
    """Each value goes to the first reader whose pattern it matches. A reader of None refuses it."""
    if not readers or text.null_count == len(text):
        return pa.nulls(len(text), kind)
    (pattern, read), *others = readers
    matches = pc.match_substring_regex(text, pattern).fill_null(False)
    if read and matches.true_count == len(text):
        return _whole(read(text))
    if not matches.true_count:
        return _read(text, kind, others)
    taken, is_match = text.filter(matches), matches.to_numpy(zero_copy_only=False)
    parts = [
        _whole(read(taken)) if read else pa.nulls(len(taken), kind),
        _read(text.filter(~is_match), kind, others),
    ]
    return pa.concat_arrays(parts).take(
        np.where(is_match, is_match.cumsum(), len(taken) + (~is_match).cumsum()) - 1
    )


def _whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _iso(text: pa.Array, zone: str | None) -> pa.Array:
    return text.cast(pa.timestamp("ns", zone)).cast(TIME, safe=False)


def _epoch(text: pa.Array) -> pa.Array:
    """Whatever the unit, the first ten digits are the seconds, and the next six the microseconds."""
    digits = pc.ascii_rpad(pc.replace_substring(text, ".", ""), 16, "0")
    return pc.utf8_slice_codeunits(digits, 0, 16).cast(pa.int64()).cast(TIME)
