"""Opens a file that no seed describes: finds its encoding and header, and reads it with the landing's reader."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import Rows, delimited_pieces, opened, read_top
from fincrime_graph.ingest.landing.header import DELIMITERS, Header, column_names
from fincrime_graph.ingest.landing.parquet import opened_parquet
from fincrime_graph.ingest.landing.parser import MAX_LINE_CHARACTERS
from fincrime_graph.ingest.profile.headers import says_nothing

MOST_COLUMNS = 1_000
_BLOCKS_A_PIECE = 16
_CELLS_A_PIECE = 3_000_000
# Of those that fit equally well, the first is taken.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1256", "cp932", "gb18030"]
_VALUE = re.compile(r"[\d\s.,:/+-]+|\S+@\S+")


@dataclass(frozen=True)
class Table:
    path: Path
    encoding: str
    # Each column's name as the landing spells it, and as the file does.
    cells: dict[str, str]
    # Names that several columns have. A run refuses to choose among them.
    repeated: list[str]
    header: Header | None = None

    def pieces(self) -> Iterator[Rows]:
        if self.header:
            yield from delimited_pieces(
                self.path, self.header, self.path.name, self.encoding, _BLOCKS_A_PIECE
            )
            return
        with opened_parquet(self.path, self.path.name) as file:
            names, first = column_names(file.schema_arrow.names, ()), 1
            for batch in file.iter_batches(_CELLS_A_PIECE // len(names)):
                columns = dict(zip(names, pa.table(batch).columns, strict=True))
                lines = pa.chunked_array([np.arange(first, first + len(batch), dtype=np.int64)])
                yield Rows({name: columns[name] for name in self.cells}, lines)
                first += len(batch)


def open_table(path: Path, encoding: str) -> Table:
    header = None
    if path.suffix.lower() == ".parquet":
        with opened_parquet(path, path.name) as file:
            cells = file.schema_arrow.names
    else:
        header = _header(read_top(path, path.name, encoding), path.name)
        cells = header.cells
    if not 0 < len(cells) <= MOST_COLUMNS:
        raise Refusal(f"{path.name} has {len(cells):,} columns. Give a table of 1 to {MOST_COLUMNS:,}.")
    names = column_names(cells, ())
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    return Table(path, encoding, {n: c for n, c in zip(names, cells, strict=True) if n}, repeated, header)


def other_encoding(path: Path) -> str | None:
    """The likeliest encoding of a text that is not UTF-8."""
    with opened(path, path.name, "latin-1") as stream:
        lines = (line.encode("latin-1") for line in iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""))
        first = next(lines, b"")
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        text = first + b"".join(islice((line for line in lines if not line.isascii()), 2_000))
    # A file with UTF-8 in it is damaged or joined from two, and any code page would garble it.
    if b"\0" in text or len(text.decode(errors="ignore").encode("ascii", "ignore")) == len(text):
        return None
    if (
        sum(not c.isascii() for c in text.decode(errors="ignore"))
        > text.decode(errors="replace").count("\ufffd") / 2
    ):
        return None
    # Digits and separators would drown the few letters that tell code pages apart.
    words = b" ".join(word for word in re.findall(rb"[A-Za-z\x80-\xff]+", text) if not word.isascii())
    matches = charset_normalizer.from_bytes(words, cp_isolation=_CODE_PAGES, threshold=1)
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    return min(
        (name for name in _CODE_PAGES if name in chaos), key=lambda n: round(chaos[n], 1), default=None
    )


def _header(top: list[str], where: str) -> Header:
    """The first line that is about as full as the rows. Whatever is above it is a title."""
    splits = {
        delimiter: [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top]
        for delimiter in DELIMITERS
    }
    delimiter = max(splits, key=lambda each: _agreement(splits[each]))
    rows = [[cell.strip() for cell in row] for row in splits[delimiter]]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise Refusal(f"{where} is empty: it has not even a header. Have it sent again.")
    for line, cells in enumerate(rows, 1):
        values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
        known = sum(not says_nothing(cell) for cell in cells[:MOST_COLUMNS])
        if filled[line - 1] <= 0.6 * max(filled):
            continue
        if not values or known > 2 * values:
            return Header(line, delimiter, cells, column_names(cells, ()))
        # A row of values after this would be taken for a header, and be printed.
        if line > 1 or filled[0] == max(filled):
            break
    raise Refusal(f"{where} has no header in its first {len(top)} lines. Add a line that names its columns.")


def _agreement(rows: list[list[str]]) -> tuple[int, int]:
    """How many lines have the commonest width, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count * min(width, 4), width) for width, count in widths.items()), default=(0, 0))
