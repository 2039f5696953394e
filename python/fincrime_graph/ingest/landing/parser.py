"""Parses delimited text, a block at a time, into columns of text with each row's physical line.

A block in which every line is one whole row goes through Arrow's parser. Any other block (a quoted line
break, a row of the wrong width) goes through the csv module, which is slower and knows where each row starts.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, compress
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.header import Header
from fincrime_graph.ingest.landing.sieve import Sieve

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**17
# A short row is filled up to the header's width, so these bound the memory that a byte can cost.
MOST_BLOCK_CELLS = 2**23
MOST_MISFITS = 500_000

Flags = NDArray[np.bool_]


class Source:
    """A file's text, by line or by block. Every line end is a line feed.

    Decoding is much of the cost of a line that is passed over. So UTF-8 is opened `as_bytes`: as Latin-1, which
    maps bytes to characters one to one.
    """

    def __init__(self, stream: TextIO, where: str, as_bytes: bool = False) -> None:
        self._stream, self.where = stream, where
        self._codec = "latin-1" if as_bytes else "utf-8"

    def lines(self) -> Iterator[str]:
        return map(bytes.decode, iter(self._line, b""))

    def block(self) -> bytes:
        """Whole lines, as UTF-8 that is not yet checked."""
        return self._stream.read(BLOCK_CHARACTERS).encode(self._codec) + self._line()

    def _line(self) -> bytes:
        # A character has at most four bytes.
        data = self._stream.readline(4 * MAX_LINE_CHARACTERS + 1).encode(self._codec)
        self.check_length(data)
        return data

    def check_length(self, line: bytes) -> None:
        if len(line) > MAX_LINE_CHARACTERS and len(line.decode(errors="replace")) > MAX_LINE_CHARACTERS:
            raise Refusal(
                f"{self.where} has a line of over {MAX_LINE_CHARACTERS:,} characters. Check that it is a table."
            )


def _may_have_long_line(data: bytes) -> bool:
    """A line that is too long covers one of these stretches whole. They are far fewer than the lines."""
    step = MAX_LINE_CHARACTERS // 2
    return any(data.find(b"\n", at, at + step) < 0 for at in range(0, len(data) - step + 1, step))


class Parser:
    def __init__(self, source: Source, header: Header, sieve: Sieve | None) -> None:
        self.source, self.where, self.delimiter = source, source.where, header.delimiter
        self.width = len(header.names)
        # A header may end in separators that the rows do not have.
        self.least_width = max(index for index, cell in enumerate(header.cells, 1) if cell)
        self.schema = pa.schema([(str(index), pa.string()) for index in range(self.width)])
        self.next_line = header.line + 1
        self.misfits: dict[int, list[str]] = {}
        self.sieve = sieve
        if sieve:
            sieve.start(header)

    def blocks(self, first_lines: list[str]) -> Iterator[pa.Table]:
        if self.sieve and self.sieve.header_only:
            yield self._parse(b"")
            return
        yield self._parse("".join(first_lines).encode())
        yield from map(self._parse, iter(self.source.block, b""))

    def _parse(self, data: bytes) -> pa.Table:
        lines = io.BytesIO(data).readlines()
        if _may_have_long_line(data):
            for line in lines:
                self.source.check_length(line)
        numbers = np.arange(self.next_line, self.next_line + len(lines))
        digests, is_known = self.sieve.look(lines) if self.sieve else (None, np.zeros(len(lines), bool))
        if is_known.any():
            data = b"".join(compress(lines, (~is_known).tolist()))
        # A known line is a whole row. So if each of the others is too, none lies inside a quoted value.
        is_whole = np.ones(len(lines), bool)
        if (block := self._parse_plain(data, numbers[~is_known])) is None:
            block = self._parse_rows(lines, is_known, is_whole)
        else:
            self.next_line += len(lines)
        if self.sieve and digests is not None:
            self.sieve.note(numbers[is_whole], digests[is_whole], is_known[is_whole])
        return block

    def _parse_plain(self, data: bytes, numbers: NDArray[np.int64]) -> pa.Table | None:
        if not (text := data.decode()):
            return self.schema.empty_table().append_column("line", pa.array(numbers))
        # Arrow would fill each empty line up to the header's width.
        if len(numbers) * self.width > max(len(data), MOST_BLOCK_CELLS):
            return None
        # Arrow takes a quote that follows a space as part of the value, and drops a leading BOM.
        if not text.endswith("\n") or text[0] == "\ufeff" or ('"' in text and self._has_padded_quote(text)):
            return None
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
        if len(block) != len(numbers) or "\n" in block.columns[-1][-1].as_py():
            return None
        return block.append_column("line", pa.array(numbers))

    def _has_padded_quote(self, text: str) -> bool:
        return ' "' in text and any(f'{before} "' in f"\n{text}" for before in (self.delimiter, " ", "\n"))

    def _parse_rows(self, text: list[bytes], is_known: Flags, is_whole: Flags) -> pa.Table:
        rows, lines = list[list[str]](), []
        for line, cells, ended in self._records(text, is_known, is_whole):
            if not self.least_width <= len(cells) <= self.width:
                if not "".join(cells).strip().strip("\x1a"):
                    continue
                if not ended and len(cells) < self.width:
                    raise Refusal(
                        f"{self.where} is truncated: line {line}, its last, stops after {len(cells)} of "
                        f"{self.width} fields. Have it sent again."
                    )
                self.misfits[line] = cells
            if len(self.misfits) > MOST_MISFITS or len(rows) * self.width > MOST_BLOCK_CELLS:
                raise Refusal(
                    f"{self.where} has, by line {line}, too many rows that lack the header's {self.width:,} "
                    "fields. Check its header and its separator."
                )
            rows.append(cells if len(cells) == self.width else self._fitted(cells))
            lines.append(line)
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        block = pa.table([pa.array(column, pa.string()) for column in columns], schema=self.schema)
        return block.append_column("line", pa.array(lines, pa.int64()))

    def _fitted(self, cells: list[str]) -> list[str]:
        """A row whose values are all past the header's width must not pass for an empty one."""
        kept = cells if "".join(cells[: self.width]).strip() else [cell for cell in cells if cell.strip()]
        return (kept + [""] * self.width)[: self.width]

    def _records(
        self, text: list[bytes], is_known: Flags, is_whole: Flags
    ) -> Iterator[tuple[int, list[str], bool]]:
        """Each unknown row that starts in the text: its line, its cells, and whether a line end follows it.

        Clears `is_whole` for the lines of a row that has several.
        """
        own_lines = map(bytes.decode, text)
        first = self.next_line
        taken: list[str] = []

        def feed() -> Iterator[str]:
            size = 0
            for line in chain(own_lines, self.source.lines()):
                if (size := len(line) + (size if taken else 0)) > MAX_LINE_CHARACTERS:
                    break
                taken.append(line)
                yield line
            raise csv.Error  # Only an open quote asks for a line after the last.

        reader = csv.reader(feed(), delimiter=self.delimiter, skipinitialspace=True)
        while (index := self.next_line - first) < len(text):
            if is_known[index]:
                next(own_lines)
                self.next_line += 1
                continue
            try:
                cells = next(reader)
                if len(taken) > 1:
                    is_whole[index : index + len(taken)] = False
                    # A stray quote would swallow the rows up to the next quote, which strict parsing notices.
                    next(csv.reader(taken, delimiter=self.delimiter, skipinitialspace=True, strict=True))
            except csv.Error:
                raise Refusal(
                    f"{self.where} line {self.next_line} opens a quote that is not closed, or starts a row of "
                    f"over {MAX_LINE_CHARACTERS:,} characters. "
                    "Fix it or, if it is truncated, have it sent again."
                ) from None
            yield self.next_line, cells, taken[-1].endswith("\n")
            self.next_line += len(taken)
            taken.clear()
