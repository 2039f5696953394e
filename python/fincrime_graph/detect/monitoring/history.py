"""A rule's alerts over stored transactions, for the daily run and for back-tests."""

from collections.abc import Iterable, Mapping

import duckdb

from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.rules import Rule, alerts_query
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.storage.warehouse.manifest import Table


def account_source(con: duckdb.DuckDBPyConnection, tables: Mapping[str, Table]) -> str | None:
    """The source of the accounts that transactions name, unless there are several."""
    sending = [name.removeprefix("received.").removesuffix(f"__{TRANSACTIONS}") for name in tables]
    query = "select distinct coalesce(refers_to, source) from config.sources where list_contains(?, source)"
    sources = [source for (source,) in con.execute(query, [sending]).fetchall()]
    return sources[0] if len(sources) == 1 else None


def alerts_over(rule: Rule, transactions: str, relations: Mapping[str, str], source: str | None) -> str:
    """`transactions` is a table or a query in brackets. The alerts have their `account_key`."""
    # The stream has no other columns, so a rule that needs one fails here too.
    own = f"(select {identifiers(rule.reads)} from {transactions})"
    rows = rule.sql(lambda table: own if table == TRANSACTIONS else relations[table])
    if source:
        return alerts_query(rule, rows, f"{literal(f'{source}:')} || account_id")
    keys = f"select account_id, transaction_id, ts, account_key as _account_key from {transactions}"
    keyed = f"from ({rows}) inner join ({keys}) using (account_id, transaction_id, ts)"
    return alerts_query(rule, keyed, "_account_key")


def columns_read(rules: Iterable[Rule]) -> str:
    return identifiers(sorted({"account_key", *(column for rule in rules for column in rule.reads)}))


def interval(rule: Rule) -> str:
    return f"to_seconds({rule.look_back.total_seconds()})"
