"""What the rows of a query rest on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from fincrime_graph.detect.monitoring.facts import TRANSACTIONS, Cell, Fact, Row, Value

Columns = Mapping[str, Value]


@dataclass(frozen=True)
class Basis:
    """What a row rests on. Facts of a `consulted` basis, such as a window's, say nothing of the row's own."""

    rows: tuple[Row, ...] = ()
    facts: tuple[Fact, ...] = ()
    consulted: tuple["Basis", ...] = ()
    # Whether more transactions could withdraw the row or change its values.
    can_change: bool = False
    # The values in which rows of one transaction differ, or None if they can repeat in any way.
    spread: frozenset[Cell] | None = frozenset()

    def __add__(self, other: "Basis") -> "Basis":
        return Basis(
            self.rows + other.rows,
            self.facts + other.facts,
            self.consulted + other.consulted,
            self.can_change or other.can_change,
            None if self.spread is None or other.spread is None else self.spread | other.spread,
        )

    def given(self, facts: Iterable[Fact]) -> "Basis":
        return self + Basis(facts=tuple(facts))

    def consulting(self, others: Iterable["Basis"], only_adds: bool = False) -> "Basis":
        others = tuple(others)
        changes = any(other.can_change or (other.reads_transactions and not only_adds) for other in others)
        return self + Basis(consulted=others, can_change=changes)

    @property
    def transaction(self) -> Row | None:
        """The only one among its own rows."""
        found = [row for row in self.rows if row.table == TRANSACTIONS]
        return found[0] if len(found) == 1 else None

    @property
    def reads_transactions(self) -> bool:
        return any(row.table == TRANSACTIONS for row in self.all_rows)

    @property
    def all_rows(self) -> list[Row]:
        return [*self.rows, *(row for other in self.consulted for row in other.all_rows)]


REPEATING = Basis(spread=None)


@dataclass(frozen=True)
class Branch:
    """One of the ways in which a query gives rows. A union has several."""

    basis: Basis
    columns: Columns


@dataclass(frozen=True)
class Scope:
    ctes: Mapping[str, Callable[[], list[Branch]]] = field(default_factory=dict)
    sources: Mapping[str, Columns] = field(default_factory=dict)
    basis: Basis = field(default_factory=Basis)

    def look(self, node: exp.Expr) -> Value:
        return self.sources.get(node.table, {}).get(node.name) if isinstance(node, exp.Column) else None
