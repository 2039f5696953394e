"""What is known about the rows that one alert rests on: which values are equal, and how far apart times are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from math import inf

TRANSACTIONS = "transactions"


@dataclass(frozen=True, eq=False)
class Row:
    """One row of a table, as one mention of the table stands for it."""

    table: str
    # What to call it in a refusal.
    called: str


@dataclass(frozen=True)
class Cell:
    row: Row
    column: str


@dataclass(frozen=True)
class Period:
    """A row's time, rounded down to a period."""

    row: Row
    seconds: float


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of rows' times, in seconds. The true value is within `rounding` of it."""

    constant: float = 0
    times: dict[Row, float] = field(default_factory=dict)
    rounding: float = 0

    def __add__(self, other: "Sum") -> "Sum":
        times = {row: self.times.get(row, 0) + other.times.get(row, 0) for row in self.times | other.times}
        kept = {row: factor for row, factor in times.items() if factor}
        return Sum(self.constant + other.constant, kept, self.rounding + other.rounding)

    def __mul__(self, factor: float) -> "Sum":
        times = {row: own * factor for row, own in self.times.items() if factor}
        return Sum(self.constant * factor, times, self.rounding * abs(factor))

    def __sub__(self, other: "Sum") -> "Sum":
        return self + other * -1


@dataclass(frozen=True)
class Size:
    """A sum without its sign."""

    of: Sum


class Tally:
    """A count that is at most the number of different transactions in a window."""


Value = Cell | Period | Sum | Size | Tally | None


@dataclass(frozen=True)
class Equal:
    left: Cell
    right: Cell


@dataclass(frozen=True)
class Gap:
    """`row` is at most `seconds` after `other`. Of those, `rounding` comes from counting whole units."""

    row: Row
    other: Row
    seconds: float
    rounding: float = 0


@dataclass(frozen=True)
class Many:
    """There are at least this many different transactions among the rows."""

    least: float


Fact = Equal | Gap | Many


def rows_in(facts: Iterable[Fact]) -> set[Row]:
    pairs = (
        (f.left.row, f.right.row) if isinstance(f, Equal) else (f.row, f.other)
        for f in facts
        if not isinstance(f, Many)
    )
    return {row for pair in pairs for row in pair}


class Known:
    """Some facts, and all that follows from them."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self.facts = list(facts)
        self.rows = rows_in(self.facts)
        self._equals: dict[Cell, set[Cell]] = {}
        self._gaps: dict[tuple[Row, Row], float] = defaultdict(lambda: inf)
        for fact in self.facts:
            if isinstance(fact, Equal):
                joined = self.equal_to(fact.left) | self.equal_to(fact.right)
                self._equals |= dict.fromkeys(joined, joined)
            elif isinstance(fact, Gap):
                self._gaps[fact.row, fact.other] = min(self._gaps[fact.row, fact.other], fact.seconds)
        timed = [row for row in self.rows if row.table == TRANSACTIONS]
        self._gaps |= {(a, b): 0 for a, b in product(timed, timed) if self.is_same(a, b)}
        for via, a, b in product(timed, timed, timed):
            self._gaps[a, b] = min(self._gaps[a, b], self._gaps[a, via] + self._gaps[via, b])

    @property
    def cells(self) -> set[Cell]:
        return set(self._equals)

    @property
    def least_transactions(self) -> float:
        return max([1, *(fact.least for fact in self.facts if isinstance(fact, Many))])

    def equal_to(self, cell: Cell) -> set[Cell]:
        return self._equals.get(cell, {cell})

    def after(self, row: Row, other: Row) -> float:
        """The most that one row's time can be after another's."""
        return 0 if row is other else self._gaps[row, other]

    def same_account(self, row: Row) -> set[Row]:
        found, todo = set(), [row]
        while todo:
            found.add(last := todo.pop())
            for column in ("account_id", "account_key"):
                cells = self.equal_to(Cell(last, column))
                todo += {cell.row for cell in cells if cell.column == column} - found
        return found

    def is_same(self, row: Row, other: Row) -> bool:
        """Whether two rows are one transaction."""
        ids = ("transaction_id", "record_key")
        has_id = any(Cell(other, column) in self.equal_to(Cell(row, column)) for column in ids)
        return has_id and other in self.same_account(row)

    def same_entity(self, row: Row, other: Row) -> bool:
        return bool(self._owners(row) & self._owners(other))

    def _owners(self, row: Row) -> set[Cell]:
        holders = [each for each in self.same_account(row) if each.table == "account_holders"]
        parties = {
            cell
            for holder, column in product(holders, ("customer_key", "customer_id"))
            for cell in self.equal_to(Cell(holder, column))
        }
        members = [
            cell.row for cell in parties if (cell.row.table, cell.column) == ("entity_members", "record_key")
        ]
        return parties.union(*(self.equal_to(Cell(member, "entity_id")) for member in members))
