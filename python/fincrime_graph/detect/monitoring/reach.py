"""Proves that an alert rests only on its own account's or entity's transactions within the look-back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from math import inf

from fincrime_graph.detect.monitoring.basis import Basis, Branch
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS, Cell, Fact, Gap, Known, Row, Sum
from fincrime_graph.detect.monitoring.lineage import Tracer
from fincrime_graph.detect.monitoring.rules import Route
from fincrime_graph.errors import Refusal

_BOUND = (
    "Bound a join with `earlier.ts between later.ts - interval 10 minutes and later.ts`, a window with "
    "`order by ts range between interval 10 minutes preceding and current row`, and lag() with a filter on lag(ts). "
    "Group by the alert's account_id, transaction_id and ts."
)


@dataclass
class Reach:
    seconds: float = 0
    # The part of that which may come from functions that count whole units.
    rounding: float = 0
    is_by_entity: bool = False
    is_eager: bool = True
    least_transactions: float = inf
    routes: set[tuple[str, Route]] = field(default_factory=set)

    def add(self, tracer: Tracer, branch: Branch) -> None:
        own = _own_row(tracer, branch)
        for row, known in _rows(tracer, branch.basis, ()):
            if row.table != TRANSACTIONS:
                self.routes.add((row.table, _route(row, known)))
            elif row is not own:
                self._add_row(row, own, known)
        self.least_transactions = min(self.least_transactions, Known(branch.basis.facts).least_transactions)
        related = branch.columns.get("related_transaction_id")
        named = (
            {own, related.row} if isinstance(related, Cell) and related.column == "transaction_id" else {own}
        )
        # Rows that the id does not tell apart compete for the alert's evidence.
        is_named = all(row in named for row in branch.basis.rows if row.table == TRANSACTIONS)
        self.is_eager &= is_named and not branch.basis.can_change

    def _add_row(self, row: Row, own: Row, known: Known) -> None:
        if row not in known.same_account(own):
            if not known.same_entity(row, own):
                raise Refusal(
                    f"it reads transactions ({row.called}) that are not tied to the alert's account or entity. Join, "
                    "partition or group by account_id, or by entity_id from account_holders and entity_members."
                )
            self.is_by_entity = True
        back, ahead = known.after(own, row), known.after(row, own)
        if back == inf:
            raise Refusal(f"it reads transactions ({row.called}) with no bound on how far back. {_BOUND}")
        if ahead > 0:
            how_far = "" if ahead == inf else f" by up to {timedelta(seconds=ahead)}"
            raise Refusal(
                f"it looks ahead{how_far}: it reads transactions ({row.called}) that can be later than the alert's. "
                "Select the latest one's transaction_id and ts, and add `earlier.ts <= later.ts`."
            )
        self.seconds = max(self.seconds, back)
        self.rounding = max(
            [self.rounding, *(fact.rounding for fact in known.facts if isinstance(fact, Gap))]
        )


def _own_row(tracer: Tracer, branch: Branch) -> Row:
    """The transaction that the alert is about."""
    account, id, ts = (branch.columns.get(name) for name in ("account_id", "transaction_id", "ts"))
    if isinstance(id, Cell) and id.column == "transaction_id" and id.row.table == TRANSACTIONS:
        known = tracer.known(branch.basis.facts)
        rows = [row for row in branch.basis.rows if row is id.row or known.is_same(row, id.row)]
        has_account = account in [Cell(row, "account_id") for row in known.same_account(id.row)]
        if has_account and any(ts == Sum(times={row: 1}) for row in rows):
            return id.row
    raise Refusal(
        "its account_id, transaction_id and ts must be those of one transaction, unchanged: the latest that the alert "
        "rests on. In place of max(ts) and a group, use a window or a join that looks back from each transaction."
    )


def _rows(tracer: Tracer, basis: Basis, outer: tuple[Fact, ...]) -> Iterator[tuple[Row, Known]]:
    known = tracer.known(outer + basis.facts)
    yield from ((row, known) for row in basis.rows)
    for consulted in basis.consulted:
        yield from _rows(tracer, consulted, outer + basis.facts)


def _route(start: Row, known: Known) -> Route:
    """The shortest chain of equal columns from a joined row to a transaction, by its account if there is one."""
    routes: list[tuple[Row, str, Route]] = [(start, "", ())]
    seen, found = {start}, []
    cells = sorted(known.cells, key=lambda cell: (cell.row.table, cell.column))
    for row, entered_by, route in routes:
        for cell in (cell for cell in cells if cell.row is row):
            step = (*route, (row.table, entered_by, cell.column))
            for other in (other for other in cells if other in known.equal_to(cell)):
                if other.row.table == TRANSACTIONS:
                    found.append((*step, (TRANSACTIONS, other.column, "")))
                elif other.row not in seen:
                    seen.add(other.row)
                    routes.append((other.row, other.column, step))
    return min(
        found, key=lambda route: (not route[-1][1].startswith("account_"), len(route), route), default=()
    )
