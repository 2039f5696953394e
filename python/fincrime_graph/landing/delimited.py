"""Reads delimited text into Arrow columns of text, with each row's physical line.

A block in which every line is one whole row goes through Arrow's parser. Any other block (a quoted line
break, a row of the wrong width) goes through the csv module, which is slower and knows where each row starts.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fincrime_graph.errors import Refusal
from fincrime_graph.landing.header import Header, Headerless, check_distinct, find_header, implied_header

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**17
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


def read_rows(path: Path, known: Collection[str]) -> pa.Table:
    """Read a small file in which every row must be well formed, such as a seed."""
    rows = read_delimited(path, known, path.name)
    if rows.header and rows.misfits:
        line, cells = min(rows.misfits.items())
        raise Refusal(
            f"{path.name} line {line} has {len(cells)} fields; the header has {len(rows.header.names)}. "
            "Give every column a field, and put quotes around a value that holds the separator."
        )
    return pa.table({**rows.columns, "line": rows.lines})


def read_delimited(path: Path, known: Collection[str], where: str, encoding: str = "utf-8") -> Rows:
    """Read a plain or gzipped file. Values are trimmed, blanks are null and empty rows are left out."""
    with opened(path, where, encoding) as stream:
        top = _top(stream, where)
        header = find_header(top, known)
        if header is None:
            return Rows({}, pa.chunked_array([], pa.int64()))
        check_distinct(header.names, known, where)
        return _read(stream, top, header, where)


def read_headerless(path: Path, layout: Headerless, where: str, encoding: str) -> Rows:
    """As `read_delimited`, for a file that does not name its columns."""
    with opened(path, where, encoding) as stream:
        top = _top(stream, where)
        return _read(stream, top, implied_header(top, layout), where)


@contextmanager
def opened(path: Path, where: str, encoding: str) -> Iterator[TextIO]:
    """A plain or gzipped file's text. A failure to read it becomes a refusal."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            yield stream
    except UnicodeError:
        raise Refusal(
            f"{where} is not {encoding} text. Save it as UTF-8 or, for a landed file, "
            "declare its encoding (such as cp1252 or utf-16) in source_files.csv."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Refusal(f"{where} is truncated or is not gzip. Have it sent again.") from None
    except csv.Error:
        raise Refusal(f"{where} has a field of over {MAX_LINE_CHARACTERS:,} characters. Fix it.") from None


def tidy(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim values and make blanks null."""
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    text = pc.ascii_trim(text, _ASCII_PADDING) if is_ascii else pc.utf8_trim(text, _PADDING)
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def _top(stream: TextIO, where: str) -> list[str]:
    top = list(islice(_lines(stream, where), MAX_HEADER_LINE))
    top[:1] = [line.removeprefix("\ufeff") for line in top[:1]]
    if any("\0" in line for line in top[:1]):
        raise UnicodeError
    return top


def _read(stream: TextIO, top: list[str], header: Header, where: str) -> Rows:
    parser = _Parser(stream, header, where)
    # Blocks are tidied on another core while the next is parsed.
    with ThreadPoolExecutor(1) as pool:
        table = pa.concat_tables(pool.map(_tidy_block, parser.blocks(top[header.line :]), repeat(header)))
    columns = {name: table.column(index) for index, name in enumerate(header.names) if name}
    return Rows(columns, table["line"], parser.misfits, header)


def _lines(stream: TextIO, where: str) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise Refusal(
                f"{where} has a line of over {MAX_LINE_CHARACTERS:,} characters. Check that it is a table."
            )
        yield line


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


class _Parser:
    def __init__(self, stream: TextIO, header: Header, where: str) -> None:
        self.stream, self.where, self.delimiter = stream, where, header.delimiter
        self.width = len(header.names)
        # A header may end in separators that the rows do not have.
        self.least_width = max(index for index, cell in enumerate(header.cells, 1) if cell)
        self.schema = pa.schema([(str(index), pa.string()) for index in range(self.width)])
        self.next_line = header.line + 1
        self.misfits: dict[int, list[str]] = {}

    def blocks(self, first_lines: list[str]) -> Iterator[pa.Table]:
        yield self._parse_rows("".join(first_lines))
        while text := self.stream.read(BLOCK_CHARACTERS):
            text += next(_lines(self.stream, self.where), "")
            block = self._parse_plain(text)
            yield self._parse_rows(text) if block is None else block

    def _parse_plain(self, text: str) -> pa.Table | None:
        # Arrow takes a quote that follows a space as part of the value, and drops a leading BOM.
        if not text.endswith("\n") or text[0] == "\ufeff" or ('"' in text and self._has_padded_quote(text)):
            return None
        data = text.encode()
        try:
            block = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self.schema.names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=self.schema, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        line_count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if len(block) != line_count or "\n" in block.columns[-1][-1].as_py():
            return None
        first, self.next_line = self.next_line, self.next_line + len(block)
        return block.append_column("line", pa.array(np.arange(first, self.next_line, dtype=np.int64)))

    def _has_padded_quote(self, text: str) -> bool:
        return ' "' in text and any(f'{before} "' in f"\n{text}" for before in (self.delimiter, " ", "\n"))

    def _parse_rows(self, text: str) -> pa.Table:
        rows, lines = [], []
        for line, cells, ended in self._records(text):
            if not self.least_width <= len(cells) <= self.width:
                if not "".join(cells).strip().strip("\x1a"):
                    continue
                if not ended and len(cells) < self.width:
                    raise Refusal(
                        f"{self.where} is truncated: line {line}, its last, stops after {len(cells)} of "
                        f"{self.width} fields. Have it sent again."
                    )
                self.misfits[line] = cells
            rows.append(cells if len(cells) == self.width else (cells + [""] * self.width)[: self.width])
            lines.append(line)
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        block = pa.table([pa.array(column, pa.string()) for column in columns], schema=self.schema)
        return block.append_column("line", pa.array(lines, pa.int64()))

    def _records(self, text: str) -> Iterator[tuple[int, list[str], bool]]:
        """Each row that starts in the text: its line, its cells, and whether a line end follows it."""
        own_lines = io.StringIO(text).readlines()
        end = self.next_line + len(own_lines)
        taken: list[str] = []

        def feed() -> Iterator[str]:
            for line in chain(own_lines, _lines(self.stream, self.where)):
                taken.append(line)
                yield line
            raise csv.Error  # Only an open quote asks for a line after the last.

        reader = csv.reader(feed(), delimiter=self.delimiter, skipinitialspace=True)
        while self.next_line < end:
            try:
                cells = next(reader)
                if len(taken) > 1:
                    # A stray quote would swallow the rows up to the next quote, which strict parsing notices.
                    next(csv.reader(taken, delimiter=self.delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                raise Refusal(
                    f"{self.where} line {self.next_line} opens a quote that is not closed, or has a field of "
                    f"over {MAX_LINE_CHARACTERS:,} characters. "
                    "Fix it or, if it is truncated, have it sent again."
                ) from None
            yield self.next_line, cells, taken[-1].endswith("\n")
            self.next_line += len(taken)
            taken.clear()
