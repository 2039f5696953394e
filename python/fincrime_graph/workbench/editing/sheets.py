"""Edits some rows of a seed's text, and leaves every other byte as it is."""

import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from fincrime_graph.ingest.landing.delimited import MAX_HEADER_LINE
from fincrime_graph.ingest.landing.header import find_header


@dataclass(frozen=True)
class RowEdit:
    # Where the row starts, or None for a new one.
    line: int | None
    # The cells to write.
    cells: Mapping[str, object]


def edited(
    text: str, known: Collection[str], lines: Collection[int], owned: Collection[int], edits: list[RowEdit]
) -> tuple[str, list[int]]:
    """The text with `edits` in place of the `owned` rows, and the line on which each then starts.

    Every row starts on one of `lines`. A new row follows the edit before it.
    """
    sheet = _Sheet(text, known, lines)
    sheet.add_columns([name for edit in edits for name in edit.cells])
    after = min(owned) - 1 if owned else len(sheet.parts)
    places = []
    for edit in edits:
        if edit.line:
            after = edit.line
            places.append((after, 0))
            if edit.cells:
                sheet.parts[after - 1][0] = sheet.written(sheet.parts[after - 1][0], edit.cells)
        else:
            places.append((after, len(sheet.parts[after - 1])))
            sheet.parts[after - 1].append(sheet.written("", edit.cells))
    for line in set(owned) - {edit.line for edit in edits}:
        sheet.parts[line - 1][0] = ""
    whole, starts = sheet.joined()
    return whole, [starts[place] for place in places]


def column_names(text: str, known: Collection[str]) -> list[str]:
    return _Sheet(text, known, []).names


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(str(value + 0.0)).normalize(), "f")
    return "" if value is None else str(value)


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


class _Sheet:
    def __init__(self, text: str, known: Collection[str], starts: Collection[int]) -> None:
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        lines = _lines(text.removeprefix(self._mark)) or ["\n"]
        header = find_header(lines[:MAX_HEADER_LINE], known)
        if header is None:
            lines[0] = ",".join(known) + "\n"
            header = find_header(lines[:1], known)
        assert header
        self._header, self._starts, self.names = header, starts, list(header.names)
        self._end = _ending(lines[header.line - 1]) or "\n"
        # For each line, the row that starts on it and then the rows that were added after it.
        self.parts = [[line] for line in lines]
        for start in starts:
            reader = csv.reader(lines[start - 1 :], delimiter=header.delimiter, skipinitialspace=True)
            next(reader)
            span = slice(start - 1, start - 1 + reader.line_num)
            self.parts[span] = [["".join(lines[span])], *([""] for _ in range(reader.line_num - 1))]

    def add_columns(self, names: list[str]) -> None:
        for name in (name for name in names if name not in self.names):
            self.names.append(name)
            for line in (self._header.line, *self._starts):
                row, cell = self.parts[line - 1][0], name if line == self._header.line else ""
                self.parts[line - 1][0] = row.rstrip("\r\n") + self._header.delimiter + cell + _ending(row)

    def written(self, row: str, changed: Mapping[str, object]) -> str:
        delimiter, out = self._header.delimiter, io.StringIO()
        cells = next(csv.reader(_lines(row), delimiter=delimiter, skipinitialspace=True), [])
        cells += [""] * (len(self.names) - len(cells))
        for name, value in changed.items():
            cells[self.names.index(name)] = _spelled(value)
        csv.writer(out, delimiter=delimiter).writerow(cells)
        return out.getvalue().removesuffix("\r\n") + (_ending(row) if row else self._end)

    def joined(self) -> tuple[str, dict[tuple[int, int], int]]:
        written: list[str] = []
        starts = {}
        for line, rows in enumerate(self.parts, 1):
            for index, row in enumerate(rows):
                if row and written and not _ending(written[-1]):
                    written[-1] += self._end
                starts[line, index] = len(written) + 1
                written += _lines(row)
        return self._mark + "".join(written), starts
