"""Finds a table's header and gives its columns the names that the project uses."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fincrime_graph.errors import Refusal

DELIMITERS = ",;\t|"
# A spreadsheet's width, to which it can fill every line with separators.
MOST_COLUMNS = 16_384


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    names: list[str]
    untrimmed: Collection[str] = ()


@dataclass(frozen=True)
class Headerless:
    """A file whose columns are known by their order. `row_pattern` tells a row from a title."""

    names: list[str]
    row_pattern: str
    untrimmed: Collection[str]


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()


def column_names(cells: Sequence[str], known: Collection[str]) -> list[str]:
    """Spell each cell as the known name that it stands for, if there is one, else in snake case."""
    spellings = {letters(name): name for name in sorted(known)}
    names = [cell if cell in known else spellings.get(letters(cell), "") for cell in cells]
    # Database exports put the table's alias in front: `n.node_id`.
    bare = [spellings.get(letters(cell.rpartition(".")[2]), "") for cell in cells]
    free = {short for short, count in Counter(bare).items() if count == 1}.difference(names)
    return [
        name or (short if short in free else "") or snake_case(cell)
        for cell, name, short in zip(cells, names, bare, strict=True)
    ]


def check_distinct(names: Sequence[str], known: Collection[str], where: str) -> None:
    if repeated := sorted(name for name, count in Counter(names).items() if count > 1 and name in known):
        raise Refusal(f"{where} has more than one column named {', '.join(repeated)}. Keep one of each.")


def find_header(lines: Sequence[str], known: Collection[str]) -> Header | None:
    """The first of the lines that name the most known columns; whatever is above it is a title."""
    candidates = []
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in cells]
            if any(cells):
                candidates.append(Header(number, delimiter, cells, column_names(cells, known)))
    return max(
        candidates,
        key=lambda header: (len(set(header.names) & set(known)), -header.line, len(header.names)),
        default=None,
    )


def implied_header(lines: Sequence[str], layout: Headerless) -> Header:
    """Whatever is above the first row is a title."""
    names, untrimmed = layout.names, layout.untrimmed
    for above, line in enumerate(lines):
        if re.search(layout.row_pattern, line) and (delimiter := re.search(f"[{DELIMITERS}]", line)):
            cells = next(csv.reader([line], delimiter=delimiter[0], skipinitialspace=True))
            # Some programs end every row with a separator.
            padded = names + [""] * (cells[len(names) :] == [""])
            return Header(above, delimiter[0], padded, padded, untrimmed)
    return Header(0, ",", names, names, untrimmed)


def letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()
