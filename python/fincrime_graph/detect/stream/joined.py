"""Indexes of the published tables that rules join, so that a batch reads only the rows that it can meet."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.monitoring.rules import Route, Rule, event_column, whole_copy
from fincrime_graph.detect.stream.recent import Hashes, Index, distinct, read_once
from fincrime_graph.sql import identifier

# DuckDB reads a smaller table whole as fast as a part of it can be handed over.
LEAST_INDEXED_ROWS = 20_000


class Links:
    """Which accounts share an entity."""

    def __init__(self, con: duckdb.DuckDBPyConnection, rules: Sequence[Rule]) -> None:
        self._accounts = self._entities = np.empty(0, np.uint64)
        if any(rule.key == "entity" for rule in rules):
            pairs = con.sql("select hash(account_id), hash(entity) from published.account_entities")
            self._accounts, self._entities = (column.to_numpy() for column in pairs.to_arrow_table().columns)
        self._by_account, self._by_entity = Index(self._accounts), Index(self._entities)

    def around(self, accounts: Hashes) -> Hashes:
        """These, and the other accounts of the entities that hold them."""
        entities = distinct(self._entities[self._by_account.rows(accounts)])
        return distinct(np.concatenate([accounts, self._accounts[self._by_entity.rows(entities)]]))

    def entities(self, accounts: Hashes) -> tuple[NDArray[np.intp], Hashes]:
        """For each entity that holds one of these, the account's position and the entity."""
        positions, links = self._by_account.matches(accounts)
        return positions, self._entities[links]


class Joined:
    def __init__(self, con: duckdb.DuckDBPyConnection, rules: Sequence[Rule]) -> None:
        self._con = con
        self._routes = {rule.name: self._usable_routes(rule) for rule in rules}
        routes = [route for tables in self._routes.values() for each in tables.values() for route in each]
        steps = {step for route in routes for step in route[:-1]}
        self._hashes = {
            (table, column): self._read(table, f"hash({identifier(column)})")[0].to_numpy()
            for table, column in {
                (table, column) for table, *columns in steps for column in columns if column
            }
        }
        self._indexes = {key: Index(self._hashes[key]) for key in {(step[0], step[2]) for step in steps}}
        self._tables = {table: self._read(table, "*").combine_chunks() for table in {r[0][0] for r in routes}}

    def relation(self, rule: Rule) -> Callable[[str], str]:
        """What the rule's SQL calls each table."""
        return lambda table: (
            identifier(f"_part_{table}") if table in self._routes[rule.name] else whole_copy(table)
        )

    def rows(self, rule: Rule, events: pa.Table) -> dict[str, pa.Table]:
        """For each large table, at least the rows that the rule can join to these events."""
        tables = self._routes[rule.name]
        columns = sorted({route[-1][1] for routes in tables.values() for route in routes})
        if not columns:
            return {}
        selected = ", ".join(f"hash({event_column(column)})" for column in columns)
        hashed = read_once(self._con, events).set_alias("events").select(selected).to_arrow_table()
        values = {
            column: distinct(each.to_numpy()) for column, each in zip(columns, hashed.columns, strict=True)
        }
        return {
            f"_part_{table}": self._tables[table].take(
                distinct(np.concatenate([self._follow(route, values[route[-1][1]]) for route in routes]))
            )
            for table, routes in tables.items()
        }

    def _follow(self, route: Route, values: Hashes) -> Hashes:
        for table, entered_by, left_by in reversed(route[1:-1]):
            values = distinct(self._hashes[table, entered_by][self._indexes[table, left_by].rows(values)])
        table, _, left_by = route[0]
        return self._indexes[table, left_by].rows(values).astype(np.uint64)

    def _usable_routes(self, rule: Rule) -> dict[str, list[Route]]:
        routes = defaultdict(list)
        for table, route in rule.all_routes:
            routes[table].append(route)
        return {
            table: each
            for table, each in routes.items()
            if self._read(table, "count(*)")[0][0].as_py() >= LEAST_INDEXED_ROWS
            and all(map(self._is_usable, each))
        }

    def _is_usable(self, route: Route) -> bool:
        """Equal values have equal hashes only when their types are the same."""
        if not route or route[-1][1] in ("ts", "amount", "lat", "lon", "currency"):
            return False
        left = [self._type(table, column) for table, _, column in route[:-1]]
        return left == [*(self._type(table, column) for table, column, _ in route[1:-1]), "VARCHAR"]

    def _type(self, table: str, column: str) -> str:
        return str(self._con.sql(f"select {identifier(column)} from {whole_copy(table)}").types[0])

    def _read(self, table: str, columns: str) -> pa.Table:
        return self._con.sql(f"select {columns} from {whole_copy(table)}").to_arrow_table()
