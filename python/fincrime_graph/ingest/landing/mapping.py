"""Maps one file's rows onto an input table's columns, and says which rows and values are bad."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import expressions
from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.delimited import Rows, read_delimited
from fincrime_graph.ingest.landing.header import letters, snake_case
from fincrime_graph.ingest.landing.parquet import read_parquet
from fincrime_graph.ingest.landing.sieve import Sieve
from fincrime_graph.ingest.landing.values import Converter, as_text, expectation
from fincrime_graph.ingest.lists.formats import READERS

_IGNORED = pa.schema({"line": pa.int64(), "column_name": pa.string(), "reason": pa.string()})
_WITHHELD = pa.schema({"source_file": pa.string(), "source_line": pa.int64(), "reason": pa.string()})


@dataclass
class Mapped:
    """`good` and `rejected` have the input table's columns, `source_file` and `source_line`."""

    good: pa.Table
    # Also has `reason`.
    rejected: pa.Table
    ignored: pa.Table
    # Every field of the rows of the wrong width, any of which may be the row's id.
    loose_fields: set[str] = field(default_factory=set)
    # For each optional column with bad values, how many different bad and good ones it has.
    readability: dict[Column, tuple[int, int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Good rows that are in neither table, since their lines were loaded before.
    unchanged: int = 0
    # Rows that an erasure keeps out, each with its `reason`. No gate counts them.
    withheld: pa.Table = field(default_factory=_WITHHELD.empty_table)

    @property
    def rows_read(self) -> int:
        return len(self.good) + len(self.rejected) + self.unchanged + len(self.withheld)


def constant(value: str, length: int) -> pa.Array:
    """A column of one text, at a byte a row."""
    return pa.DictionaryArray.from_arrays(np.zeros(length, np.int8), [value])


def map_file(
    path: Path,
    name: str,
    extract: Extract,
    columns: list[Column],
    settled: defaultdict[str, set[str]],
    con: duckdb.DuckDBPyConnection,
    sieve: Sieve | None = None,
) -> Mapped:
    """`settled` has the formats that earlier files showed for each column, and gains this one's."""
    known = columns_wanted(columns)
    if extract.format in READERS:
        rows = READERS[extract.format](path, name, extract.encoding)
        if extract.input_table == "list_entries" and not len(rows.lines):
            raise Refusal(f"{name} is empty: it lists nobody. Have it sent again.")
    elif path.suffix.lower() == ".parquet":
        rows = read_parquet(path, known, name)
    else:
        rows = read_delimited(path, known, name, extract.encoding, sieve)
    if not rows.columns:
        raise Refusal(f"{name} is empty: it has not even a header. Have it sent again.")
    mapped = map_rows(rows, name, extract, columns, settled, con)
    if sieve:
        sieve.end()
        mapped.unchanged = len(sieve.passed)
    return mapped


def columns_wanted(columns: Iterable[Column]) -> set[str]:
    """The names that a file may have for these columns."""
    return {wanted for column in columns for wanted in _reads(column)}


def map_rows(
    rows: Rows,
    name: str,
    extract: Extract,
    columns: list[Column],
    settled: defaultdict[str, set[str]],
    con: duckdb.DuckDBPyConnection,
) -> Mapped:
    known = columns_wanted(columns)
    # Two seed rows may spell one column differently.
    present = {letters(column): values for column, values in rows.columns.items()}
    rows.columns |= {wanted: present[letters(wanted)] for wanted in known if letters(wanted) in present}
    _check_required(rows, columns, name)
    warnings = _warnings(rows, columns, known, name)

    mapper = _Mapper(rows, name, Converter(extract, con, not rows.header or rows.header.delimiter != ";"))
    problems = []
    for column in columns:
        try:
            mapper.add(column, settled[column.name])
        except Refusal as problem:
            setting = "Fix its expression" if column.expression else "Fix the file, or declare its format"
            problems.append(f"{name}: column {column.name} {problem}. {setting} in source_columns.csv.")
    if problems:
        raise Refusal("\n".join(problems))
    return mapper.result(warnings)


def depends_on_line_alone(path: Path, extract: Extract) -> bool:
    """Whether a file is text in which the same line gives the same row, wherever and whenever it comes."""
    read = {name for c in extract.columns if c.expression for name in expressions.columns_read(c.expression)}
    is_text = extract.format not in READERS and path.suffix.lower() != ".parquet"
    return is_text and read.isdisjoint(expressions.PROVENANCE)


def _reads(column: Column) -> list[str]:
    """The file's columns that give this one its value."""
    if column.expression:
        return [
            name for name in expressions.columns_read(column.expression) if name not in expressions.PROVENANCE
        ]
    return [snake_case(name) for name in column.file_columns] or [column.name]


def _is_absent(column: Column, rows: Rows) -> bool:
    present = [name in rows.columns for name in _reads(column)]
    return not (all(present) if column.expression else any(present))


def _check_required(rows: Rows, columns: list[Column], name: str) -> None:
    missing = [
        column.name + (f" (from {', '.join(_reads(column))})" if _reads(column) != [column.name] else "")
        for column in columns
        if (column.is_required or column.expression) and _is_absent(column, rows)
    ]
    if missing:
        raise Refusal(
            f"{name} lacks the required column {' and '.join(missing)}. "
            "Add it to the file's header, or give its name in the file in source_columns.csv."
        )


def _warnings(rows: Rows, columns: list[Column], known: set[str], name: str) -> list[str]:
    warnings = [
        f"{name} has no column {column.file_columns[0]}, so {column.name} is empty."
        for column in columns
        if len(column.file_columns) == 1 and _is_absent(column, rows)
    ]
    # Whoever mapped a file by hand has chosen its columns. In any other, this may be a misspelling.
    is_mapped = any(column.file_columns or column.expression for column in columns)
    if not is_mapped and (unused := [column for column in rows.columns if column not in known]):
        warnings.append(
            f"{name} has columns that are not loaded: {', '.join(unused)}. "
            "To load one, give it a row in source_columns.csv."
        )
    return warnings


class _Mapper:
    def __init__(self, rows: Rows, name: str, converter: Converter) -> None:
        self.rows, self.converter, self.count = rows, converter, len(rows.lines)
        self.provenance = {"source_file": constant(name, self.count), "source_line": rows.lines}
        self.columns: dict[str, pa.ChunkedArray] = {}
        self.ignored = [_IGNORED.empty_table()]
        self.readability: dict[Column, tuple[int, int]] = {}
        # Each row's first reason for rejection, as a position in `reasons`.
        self.reasons = [""]
        self.verdicts = np.zeros(self.count, np.int16)
        self.is_misfit = pc.is_in(rows.lines, pa.array(rows.misfits.keys(), pa.int64()))
        if rows.header and rows.misfits:
            width = len(rows.header.names)
            for more, word in ((True, "more"), (False, "fewer")):
                lines = [line for line, cells in rows.misfits.items() if (len(cells) > width) == more]
                reason = f"the row has {word} fields than the header's {width}"
                self._reject(pc.is_in(rows.lines, pa.array(lines, pa.int64())), reason)

    def add(self, column: Column, settled: set[str]) -> None:
        text, stored_as = self._text(column)
        if self.rows.misfits and column.data_type != "text":
            # These values may have slipped from another column, so they must not settle a format.
            text = pc.if_else(self.is_misfit, None, text)
        values = self.converter.convert(text, column, settled, stored_as)

        if column.is_required and text.null_count:
            self._reject(pc.is_null(text), f"{column.name} is empty")
        if values.null_count > text.null_count:
            is_bad = pc.and_(pc.is_valid(text), pc.is_null(values))
            reason = f"{column.name} is not {expectation(column)}"
            if column.is_required:
                self._reject(is_bad, reason)
            else:
                self._ignore(is_bad, column, reason)
                bad = len(pc.unique(text.filter(is_bad)))
                self.readability[column] = bad, len(pc.unique(text.drop_null())) - bad
        if column.default_value and values.null_count:
            values = values.fill_null(pa.scalar(column.default_value).cast(values.type))
        self.columns[column.name] = values

    def result(self, warnings: list[str]) -> Mapped:
        table = pa.table(self.columns | self.provenance)
        is_bad = self.verdicts > 0
        reasons = pa.array(self.reasons).take(self.verdicts[is_bad])
        rejected = table.filter(is_bad).append_column("reason", reasons)
        ignored = pa.concat_tables(self.ignored)
        ignored = ignored.filter(pc.invert(pc.is_in(ignored["line"], rejected["source_line"])))
        loose = {cell.strip() for cells in self.rows.misfits.values() for cell in cells}
        good = table.filter(~is_bad) if len(rejected) else table
        return Mapped(good, rejected, ignored, loose, self.readability, warnings)

    def _text(self, column: Column) -> tuple[pa.ChunkedArray, pa.DataType]:
        names = [name for name in _reads(column) if name in self.rows.columns]
        texts = {name: self.rows.columns[name] for name in names}
        if not self.rows.header:
            texts = {name: as_text(values, column) for name, values in texts.items()}
        if column.expression:
            origin = self.provenance if self.rows.origin is None else self.rows.origin
            rows = pa.table(texts | {name: origin[name] for name in expressions.PROVENANCE})
            values, failed = expressions.evaluate(column.expression, rows, self.converter.con)
            self._reject(failed, f"the expression for {column.name} failed")
            return as_text(values, column), values.type
        if not names:
            return pa.chunked_array([pa.nulls(self.count, pa.string())]), pa.string()
        text = pc.coalesce(*texts.values()) if len(names) > 1 else texts[names[0]]
        return text, self.rows.columns[names[0]].type

    def _reject(self, is_bad: pa.ChunkedArray, reason: str) -> None:
        self.verdicts[np.asarray(is_bad, bool) & (self.verdicts == 0)] = len(self.reasons)
        self.reasons.append(reason)

    def _ignore(self, is_bad: pa.ChunkedArray, column: Column, reason: str) -> None:
        lines = self.rows.lines.filter(is_bad)
        labels = [pa.repeat(label, len(lines)) for label in (column.name, reason)]
        self.ignored.append(pa.table([lines, *labels], schema=_IGNORED))
