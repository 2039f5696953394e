"""Reads a column of dates or times. Day or month first is settled for the column, never for a row."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.sql import literal

ISO = "YYYY-MM-DD"
# A column may hold this share of dates that only the other order can read. They are taken for typing errors.
STRAY_SHARE = 0.05

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_TOKEN = re.compile("YYYY|MON|MM?|DD?")
_WHOLE_ISO = r"^.{13}:[\d:.]+(Z|[+-](0\d|1[0-4])(:?\d\d)?)$"
_CLOCK = (
    r"(?i)^(?P<day>.+?)(?:(?:T|,? +)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)


class DateReader:
    """Reads one column. `settled` holds the order that earlier files showed, and gains what this one does."""

    def __init__(self, formats: Sequence[str], settled: set[str]) -> None:
        self.formats, self.settled = tuple(formats), settled

    def dates(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        with suppress(pa.ArrowInvalid):
            if self._accepts_iso(days := text.cast(pa.date32())):
                return days
        distinct = pc.unique(text).drop_null()
        days = self._days(pc.struct_field(_split(distinct), "day"))
        return days.take(pc.index_in(text, distinct))

    def times(self, text: pa.ChunkedArray, zone: str, con: duckdb.DuckDBPyConnection) -> pa.ChunkedArray:
        """As UTC. A time with no offset is in `zone`."""
        for written_in in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                times = text.cast(pa.timestamp("us", written_in)).cast(pa.timestamp("us"))
                if not _is_lax(text, has_offsets=bool(written_in)) and self._accepts_iso(times):
                    return times if written_in else to_utc(times, zone, con)

        distinct = pc.unique(text).drop_null()
        parts = pa.table([_split(distinct)], names=["_"]).flatten()
        parts = parts.rename_columns([name.removeprefix("_.") for name in parts.column_names])
        parts = parts.set_column(0, "day", self._days(parts["day"]))
        query = f"""
            with clocks as (
                select
                    day, upper(half) as half, upper(zone) as zone,
                    coalesce(try_cast(hour as int), 0) as hours,
                    coalesce(try_cast(minute as int), 0) as minutes,
                    coalesce(try_cast(second as int), 0) as seconds,
                    rpad(fraction, 6, '0')::int as micros,
                    try_cast(zone[2:3] as int) as zone_hours,
                    coalesce(try_cast(ltrim(zone[4:], ':') as int), 0) as zone_minutes
                from parts
            ), walls as (
                select *, case when hours < if(half = '', 24, 13) and minutes < 60 and seconds < 60 then
                    day + make_time(
                        if(half = '', hours, hours % 12 + if(half = 'PM', 12, 0)), minutes, seconds
                    ) + to_microseconds(micros)
                end as wall
                from clocks
            )
            select case
                when zone = '' then {_utc("wall", zone)}
                when zone_hours is null then wall
                when zone_hours <= 14 and zone_minutes < 60
                    then wall - to_minutes(if(zone[1] = '-', -1, 1) * (zone_hours * 60 + zone_minutes))
            end from walls"""
        times = con.from_arrow(parts).query("parts", query).to_arrow_table().column(0)
        return times.take(pc.index_in(text, distinct))

    def _accepts_iso(self, values: pa.ChunkedArray) -> bool:
        """Whether values that all read as ISO dates are to be taken as such."""
        if values.null_count == len(values):
            return True
        if ISO not in self.formats or "YDM" in self.settled or pc.min(values).cast(pa.string()).as_py() < "1":
            return False
        self.settled.add("YMD")
        return True

    def _days(self, text: pa.Array | pa.ChunkedArray) -> pa.Array:
        counts = pc.value_counts(text.drop_null())
        distinct = counts.field("values")
        values, weights = distinct.to_pylist(), counts.field("counts").to_pylist()
        readings = [_readings(value, self.formats) for value in values]
        # Spellings that have one reading whatever their numbers are, such as 23-MAR-2006, are under "".
        orders = {""}
        for rivals in (("YMD", "YDM"), ("DMY", "MDY")):
            rows = [row for row in zip(values, readings, weights, strict=True) if row[1].keys() & rivals]
            orders.add(self._settle(rivals, rows))
        days = [next((day for order, day in found.items() if order in orders), None) for found in readings]
        return pa.array(days, pa.date32()).take(pc.index_in(text, distinct))

    def _settle(self, rivals: tuple[str, str], rows: list[tuple[str, dict[str, date], int]]) -> str:
        accepted = [order for order in rivals if order in _orders(self.formats).values()]
        if len(accepted) < 2 or not rows:
            return rivals[0]
        proofs: Counter[str] = Counter()
        for _, found, weight in rows:
            if len(found) == 1:
                proofs[next(iter(found))] += weight
        known = next((order for order in rivals if order in self.settled), None)
        best, other = sorted(rivals, key=lambda order: (-proofs[order], order != known, order != "YMD"))
        choices = f"{_spelled(rivals[0])} or {_spelled(rivals[1])}"

        # Year-month-day is so much the rule that a date against it is a typing error, not a second format.
        if best != "YMD" and proofs[other] > STRAY_SHARE * proofs.total():
            raise Refusal(f"mixes dates with the day first and with the month first ({choices})")
        if known and best != known:
            raise Refusal(f"has dates as {_spelled(best)}, where earlier files had {_spelled(known)}")
        if not (known or proofs):
            unclear = [value for value, found, _ in rows if len(set(found.values())) > 1]
            if not unclear:
                return best
            if best != "YMD" or any(len(value) < len(ISO) for value in unclear):
                raise Refusal(f"has ambiguous dates: none shows whether day or month is first ({choices})")
        self.settled.add(best)
        return best


def to_utc(times: pa.ChunkedArray, zone: str, con: duckdb.DuckDBPyConnection) -> pa.ChunkedArray:
    if zone == "UTC":
        return times
    return con.from_arrow(pa.table({"wall": times})).select(_utc("wall", zone)).to_arrow_table().column(0)


def is_format(text: str) -> bool:
    return sorted(token[0] for token in _TOKEN.findall(text)) == ["D", "M", "Y"]


def _is_lax(text: pa.ChunkedArray, has_offsets: bool) -> bool:
    """Arrow's cast also takes a time that was cut after its hour, and an offset that no place has."""
    if has_offsets:
        return not pc.all(pc.match_substring_regex(text, _WHOLE_ISO), min_count=0).as_py()
    return bool(pc.any(pc.equal(pc.binary_length(text), len("2024-01-02 10"))).as_py())


