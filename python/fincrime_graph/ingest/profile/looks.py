"""What a column's values look like, as the landing's own parsers read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pycountry

from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.numbers import COMMA, POINT, read_numbers
from fincrime_graph.ingest.profile.headers import KNOWLEDGE
from fincrime_graph.resolve.matching.normalise import letters
from fincrime_graph.sql import literal

MOST = 0.7
_GLANCE = 500
# Numbers that count from a day, as a pattern and as SQL. They are taken for dates only under a date's header.
_COUNTS = {
    "spreadsheet day numbers": (
        r"[1-6]?\d{4}(\.\d+)?",
        "timestamp '1899-12-30' + to_seconds(round(try_cast({0} as double) * 86400))",
    ),
    "seconds since 1970": (r"1\d{9}", "make_timestamp_ms(try_cast({0} as bigint) * 1000)"),
    "milliseconds since 1970": (r"1\d{12}", "make_timestamp_ms(try_cast({0} as bigint))"),
}


@dataclass(frozen=True)
class Context:
    con: duckdb.DuckDBPyConnection
    date_formats: Sequence[str]
    placeholders: Sequence[str]
    today: date

    def is_placeholder(self, values: pa.Array) -> pa.Array:
        """As matching judges it."""
        return pc.is_in(letters(values), letters(pa.array(["", *self.placeholders])))


@cache
def codes(kind: str) -> dict[str, str]:
    """The meaning of each code, in lower case."""
    if kind == "currency":
        return {currency.alpha_3.lower(): "any" for currency in pycountry.currencies}
    if kind == "country":
        return {text.lower(): "any" for c in pycountry.countries for text in (c.alpha_2, c.alpha_3, c.name)}
    return {word: meaning for meaning, words in KNOWLEDGE["codes"][kind].items() for word in words.split()}


class Looks:
    """`text` is one column of the sample."""

    def __init__(self, text: pa.ChunkedArray, context: Context) -> None:
        self.text, self._context = text.drop_null(), context
        self.is_filled = text.is_valid().to_numpy()
        some = (
            self.text.take(list(range(0, len(self.text), len(self.text) // _GLANCE + 1)))
            if self
            else self.text
        )
        some = some.combine_chunks()
        # A sign is a value, though it has no letter.
        self._some = some.filter(
            pc.or_(pc.invert(context.is_placeholder(some)), pc.is_in(some, pa.array("+-")))
        )
        self._shares: dict[str, float] = {}

    def __bool__(self) -> bool:
        return len(self.text) > 0

    @cached_property
    def distinct(self) -> pa.Array:
        return pc.unique(self.text)

    @property
    def is_blank(self) -> bool:
        return not len(self._some)

    @property
    def is_key(self) -> bool:
        return len(self.distinct) == len(self.is_filled) > 1 and self.share("code") == 1 > 2 * self.share(
            "date"
        )

    def share(self, look: str) -> float:
        if look not in self._shares:
            self._shares[look] = 0 if self.is_blank else self._count(look) / len(self._some)
        return self._shares[look]

    @cached_property
    def date_formats(self) -> list[str]:
        """The accepted formats that read any of the values."""
        return [form for form in self._context.date_formats if self._dates(form).null_count < len(self._some)]

    @cached_property
    def conversions(self) -> dict[str, str]:
        """For dates in no accepted format: SQL that reads `{0}`, by what it takes them for. Two are rivals."""
        for rivals in KNOWLEDGE["dates"]["spellings"]:
            sql = {form: f"try_strptime({{0}}, {literal(form)})" for form in rivals}
            if max(self._read_by(each, self._some) for each in sql.values()) >= MOST * len(self._some):
                counts = {form: self._read_by(each, self.distinct) for form, each in sql.items()}
                return {form: sql[form] for form in rivals if counts[form] == max(counts.values())}
        return {
            name: sql
            for name, (pattern, sql) in _COUNTS.items()
            if self._matching(pattern) >= MOST * len(self._some)
        }

    def _count(self, look: str) -> int:
        if look in KNOWLEDGE["patterns"]:
            return self._matching(KNOWLEDGE["patterns"][look])
        if look == "date":
            found = [self._dates(form) for form in self.date_formats]
            return len(pc.coalesce(*found).drop_null()) if found else 0
        if look == "number":
            some, con = pa.chunked_array([self._some]), self._context.con
            return max(
                len(
                    read_numbers(
                        some, "number", con, declared=form, settled=set(), point_is_usual=True
                    ).drop_null()
                )
                for form in (POINT, COMMA)
            )
        return int(pc.sum(pc.is_in(pc.utf8_lower(self._some), pa.array(codes(look)))).as_py())

    def _matching(self, pattern: str) -> int:
        return int(pc.sum(pc.match_substring_regex(self._some, f"^(?s:{pattern})$"), min_count=0).as_py())

    def _dates(self, form: str) -> pa.ChunkedArray:
        return DateReader([form], set()).dates(pa.chunked_array([self._some]))

    def _read_by(self, sql: str, values: pa.Array) -> int:
        rows = self._context.con.from_arrow(pa.table({"value": values}))
        return int(rows.aggregate(f"count(*) filter (year({sql.format('value')}) > 1800)").fetchall()[0][0])
