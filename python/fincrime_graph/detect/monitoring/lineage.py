"""Follows a rule's query down to the rows of tables that one of its rows rests on."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from sqlglot import exp

from fincrime_graph.detect.monitoring.basis import REPEATING, Basis, Branch, Columns, Scope
from fincrime_graph.detect.monitoring.conditions import Lookup, equal, facts_of, value_of
from fincrime_graph.detect.monitoring.facts import (
    TRANSACTIONS,
    Cell,
    Fact,
    Known,
    Row,
    Sum,
    Tally,
    Value,
    rows_in,
)
from fincrime_graph.detect.monitoring.windows import clause_of, frame_facts
from fincrime_graph.errors import Refusal

MOST_ROWS = 300


class Tracer:
    """Takes a query in which sqlglot has qualified the columns."""

    def __init__(self, columns_of: Callable[[str], Iterable[str]]) -> None:
        self._columns_of = columns_of
        self._count = 0
        # The facts that hold if a row that may be absent, as after a left join, is there.
        self._if_present: dict[Row, tuple[Fact, ...]] = {}

    def known(self, facts: Iterable[Fact]) -> Known:
        found = set(facts)
        while more := {fact for row in rows_in(found) for fact in self._if_present.get(row, ())} - found:
            found |= more
        return Known(found)

    def query(self, node: exp.Expr, outer: Scope) -> list[Branch]:
        scope = Scope(outer.ctes, outer.sources)
        for cte in node.ctes if isinstance(node, exp.Query) else []:
            scope = replace(scope, ctes={**scope.ctes, cte.alias: self._later(cte.this, scope)})
        match node:
            case exp.Subquery() | exp.Lateral() if isinstance(node.this, exp.Query):
                return self.query(node.this, scope)
            case exp.Union():
                branches = self.query(node.this, scope) + self.query(node.expression, scope)
                names = None if node.args.get("by_name") else branches[0].columns
                return [Branch(each.basis + REPEATING, _renamed(each.columns, names)) for each in branches]
            case exp.Select():
                return [self._selected(node, scope, each) for each in self._grouped(node, scope)]
        raise Refusal(f"{node.key} cannot be streamed here. Use select, join, union and exists.")

    def _later(self, node: exp.Expr, scope: Scope) -> Callable[[], list[Branch]]:
        return lambda: self.query(node, scope)

    def _source(self, node: exp.Expr, scope: Scope) -> list[Branch]:
        if isinstance(node, exp.Table) and node.db:
            self._count += 1
            if self._count > MOST_ROWS:
                raise Refusal("it has too many joins and windows to check. Split it into several rules.")
            row = Row(node.name, node.alias_or_name)
            columns: dict[str, Value] = {name: Cell(row, name) for name in self._columns_of(node.name)}
            columns |= {"ts": Sum(times={row: 1})} if node.name == TRANSACTIONS else {}
            return [Branch(Basis((row,)), columns)]
        if isinstance(node, exp.Table) and node.name in scope.ctes:
            return scope.ctes[node.name]()
        if isinstance(node, exp.Values | exp.Unnest) or isinstance(node.this, exp.Unnest):
            return [Branch(self._subqueries([node], scope) + REPEATING, {})]
        if isinstance(node, exp.Table):
            raise Refusal(f"it reads {node.sql('duckdb')}, which the stream lacks. Read tables with ref().")
        return self.query(node, scope)

    def _filtered(self, select: exp.Select, outer: Scope) -> list[Scope]:
        """The rows after `from` and `where`. Each call makes new ones, which stand for other rows of the same."""
        scopes = [outer]
        first = select.args.get("from_")
        for join in [*([first] if first else []), *(select.args.get("joins") or [])]:
            scopes = [joined for scope in scopes for joined in self._joined(join, scope)]
        return [self._where(select.args.get("where"), scope) for scope in scopes]

    def _joined(self, join: exp.Expr, scope: Scope) -> list[Scope]:
        side, kind, method = (join.text(part).lower() for part in ("side", "kind", "method"))
        if side in ("right", "full") or method:
            raise Refusal(
                f"{method or side} join cannot be streamed. Use an inner or left join from the alert's transaction."
            )
        joined = []
        for branch in self._source(join.this, scope):
            columns = _renamed(branch.columns, join.this.alias_column_names)
            sources = {**scope.sources, join.this.alias_or_name: columns}
            joined.append(self._where(join.args.get("on"), Scope(scope.ctes, sources, branch.basis)))
        if kind in ("semi", "anti"):
            return [replace(scope, basis=scope.basis.consulting((j.basis for j in joined), kind == "semi"))]
        before = scope.basis + REPEATING if isinstance(join, exp.Join) else scope.basis
        if side:
            self._if_present |= {row: each.basis.facts for each in joined for row in each.basis.rows}
            return [replace(each, basis=before.consulting([each.basis])) for each in joined]
        return [replace(each, basis=before + each.basis) for each in joined]

    def _where(self, condition: exp.Expr | None, scope: Scope) -> Scope:
        if condition is None:
            return scope
        basis = scope.basis.given(facts_of(condition, scope.look)) + self._subqueries([condition], scope)
        return replace(scope, basis=basis)

    def _subqueries(self, nodes: Iterable[exp.Expr], scope: Scope) -> Basis:
        basis = Basis()
        for node in _own(nodes, exp.Query):
            asker, facts = node.parent, []
            branches = self.query(node, scope)
            if isinstance(asker, exp.In) and asker.args.get("query") is node:
                # Rows that differ from what is looked for do not matter, unless they are null.
                sought = asker.this.expressions if isinstance(asker.this, exp.Tuple) else [asker.this]
                facts = [value_of(each, scope.look) for each in sought]
            only_adds = isinstance(asker, exp.Exists | exp.In) and _must_hold(asker)
            pairs = [zip(facts if only_adds else [], b.columns.values(), strict=False) for b in branches]
            bases = [
                b.basis.given(fact for pair in each for fact in equal(*pair))
                for b, each in zip(branches, pairs, strict=True)
            ]
            basis = basis.consulting(bases, only_adds)
        return basis

    def _grouped(self, select: exp.Select, outer: Scope) -> list[Scope]:
        """A group stands as one of its rows, which consults the others."""
        scopes = self._filtered(select, outer)
        group, aggregates = select.args.get("group"), _aggregates(_after_grouping(select))
        if not (group or aggregates):
            return scopes
        keys = group.expressions if group else []
        if group and group.args.get("all"):
            keys = [each for each in select.selects if not (_aggregates([each]) or each.find(exp.Window))]
        keys = [key for key in keys if key.find(exp.Column)]
        others = self._filtered(select, outer)
        if not keys:
            bases = [other.basis + self._subqueries(aggregates, other) for other in others]
            return [replace(outer, basis=Basis().consulting(bases))]
        grouped = []
        for scope in scopes:
            peers = [other.basis.given(_alike(keys, scope.look, other.look)) for other in others]
            peers = [
                peer + self._subqueries(aggregates, other) for peer, other in zip(peers, others, strict=True)
            ]
            grouped.append(replace(scope, basis=scope.basis.consulting(peers if aggregates else [])))
        return grouped

    def _selected(self, select: exp.Select, outer: Scope, scope: Scope) -> Branch:
        nodes = _after_grouping(select)
        consulted: list[Basis] = []

        @cache
        def framed(clause: exp.Window, lag: exp.Expr | None) -> Scope | None:
            others = [self._having(select, other) for other in self._grouped(select, outer)]
            for other in others:
                facts = _alike(clause.args.get("partition_by") or [], scope.look, other.look)
                facts += frame_facts(clause, bool(lag), scope.look, other.look)
                consulted.append(other.basis.given(facts) + self._subqueries(nodes, other))
                self._if_present |= dict.fromkeys(other.basis.rows, consulted[-1].facts)
            return others[0] if len(others) == 1 else None

        def look(node: exp.Expr) -> Value:
            if isinstance(node, exp.Column):
                return scope.look(node) if node.table else columns.get(node.name)
            assert isinstance(node, exp.Window)
            is_lag = isinstance(node.this, exp.Lag) and not node.this.args.get("default")
            offset = (node.this.args.get("offset") or exp.Literal.number(1)) if is_lag else None
            other = framed(clause_of(node, select), offset if offset and offset.is_int else None)
            if other and isinstance(node.this, exp.Count):
                keys = [
                    value_of(key, other.look)
                    for key in clause_of(node, select).args.get("partition_by") or []
                ]
                spread = other.basis.spread
                return (
                    Tally()
                    if other.basis.transaction and spread is not None and all(c in keys for c in spread)
                    else None
                )
            return value_of(node.this.this, other.look) if other and offset and offset.is_int else None

        columns: dict[str, Value] = {}
        for window in _own(nodes, exp.Window):
            look(window)
        for number, each in enumerate(select.selects):
            name = each.alias_or_name
            columns[f"{name} {number}" if name in columns else name] = value_of(each, look)
        basis = self._having(select, scope).basis.given(facts_of(select.args.get("qualify"), look))
        basis = (basis + self._subqueries(nodes, scope)).consulting(consulted)
        return Branch(replace(basis, spread=_spread(select, basis, columns.values())), columns)

    def _having(self, select: exp.Select, scope: Scope) -> Scope:
        return replace(scope, basis=scope.basis.given(facts_of(select.args.get("having"), scope.look)))


def _renamed(columns: Columns, names: Iterable[str] | None) -> Columns:
    return dict(zip(names, columns.values(), strict=False)) if names else columns


def _spread(select: exp.Select, basis: Basis, values: Iterable[Value]) -> frozenset[Cell] | None:
    if select.args.get("distinct") and (own := basis.transaction):
        others = [each for each in values if each != Sum(times={own: 1})]
        cells = [each for each in others if isinstance(each, Cell)]
        return frozenset(cell for cell in cells if cell.row is not own) if cells == others else None
    return None if _own(select.selects, exp.UDTF) else basis.spread


def _after_grouping(select: exp.Select) -> list[exp.Expr]:
    clauses = [select.args.get(name) for name in ("group", "having", "qualify")]
    return [*select.selects, *filter(None, clauses), *(select.args.get("windows") or [])]


def _own(nodes: Iterable[exp.Expr], kind: type) -> list[exp.Expr]:
    """The nodes of a kind, without those inside a subquery."""
    found = (each for node in nodes for each in node.walk(prune=lambda n: isinstance(n, exp.Query)))
    return [each for each in found if isinstance(each, kind) and each.arg_key != "windows"]


def _aggregates(nodes: Iterable[exp.Expr]) -> list[exp.Expr]:
    def is_windowed(node: exp.Expr) -> bool:
        while (
            isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls)
            and node.arg_key == "this"
        ):
            node = node.parent
        return isinstance(node.parent, exp.Window) and node.arg_key == "this"

    return [node for node in _own(nodes, exp.Func) if node.meta.get("aggregates") and not is_windowed(node)]


def _must_hold(node: exp.Expr) -> bool:
    """Whether a condition's being true can only let a row through."""
    while isinstance(node.parent, exp.And | exp.Or | exp.Paren):
        node = node.parent
    return isinstance(node.parent, exp.Where)


def _alike(keys: Iterable[exp.Expr], own: Lookup, other: Lookup) -> list[Fact]:
    return [fact for key in keys for fact in equal(value_of(key, own), value_of(key, other))]
