"""Prints a query's rows."""

import sys
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from fincrime_graph import progress
from fincrime_graph.cells import as_text, fetched, printable, write_csv

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyRelation

MOST_TABLE_ROWS = 1000


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def print_table(rows: "DuckDBPyRelation", title: str | None = None) -> int:
    shown = as_text(rows).limit(MOST_TABLE_ROWS + 1).fetchall()
    progress.end()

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


def print_json(rows: "DuckDBPyRelation") -> int:
    batches = fetched(rows.set_alias("_row").select("to_json(_row)"))
    sys.stdout.write("[")
    count = 0
    for batch in batches:
        sys.stdout.write("," * bool(count) + ",".join(f"\n{row}" for (row,) in batch))
        count += len(batch)
    sys.stdout.write("\n]\n")
    return count


# Each returns the number of rows that it printed.
PRINTERS: dict[Format, Callable[["DuckDBPyRelation"], int]] = {
    Format.table: print_table,
    Format.csv: print_csv,
    Format.json: print_json,
}


def print_records(records: Sequence[Mapping[str, object]], format: Format, title: str | None = None) -> int:
    """For rows that Python has made, all with the same keys."""
    import pyarrow as pa

    return print_arrow(pa.Table.from_pylist(records), format, title)


def print_arrow(table: "pa.Table", format: Format, title: str | None = None) -> int:
    import duckdb

    with duckdb.connect(config={"temp_directory": ""}) as con:
        rows = con.from_arrow(table)
        return print_table(rows, title) if format == Format.table else PRINTERS[format](rows)
