"""Turns a file's bytes into findings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from anyascii import anyascii

from fincrime_graph.privacy.discovery.formats import Document, Part
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.patterns import Pattern, Patterns

MOST_FINDINGS = 1_000_000
MOST_VALUE_BYTES = 320

# A list's item, or a table's row in plain text.
_RECORD = re.compile(rb" *([-*]|\xe2\x80\xa2|\d{1,4}[.)]) |[^|;]*[|;][^|;]*[|;]|.*?,[^ ,]*,[^ \d]")
# No-break spaces and hyphens, and the full-width forms of East Asian keyboards.
_LOOKALIKE = re.compile("[\u00a0\u2007\u2009\u202f\u3000\u2010\u2011\uff01-\uff5e]")
_SPACES_ALONE = re.compile(rb"\n +(?=\n)")


class Finding(NamedTuple):
    data_class: str
    value: str
    # A name in its usual order and in plain letters. Any other value as it is.
    spelling: str
    position: str
    line: int
    block: int
    is_row: bool


@dataclass
class Scan:
    file_type: str | None = None
    findings: list[Finding] = field(default_factory=list)
    # What was not read, and why. They quote nothing of the file.
    problems: list[str] = field(default_factory=list)
    is_read: bool = False
    # False where the same file may give another result tomorrow.
    is_settled: bool = True

    @classmethod
    def not_opened(cls, error: OSError) -> "Scan":
        return cls(problems=[f"cannot be opened: {error.strerror}"], is_settled=False)


class Scanner:
    def __init__(self, patterns: Sequence[Pattern], names: Names, name_class: str | None) -> None:
        self._patterns = Patterns(patterns)
        self._names = names
        self._name_class = name_class

    def scan(self, name: str, data: bytes) -> Scan:
        document = Document(name, data)
        findings = list(islice(self._findings(document.parts), MOST_FINDINGS + 1))
        if len(findings) > MOST_FINDINGS:
            document.problems.append(f"over the limit of {MOST_FINDINGS:,} findings")
        return Scan(document.file_type, findings[:MOST_FINDINGS], document.problems, document.is_read)

    def _findings(self, parts: list[Part]) -> Iterator[Finding]:
        lines_before = 0
        for part in parts:
            text = part.text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in part.text else part.text
            text = text if text.isascii() else _LOOKALIKE.sub(_plain, text)
            data = _SPACES_ALONE.sub(b"\n", text.encode(errors="replace"))
            yield from _placed(data, sorted(self._values(data)), part.place, lines_before)
            lines_before += data.count(b"\n") + 1

    def _values(self, data: bytes) -> Iterator[tuple[int, int, str, str]]:
        """Each stretch of text is one value at most: the digits of an IBAN are no card."""
        taken = bytearray(len(data))

        def take(start: int, end: int) -> bool:
            if end - start > MOST_VALUE_BYTES or taken.find(1, start, end) >= 0:
                return False
            taken[start:end] = b"\1" * (end - start)
            return True

        for start, end, data_class in self._patterns.find(data):
            if take(start, end):
                yield start, end, data_class, ""
        if self._name_class:
            for start, end, spelling in self._names.find(data):
                if take(start, end):
                    yield start, end, self._name_class, spelling


def _plain(lookalike: re.Match[str]) -> str:
    return anyascii(lookalike[0])


def _placed(
    data: bytes, values: list[tuple[int, int, str, str]], place: str, lines_before: int
) -> Iterator[Finding]:
    """A row of a table or list is a block of its own. Other blocks end at an empty line."""
    if not values:
        return
    starts = np.flatnonzero(np.frombuffer(b"\n" + data + b"\n", np.uint8) == ord("\n"))
    empty = np.flatnonzero(np.diff(starts, prepend=-1) == 1)
    lines = starts.searchsorted([value[0] for value in values], "right")
    blocks = empty[empty.searchsorted(lines, "right") - 1] + 1
    bounds = zip(
        lines.tolist(), blocks.tolist(), starts[lines - 1].tolist(), starts[lines].tolist(), strict=True
    )
    prefix, current = f"{place}, " if place else "", 0
    for (start, end, data_class, spelling), (line, block, first, last) in zip(values, bounds, strict=True):
        if line != current:
            current, at, column, has_cells = line, first, 1, data.find(b"\t", first, last) >= 0
            is_row = has_cells or bool(_RECORD.match(data, first, last))
        column += data.count(b"\t", at, start) if has_cells else len(data[at:start].decode(errors="ignore"))
        at = start
        value = " ".join(data[start:end].decode(errors="ignore").split())
        position = f"{prefix}line {line}, {'cell' if has_cells else 'column'} {column}"
        block = lines_before + (line if is_row else block)
        yield Finding(data_class, value, spelling or value, position, line, block, is_row)
