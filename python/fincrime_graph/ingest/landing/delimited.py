"""Reads delimited text into Arrow columns of text, with each row's physical line."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.header import (
    DELIMITERS,
    MOST_COLUMNS,
    Header,
    Headerless,
    check_distinct,
    find_header,
    implied_header,
)
from fincrime_graph.ingest.landing.parser import MAX_LINE_CHARACTERS, Parser, Source
from fincrime_graph.ingest.landing.sieve import Sieve
from fincrime_graph.ingest.landing.unpacking import unpacked

MAX_HEADER_LINE = 30
# White space, the NULs of fixed-width exports, and the invisible characters that pasting leaves.
_ASCII_PADDING = " \t\n\r\v\f\0"
_PADDING = _ASCII_PADDING + "\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"


@dataclass
class Rows:
    """A file's rows. `lines` says where each starts."""

    columns: dict[str, pa.ChunkedArray]
    lines: pa.ChunkedArray
    # By line, the cells of each row of the wrong width. It is in `columns` too, cut or padded to fit.
    misfits: dict[int, list[str]] = field(default_factory=dict)
    header: Header | None = None
    # Each row's `source_file` and `source_line`, where the rows are of several files and `lines` only counts them.
    origin: pa.Table | None = None


def read_rows(path: Path, known: Collection[str]) -> pa.Table:
    """Read a small file in which every row must be well formed, such as a seed. Its metadata has the delimiter."""
    rows = read_delimited(path, known, path.name)
    if rows.header and rows.misfits:
        line, cells = min(rows.misfits.items())
        raise Refusal(
            f"{path.name} line {line} has {len(cells)} fields; the header has {len(rows.header.names)}. "
            "Give every column a field, and put quotes around a value that holds the separator."
        )
    delimiter = rows.header.delimiter if rows.header else ","
    return pa.table({**rows.columns, "line": rows.lines}, metadata={"delimiter": delimiter})


def read_delimited(
    path: Path, known: Collection[str], where: str, encoding: str = "utf-8", sieve: Sieve | None = None
) -> Rows:
    """Read a plain or gzipped file. Values are trimmed, blanks are null and empty rows are left out.

    So are the lines that a `sieve` knows.
    """
    as_bytes = codecs.lookup(encoding).name == "utf-8"
    with opened(path, where, encoding, as_bytes) as stream:
        source = Source(stream, where, as_bytes)
        top = _top(source)
        header = find_header(top, known)
        if header is None:
            return Rows({}, pa.chunked_array([], pa.int64()))
        check_distinct(header.names, known, where)
        return _read(source, top, header, sieve)


def read_top(path: Path, where: str, encoding: str) -> list[str]:
    """The lines among which the header is looked for."""
    with opened(path, where, encoding) as stream:
        return _top(Source(stream, where))


def delimited_pieces(path: Path, header: Header, where: str, encoding: str, blocks: int) -> Iterator[Rows]:
    """The rows of `read_delimited`, so many blocks at a time."""
    as_bytes = codecs.lookup(encoding).name == "utf-8"
    with opened(path, where, encoding, as_bytes) as stream:
        source = Source(stream, where, as_bytes)
        parser = Parser(source, header, None)
        parsed = parser.blocks(_top(source)[header.line :])
        for first in parsed:
            yield _rows(chain([first], islice(parsed, blocks - 1)), parser, header)
            parser.misfits = {}


def read_headerless(path: Path, layout: Headerless, where: str, encoding: str) -> Rows:
    """As `read_delimited`, for a file that does not name its columns."""
    with opened(path, where, encoding) as stream:
        source = Source(stream, where)
        top = _top(source)
        return _read(source, top, implied_header(top, layout))


@contextmanager
def opened(path: Path, where: str, encoding: str, as_bytes: bool = False) -> Iterator[TextIO]:
    """A plain or gzipped file's text. A failure to read it becomes a refusal."""
    try:
        with (
            unpacked(path, where) as file,
            io.TextIOWrapper(file, "latin-1" if as_bytes else encoding) as text,
        ):
            yield text
    except UnicodeError:
        raise Refusal(
            f"{where} is not {encoding} text. Export it as text in UTF-8 or, for a landed file, "
            "declare its encoding (such as cp1252 or utf-16) in source_files.csv."
        ) from None
    except csv.Error:
        raise Refusal(f"{where} has a field of over {MAX_LINE_CHARACTERS:,} characters. Fix it.") from None


def tidy(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim values and make blanks null."""
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    text = pc.ascii_trim(text, _ASCII_PADDING) if is_ascii else pc.utf8_trim(text, _PADDING)
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def _top(source: Source) -> list[str]:
    top = list(islice(source.lines(), MAX_HEADER_LINE))
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    if any("\0" in line for line in top[:1]):
        raise UnicodeError
    if any(line.count(mark) >= MOST_COLUMNS for line in top for mark in DELIMITERS):
        raise Refusal(f"{source.where} has over {MOST_COLUMNS:,} columns. Check that it is a table.")
    return top


def _read(source: Source, top: list[str], header: Header, sieve: Sieve | None = None) -> Rows:
    parser = Parser(source, header, sieve)
    return _rows(parser.blocks(top[header.line :]), parser, header)


def _rows(blocks: Iterator[pa.Table], parser: Parser, header: Header) -> Rows:
    # Blocks are tidied on another core while the next is parsed.
    with ThreadPoolExecutor(1) as pool:
        table = pa.concat_tables(pool.map(_tidy_block, blocks, repeat(header)))
    columns = {name: table.column(index) for index, name in enumerate(header.names) if name}
    return Rows(columns, table["line"], parser.misfits, header)


def _tidy_block(block: pa.Table, header: Header) -> pa.Table:
    """Also drops empty rows, and the repeated headers of files that were joined end to end."""
    columns = [tidy(column) for column in block.columns[:-1]]
    for index in map(header.names.index, header.untrimmed):
        columns[index] = pc.if_else(pc.is_valid(columns[index]), block.column(index), None)
    block = pa.table([*columns, block["line"]], names=block.column_names)
    if all(column.null_count for column in columns):
        block = block.filter(reduce(pc.or_, map(pc.is_valid, columns)))
    named = [(index, cell) for index, cell in enumerate(header.cells) if cell]
    if pc.any(pc.equal(block.column(named[-1][0]), named[-1][1])).as_py():
        same = (pc.equal(block.column(index), cell) for index, cell in named)
        block = block.filter(pc.invert(reduce(pc.and_, same).fill_null(False)))
    return block
