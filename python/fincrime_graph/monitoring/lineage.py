"""Follows a rule's query down to the rows of tables that one of its rows rests on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from sqlglot import exp

from fincrime_graph.errors import Refusal
from fincrime_graph.monitoring.conditions import Lookup, at_most, equal, facts_of, value_of
from fincrime_graph.monitoring.facts import TRANSACTIONS, Cell, Fact, Known, Row, Sum, Value, rows_in

MOST_ROWS = 300
Columns = Mapping[str, Value]


@dataclass(frozen=True)
class Basis:
    """What a row rests on. Facts of a `consulted` basis, such as a window's, say nothing of the row's own."""

    rows: tuple[Row, ...] = ()
    facts: tuple[Fact, ...] = ()
    consulted: tuple["Basis", ...] = ()
    # Whether more transactions could withdraw the row or change its values.
    can_change: bool = False

    def __add__(self, other: "Basis") -> "Basis":
        return Basis(
            self.rows + other.rows,
            self.facts + other.facts,
            self.consulted + other.consulted,
            self.can_change or other.can_change,
        )

    def given(self, facts: Iterable[Fact]) -> "Basis":
        return self + Basis(facts=tuple(facts))

    def consulting(self, others: Iterable["Basis"], only_adds: bool = False) -> "Basis":
        others = tuple(others)
        changes = any(other.can_change or (other.reads_transactions and not only_adds) for other in others)
        return self + Basis(consulted=others, can_change=changes)

    @property
    def reads_transactions(self) -> bool:
        return any(row.table == TRANSACTIONS for row in self.all_rows)

    @property
    def all_rows(self) -> list[Row]:
        return [*self.rows, *(row for other in self.consulted for row in other.all_rows)]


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
            case exp.Union() if node.args.get("by_name"):
                return self.query(node.this, scope) + self.query(node.expression, scope)
            case exp.Union():
                first, second = self.query(node.this, scope), self.query(node.expression, scope)
                named = [dict(zip(first[0].columns, b.columns.values(), strict=False)) for b in second]
                return first + [Branch(b.basis, columns) for b, columns in zip(second, named, strict=True)]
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
            return [Branch(self._subqueries([node], scope), {})]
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
        names = join.this.alias_column_names
        joined = []
        for branch in self._source(join.this, scope):
            columns = dict(zip(names, branch.columns.values(), strict=False)) if names else branch.columns
            sources = {**scope.sources, join.this.alias_or_name: columns}
            joined.append(self._where(join.args.get("on"), Scope(scope.ctes, sources, branch.basis)))
        if kind in ("semi", "anti"):
            return [replace(scope, basis=scope.basis.consulting((j.basis for j in joined), kind == "semi"))]
        if side:
            self._if_present |= {row: each.basis.facts for each in joined for row in each.basis.rows}
            return [replace(each, basis=scope.basis.consulting([each.basis])) for each in joined]
        return [replace(each, basis=scope.basis + each.basis) for each in joined]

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
                facts += _frame(clause, bool(lag), scope.look, other.look)
                consulted.append(other.basis.given(facts) + self._subqueries(nodes, other))
                self._if_present |= dict.fromkeys(other.basis.rows, consulted[-1].facts)
            return others[0] if len(others) == 1 else None

        def look(node: exp.Expr) -> Value:
            if isinstance(node, exp.Column):
                return scope.look(node) if node.table else columns.get(node.name)
            assert isinstance(node, exp.Window)
            is_lag = isinstance(node.this, exp.Lag) and not node.this.args.get("default")
            offset = (node.this.args.get("offset") or exp.Literal.number(1)) if is_lag else None
            other = framed(_clause(node, select), offset if offset and offset.is_int else None)
            return value_of(node.this.this, other.look) if other and offset and offset.is_int else None

        columns: dict[str, Value] = {}
        for window in _own(nodes, exp.Window):
            look(window)
        for number, each in enumerate(select.selects):
            name = each.alias_or_name
            columns[f"{name} {number}" if name in columns else name] = value_of(each, look)
        basis = self._having(select, scope).basis.given(facts_of(select.args.get("qualify"), look))
        return Branch((basis + self._subqueries(nodes, scope)).consulting(consulted), columns)

    def _having(self, select: exp.Select, scope: Scope) -> Scope:
        return replace(scope, basis=scope.basis.given(facts_of(select.args.get("having"), scope.look)))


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


def _clause(window: exp.Window, select: exp.Select) -> exp.Window:
    """What follows `over`, with the named windows that it builds on."""
    named = {each.name: each for each in select.args.get("windows") or []}
    parts: dict[str, object] = {}
    step: exp.Window | None = window
    while step:
        parts = {
            name: part for name in ("partition_by", "order", "spec") if (part := step.copy().args.get(name))
        } | parts
        step = named.pop(step.text("alias"), None)
    return exp.Window(**parts)


def _frame(clause: exp.Window, is_lag: bool, own: Lookup, other: Lookup) -> list[Fact]:
    """How the time of a row in the frame relates to the current row's."""
    if not (order := clause.args.get("order")):
        return []
    key, spec = order.expressions[0], None if is_lag else clause.args.get("spec")
    current, framed = value_of(key.this, own), value_of(key.this, other)
    if not (isinstance(current, Sum) and isinstance(framed, Sum)):
        return []
    ahead = (framed - current) * (-1 if key.args.get("desc") else 1)
    facts: list[Fact] = []
    for end, sign in (("start", -1), ("end", 1)):
        size = spec.args.get(end) if spec else "unbounded" if end == "start" else None
        outward = 1 if spec and spec.text(f"{end}_side").lower() == "following" else -1
        is_range = not spec or spec.text("kind").lower() == "range"
        if isinstance(size, exp.Expr) and is_range:
            if isinstance(limit := value_of(size, own), Sum):
                facts += at_most(ahead * sign, limit * (outward * sign))
        elif str(size).lower() in ("none", "current row") or (isinstance(size, exp.Expr) and outward != sign):
            facts += at_most(ahead * sign, Sum())
    return facts
