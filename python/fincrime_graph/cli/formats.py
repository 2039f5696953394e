"""Prints a query's rows. Whatever a value holds, it stays text in a terminal or a spreadsheet."""

import csv
import re
import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MOST_TABLE_ROWS = 1000

# Negative numbers and phone numbers start like a formula but cannot call anything.
_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![\d\s().-]*(e[+-]?\d+)?$)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def print_table(rows: "DuckDBPyRelation", title: str | None = None) -> int:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: str | None) -> Text:
        return Text(printable(value or ""))

    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    for name, kind in zip(rows.columns, rows.types, strict=True):
        numeric = kind.id.endswith(("int", "integer", "decimal", "double", "float"))
        table.add_column(cell(name), justify="right" if numeric else "left", overflow="fold")
    shown = _as_text(rows).limit(MOST_TABLE_ROWS + 1).fetchall()
    for row in shown[:MOST_TABLE_ROWS]:
        table.add_row(*map(cell, row))
    # A pipe has no width to fit.
    unbounded = Console(width=10_000)
    console = Console() if sys.stdout.isatty() else unbounded
    if shown and console is not unbounded and unbounded.measure(table).minimum > console.width:
        # Columns this narrow would cut keys in two, so each row becomes a block of lines.
        table = Table(title=title, title_justify="left", title_style="bold", box=None, show_header=False)
        table.add_column(style="bold", max_width=console.width // 3, overflow="fold")
        table.add_column(overflow="fold")
        for row in shown[:MOST_TABLE_ROWS]:
            for name, value in [*zip(rows.columns, row, strict=True), ("", "")]:
                table.add_row(cell(name), cell(value))
    console.print(table)
    if len(shown) > MOST_TABLE_ROWS:
        print(f"These are the first {MOST_TABLE_ROWS:,} rows. --format csv gives all.", file=sys.stderr)
    return len(shown[:MOST_TABLE_ROWS])


def print_csv(rows: "DuckDBPyRelation") -> int:
    return write_csv(rows, sys.stdout)


def write_csv(rows: "DuckDBPyRelation", file: TextIO) -> int:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(rows.columns)
    count = 0
    for row in _each(_as_text(rows)):
        writer.writerow(map(_no_formula, row))
        count += 1
    return count


def print_tsv(rows: "DuckDBPyRelation") -> int:
    """A row is always one line, so that `cut` reads it as a spreadsheet does."""
    writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    writer.writerow(rows.columns)
    count = 0
    for row in _each(_as_text(rows)):
        writer.writerow(_no_formula(" ".join(_CONTROL.sub(" ", value or "").split())) for value in row)
        count += 1
    return count


def print_json(rows: "DuckDBPyRelation") -> int:
    sys.stdout.write("[")
    count = 0
    for (row,) in _each(rows.set_alias("_row").select("to_json(_row)")):
        sys.stdout.write(f"{',' if count else ''}\n{row}")
        count += 1
    sys.stdout.write("\n]\n")
    return count


# Each returns the number of rows that it printed.
PRINTERS: dict[Format, Callable[["DuckDBPyRelation"], int]] = {
    Format.table: print_table,
    Format.csv: print_csv,
    Format.json: print_json,
}


def _no_formula(value: str | None) -> str | None:
    return f"'{value}" if value and _FORMULA.match(value) else value


def _as_text(rows: "DuckDBPyRelation") -> "DuckDBPyRelation":
    return rows.select("columns(*)::varchar")


def _each(rows: "DuckDBPyRelation") -> Iterator[tuple[Any, ...]]:
    while batch := rows.fetchmany(10_000):
        yield from batch
