"""Gives one column its type. A value that cannot have it becomes null."""

import re
from dataclasses import dataclass

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.dates import ISO, DateReader
from fincrime_graph.ingest.landing.delimited import tidy
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.numbers import ARROW_TYPES, POINT, read_numbers

TYPES = ARROW_TYPES | {
    "text": pa.string(),
    "code": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "list": pa.list_(pa.string()),
}
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)
# Text that a spreadsheet or a data frame may have taken for numbers.
_NUMBERLIKE = re.compile(r".*_id|phone|postcode|card_number")
_FLOATS, _AS_WRITTEN = "12.0 is 12", "12.0 is 12.0"
_QUOTED = '"(?:[^"]|"")*"'
_SPLIT = f"""[
    if(regexp_full_match(part, '{_QUOTED}'), replace(part[2:-2], '""', '"'), part)
    for part in regexp_extract_all(value, ' *({_QUOTED}|[^;]+) *(?:;|$)', 1)
]"""


def as_text(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    """The values of a Parquet column or an expression as text, in the plainest spelling of their type."""
    try:
        if column.data_type == "list" and pa.types.is_nested(values.type):
            return values.cast(TYPES["list"])
        if values.type == pa.uuid():
            with sandbox() as con:
                return con.from_arrow(pa.table({"id": values})).select("id::varchar").to_arrow_table()[0]
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
        if not pa.types.is_floating(values.type):
            return tidy(values.cast(pa.string()))
        # Data frames store a missing number as NaN, and ids as floats, which must not become 1.2e+10.
        values = pc.if_else(pc.is_nan(values), None, values)
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        whole = pc.if_else(is_whole, values, None).cast(pa.int64())
        return pc.coalesce(whole.cast(pa.string()), values.cast(pa.string()))
    except pa.ArrowException:
        raise Refusal(f"holds values of type {values.type}, which are not text, numbers or dates") from None


def as_lists(values: pa.ChunkedArray, con: duckdb.DuckDBPyConnection) -> pa.ChunkedArray:
    """Sorted lists of distinct values. In text, semicolons part them, and quotes protect a semicolon."""
    items = "value" if pa.types.is_list(values.type) else _SPLIT
    query = f"select list_sort(list_distinct([nullif(trim(item), '') for item in {items}])) from cells"
    cells = con.from_arrow(pa.table({"value": values}))
    return cells.query("cells", query).to_arrow_table()[0].cast(TYPES["list"])


def expectation(column: Column) -> str:
    """Completes "<column> is not ..."."""
    if column.allowed_values:
        return "one of " + ", ".join(value.partition("=")[0] for value in column.allowed_values)
    if column.minimum is not None and column.maximum is not None:
        return f"a number from {column.minimum:g} to {column.maximum:g}"
    return {
        "text": "whole, but rounded by a spreadsheet as in 1.2E+11",
        "integer": "a whole number",
        "number": "a number",
        "money": "an amount of at most 14 digits and 4 decimals",
        "boolean": "true or false",
        "date": "a real date in an accepted format",
        "timestamp": "a real date and time in an accepted format",
    }.get(column.data_type, "text")


@dataclass
class Converter:
    """Converts the columns of one file."""

    extract: Extract
    con: duckdb.DuckDBPyConnection
    # Files separated by semicolons come from places where 1.234 is often a thousand.
    point_is_usual: bool

    def convert(
        self, text: pa.ChunkedArray, column: Column, settled: set[str], stored_as: pa.DataType
    ) -> pa.ChunkedArray:
        """`stored_as` is the values' type before they were text. A real type needs no settling."""
        if text.null_count == len(text):
            return pa.chunked_array([pa.nulls(len(text), TYPES[column.data_type])])
        if column.allowed_values:
            spellings = (value.split("=") for value in column.allowed_values)
            return _look_up(text, {word.lower(): words[0] for words in spellings for word in words})
        match column.data_type:
            case "text":
                return _identifiers(text, settled) if _NUMBERLIKE.fullmatch(column.name) else text
            case "code":
                return pc.utf8_upper(text)
            case "list":
                return as_lists(text, self.con)
            case "boolean":
                return _look_up(text, BOOLEANS)
            case "date" | "timestamp":
                reader = DateReader(column.formats or self.extract.date_formats, settled)
                if pa.types.is_temporal(stored_as):
                    reader = DateReader([ISO], set())
                if column.data_type == "date":
                    return reader.dates(text)
                return reader.times(text, self.extract.time_zone, self.con)
        is_numeric = pa.types.is_floating(stored_as) or pa.types.is_decimal(stored_as)
        numbers = read_numbers(
            text,
            column.data_type,
            self.con,
            declared=POINT if is_numeric else next(iter(column.formats), None),
            settled=settled,
            point_is_usual=self.point_is_usual,
        )
        for limit, within in ((column.minimum, pc.greater_equal), (column.maximum, pc.less_equal)):
            if limit is not None:
                numbers = pc.if_else(within(numbers, limit), numbers, None)
        return numbers


def _identifiers(text: pa.ChunkedArray, settled: set[str]) -> pa.ChunkedArray:
    """Undoes a column's having been floats. A rounded value becomes null, since many would share it."""
    if not _has_marks(text):
        return text
    text = pc.if_else(pc.match_substring_regex(text, r"^\d([.,]\d+)?E\+\d\d$"), None, text)
    is_float = pc.match_substring_regex(text, r"^\d+\.0$")
    if not settled and pc.any(is_float).as_py():
        settled.add(_FLOATS if pc.all(is_float).as_py() else _AS_WRITTEN)
    return pc.if_else(is_float, pc.utf8_slice_codeunits(text, 0, -2), text) if _FLOATS in settled else text


def _has_marks(text: pa.ChunkedArray) -> bool:
    """Whether a point or an exponent may be in it. To search the bytes whole is far quicker than by value."""
    buffers = (chunk.buffers()[-1].to_pybytes() for chunk in text.chunks if chunk.buffers()[-1])
    return any(b"." in data or (b"E" in data and b"+" in data and b"E+" in data) for data in buffers)


def _look_up(text: pa.ChunkedArray, meanings: dict[str, str] | dict[str, bool]) -> pa.ChunkedArray:
    return pc.take(pa.array(meanings.values()), pc.index_in(pc.ascii_lower(text), pa.array(meanings.keys())))
