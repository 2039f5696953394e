"""Whatever a value holds, it stays text in a terminal or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, TextIO

from fincrime_graph import progress

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_AT_ONCE = 10_000
_CONTROL = r"\x00-\x09\x0b-\x1f\x7f-\x9f" + "\u202a-\u202e\u2066-\u2069"
_SPACE = r"\s\pZ\x0b\x1c-\x1f\x85"
# Negative numbers and phone numbers start like a formula but cannot call anything.
_NO_FORMULA = rf"""
    if(regexp_matches(columns(*), '^([\t\r]|[{_SPACE}]*[=@+-])')
        and not regexp_full_match(columns(*), '([^\t\r\S]|\pZ)*[+-][\d{_SPACE}().-]*(e[+-]?\d+)?'),
    chr(39) || columns(*), columns(*))"""
_ONE_LINE = rf"coalesce(trim(regexp_replace(columns(*), '[{_SPACE}{_CONTROL}]+', ' ', 'g')), '')"


def printable(text: str) -> str:
    return re.sub(f"[{_CONTROL}]", "\ufffd", text)


def as_text(rows: "DuckDBPyRelation") -> "DuckDBPyRelation":
    return rows.select("columns(*)::varchar")


def write_csv(rows: "DuckDBPyRelation", file: TextIO, tabs: bool = False) -> int:
    """Returns the number of rows. With `tabs` a row is one line, so that `cut` reads it as a spreadsheet does."""
    texts = as_text(rows).select(_ONE_LINE) if tabs else as_text(rows)
    batches = fetched(texts.select(_NO_FORMULA))
    writer = csv.writer(file, delimiter="\t" if tabs else ",", lineterminator="\n")
    writer.writerow(rows.columns)
    count = 0
    for batch in batches:
        writer.writerows(batch)
        count += len(batch)
    return count


def fetched(rows: "DuckDBPyRelation") -> Iterator[list[tuple[Any, ...]]]:
    """In batches. It returns once the first is there, so that nothing is printed while progress is shown."""
    first = rows.fetchmany(_AT_ONCE)
    progress.end()
    return chain([first], iter(lambda: rows.fetchmany(_AT_ONCE), []) if first else ())
