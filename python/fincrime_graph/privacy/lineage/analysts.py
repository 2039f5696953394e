"""Traces a type by its SQL. The query is rewritten to carry each row's input rows, and is run for the few asked for."""

from collections.abc import Iterator
from itertools import count

import sqlglot
from duckdb import DuckDBPyConnection
from sqlglot import exp
from sqlglot.errors import UnsupportedError
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope

from fincrime_graph.sql import identifier, relation
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.segments import describe

DIALECT = "duckdb"
ROWS = "_input_rows"
_NO_ROWS = "[]::struct(place integer, source varchar, file varchar, line bigint)[]"


class Query:
    """A table that is read twice has two places, so each side of a self-join keeps its own columns."""

    def __init__(self, con: DuckDBPyConnection, manifest: Manifest, sql: str) -> None:
        tree = _inlined(sql, manifest)
        self._schema: dict[str, dict[str, dict[str, str]]] = {}
        for table in _tables(tree):
            columns = describe(con, f"from {relation(_name(table))}")
            self._schema.setdefault(table.db, {})[table.name] = dict.fromkeys(columns, "unknown")
        self._tree = qualify(tree, schema=dict(self._schema), dialect=DIALECT, validate_qualify_columns=False)
        self._scope = build_scope(self._tree)
        # The input table at each place.
        self.inputs: dict[int, str] = {}
        for table, place in zip(_tables(self._tree), count()):
            if table.db == "staging":
                table.meta["place"], self.inputs[place] = place, table.name

    def columns(self, name: str) -> set[tuple[int | None, str, str]]:
        """The place, table and column of all that a property is made of. A table that is no input has no place."""
        root = lineage(
            exp.column(name.lower(), quoted=True), self._tree, {}, scope=self._scope, dialect=DIALECT
        )
        return {
            (
                leaf.source.meta.get("place"),
                _name(leaf.source),
                exp.to_column(leaf.name, dialect=DIALECT).name,
            )
            for leaf in root.walk()
            if isinstance(leaf.source, exp.Table) and leaf.source.db
        }

    def carrying(self) -> str:
        """The query, with each row's input rows as a list in the column `ROWS`."""
        scope = build_scope(self._tree.copy())
        assert scope
        _carry(scope)
        return scope.expression.sql(DIALECT)


def _inlined(sql: str, manifest: Manifest) -> exp.Expr:
    """With the query of each view in its place, down to the staged inputs."""
    tree = sqlglot.parse_one(sql, DIALECT)
    for table in list(_tables(tree)):
        table.set("catalog", None)
        view = manifest.tables.get(_name(table))
        if view and view.kind == "view" and table.db != "staging":
            alias = table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name))
            table.replace(exp.Subquery(this=_inlined(view.query, manifest), alias=alias))
    return tree


def _tables(tree: exp.Expr) -> Iterator[exp.Table]:
    return (table for table in tree.find_all(exp.Table) if table.db)


def _name(table: exp.Table) -> str:
    return f"{table.db}.{table.name}".lower()


def _carry(scope: Scope) -> None:
    query = scope.expression
    if isinstance(query, exp.Union) and not query.args.get("by_name"):
        for branch in scope.set_operation_scopes:
            _carry(branch)
        return
    if not isinstance(query, exp.Select):
        raise UnsupportedError("Rows cannot be followed through it.")
    if ROWS in query.named_selects:
        return
    parts = [_NO_ROWS]
    for name, (_, source) in scope.selected_sources.items():
        alias = identifier(name)
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            _carry(source)
            parts.append(f"{alias}.{ROWS}")
        elif isinstance(source, exp.Table) and "place" in source.meta:
            origin = f"'source': {alias}.source, 'file': {alias}.source_file, 'line': {alias}.source_line"
            parts.append(f"[{{'place': {source.meta['place']}, {origin}}}]")
    rows = f"flatten([{', '.join(parts)}])"
    if query.args.get("group") or _aggregates(query):
        rows = f"flatten(array_agg({rows}))"
    query.select(f"{rows} as {ROWS}", dialect=DIALECT, copy=False)


def _aggregates(query: exp.Select) -> bool:
    nodes = (node for each in query.selects for node in walk_in_scope(each))
    return any(isinstance(node, exp.AggFunc) and not node.find_ancestor(exp.Window) for node in nodes)