def _split(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.extract_regex(pc.utf8_normalize(text, "NFKC"), _CLOCK)


def _utc(wall: str, zone: str) -> str:
    return wall if zone == "UTC" else f"timezone('UTC', timezone({literal(zone)}, {wall}))"


def _spelled(order: str) -> str:
    return {"YMD": ISO, "YDM": "YYYY-D-M", "DMY": "D/M/YYYY", "MDY": "M/D/YYYY"}[order]


@cache
def _orders(formats: tuple[str, ...]) -> dict[str, str]:
    """Each format's order, such as DMY, or "" when no other format is the same with day and month swapped."""
    shapes = {form: re.sub(r"MM?(?!ON)|DD?", "#", form) for form in formats}
    orders = {form: "".join(token[0] for token in _TOKEN.findall(form)) for form in formats}
    return {
        form: order
        if any(shapes[other] == shapes[form] and orders[other] != order for other in formats)
        else ""
        for form, order in orders.items()
    }


@cache
def _patterns(formats: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    patterns = []
    for form, order in _orders(formats).items():
        digits = r"\d\d" if form.isalpha() else r"\d\d?"
        groups = {"Y": r"[1-9]\d{3}", "M": digits, "D": digits}
        tokens = [f"(?P<{t[0]}>{'[a-z]+' if t == 'MON' else groups[t[0]]})" for t in _TOKEN.findall(form)]
        between = map(re.escape, _TOKEN.split(form))
        pattern = "".join(text + token for text, token in zip(between, [*tokens, ""], strict=True))
        patterns.append((order, re.compile(pattern, re.IGNORECASE | re.ASCII)))
    return patterns


# The same days come again in each column and piece.
@lru_cache(2**16)
def _readings(text: str, formats: tuple[str, ...]) -> dict[str, date]:
    readings = {}
    for order, pattern in _patterns(formats):
        if match := pattern.fullmatch(text):
            with suppress(ValueError):
                parts = {"M": "1", "D": "1"} | match.groupdict()
                month = _MONTHS.get(parts["M"].lower()) or int(parts["M"])
                readings[order] = date(int(parts["Y"]), month, int(parts["D"]))
    return readings
