"""Reads a column of numbers. Which mark is the decimal one is settled for the column, never for a row."""

from contextlib import suppress

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import SQL_TYPES
from fincrime_graph.ingest.landing.dates import STRAY_SHARE

POINT, COMMA = "1,234.56", "1.234,56"
ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "money": pa.decimal128(18, 4)}
_LONGEST_PLAIN = 30


def _pattern(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({group}\d{{3}})+|({group}\d\d)+{group}\d{{3}}|( \d{{3}})+)"
    return rf"((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][+-]?0?\d\d?)?"


# Splits each distinct value into its sign and its digits, and says which of the formats can read it.
_READINGS = rf"""
    with bare as (
        select weight, trim(regexp_replace(
            translate(text, '’''−', '  -'), '^([-+(]?) ?\p{{Sc}} ?| ?[\p{{Sc}}%] ?([-)]?)$|^%', '\1\2'
        )) as text
        from texts
    ), signed as (
        select
            weight,
            regexp_full_match(text, '-.*|.*-|\(.*\)') as is_negative,
            trim(regexp_replace(text, '^[+-](.*)$|^(.*)-$|^\((.*)\)$', '\1\2\3')) as digits
        from bare
    )
    select
        *,
        regexp_full_match(digits, '{_pattern("[.]", ",")}') as by_point,
        regexp_full_match(digits, '{_pattern(",", "[.]")}') as by_comma
    from signed
"""


def read_numbers(
    text: pa.ChunkedArray,
    data_type: str,
    con: duckdb.DuckDBPyConnection,
    *,
    declared: str | None,
    settled: set[str],
    point_is_usual: bool,
) -> pa.ChunkedArray:
    """`settled` holds the format that earlier files showed, and is updated with what this one shows."""
    if (declared == POINT or (not declared and point_is_usual and COMMA not in settled)) and _is_plain(text):
        with suppress(pa.ArrowInvalid):
            numbers = _plain(text, data_type)
            if not settled and pc.any(pc.match_substring(text, ".")).as_py():
                settled.add(POINT)
            return numbers

    counts = pc.value_counts(text.drop_null())
    distinct = counts.field("values")
    # NFKC would make a digit of a footnote's mark.
    widths = pc.utf8_normalize(pc.replace_substring_regex(distinct, r"\p{No}", "?"), "NFKC")
    texts = pa.table({"text": widths, "weight": counts.field("counts")})
    readings = con.from_arrow(con.from_arrow(texts).query("texts", _READINGS).to_arrow_table())
    form = declared or _settle(readings, settled, point_is_usual)
    readable, marks = ("by_point", "'., '") if form == POINT else ("by_comma", "',. '")
    plain = f"if({readable}, if(is_negative, '-', '') || translate(digits, {marks}, '.'), null)"
    value = f"try_cast({plain} as {SQL_TYPES[data_type]})"
    if data_type != "number":
        # Nothing is rounded but the noise that a binary float leaves, as in 12.300000000000001.
        value = f"if({value} = try_cast({plain} as decimal(38, 8)), {value}, null)"
    return readings.select(value).to_arrow_table().column(0).take(pc.index_in(text, distinct))


def _is_plain(text: pa.ChunkedArray) -> bool:
    """Arrow's cast is given nothing else: it reads 0x10 as 16, and 1e99999999 as a decimal ends the process."""
    others = pc.binary_length(pc.ascii_ltrim(text, "0123456789.-"))
    return not pc.max(others).as_py() and (pc.max(pc.binary_length(text)).as_py() or 0) <= _LONGEST_PLAIN


def _plain(text: pa.ChunkedArray, data_type: str) -> pa.ChunkedArray:
    numbers = text.cast(ARROW_TYPES[data_type])
    numbers.validate(full=True)
    return numbers


def _settle(readings: duckdb.DuckDBPyRelation, settled: set[str], point_is_usual: bool) -> str:
    [(points, commas, unclear_points, unclear_commas)] = readings.aggregate(
        """
        coalesce(sum(weight) filter (by_point and not by_comma), 0),
        coalesce(sum(weight) filter (by_comma and not by_point), 0),
        count(*) filter (by_point and by_comma and contains(digits, '.')),
        count(*) filter (by_point and by_comma and contains(digits, ','))
        """
    ).fetchall()
    choices = f'"{POINT}" or "{COMMA}"'
    if min(points, commas) > max(1, STRAY_SHARE * (points + commas)) or points == commas > 0:
        raise Refusal(f"mixes decimal points and decimal commas ({choices})")
    if points or commas:
        settled.clear()
        settled.add(POINT if points > commas else COMMA)
    if not settled and (unclear_commas or (unclear_points and not point_is_usual)):
        raise Refusal(f"has ambiguous numbers: none shows whether its mark is the decimal one ({choices})")
    return COMMA if COMMA in settled else POINT
