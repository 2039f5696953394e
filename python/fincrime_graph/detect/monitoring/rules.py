"""A rule, read from its file, and the one way in which its rows become alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa

from fincrime_graph.detect.monitoring.tables import SEVERITIES, SOURCE, STREAM_ACCOUNT_KEY
from fincrime_graph.sql import identifier, literal, literals

ALERTS = pa.schema(
    [
        *[(name, pa.string()) for name in ("alert_id", "rule", "account_id", "transaction_id")],
        ("related_transaction_id", pa.string()),
        ("ts", pa.timestamp("us")),
        ("severity", pa.string()),
        ("evidence", pa.string()),
    ]
)
# SQL for a row's time, as topics and files have it.
WRITTEN_TS = "strftime(ts, '%Y-%m-%dT%H:%M:%S.%fZ')"
REQUIRED = ("account_id", "transaction_id", "ts")
OPTIONAL = ("related_transaction_id", "severity")


def whole_copy(table: str) -> str:
    return f"published.{identifier(table)}"


def event_column(name: str) -> str:
    """SQL for a column of transactions, from the stream's `events`."""
    if name.endswith("_key"):
        own = "transaction_id" if name == "record_key" else name.removesuffix("_key") + "_id"
        return f"'{SOURCE}:' || events.{own}"
    return literal(SOURCE) if name == "source" else f"events.{identifier(name)}"


@dataclass(frozen=True)
class Mention:
    """A place where a rule's SQL reads a table."""

    table: str
    has_alias: bool


# The tables from a joined one to the transactions, each with the column that is entered and the one that is left by.
Route = tuple[tuple[str, str, str], ...]
# A transaction without a currency has its account's.
_TO_CURRENCY: Route = (("accounts", "", "record_key"), ("transactions", "account_key", ""))


@dataclass(frozen=True)
class Rule:
    """An alert rests on transactions from `look_back` before its `ts` up to that `ts`, both ends included.

    Those share the alert's account, or with the key `entity` an entity that holds it.
    """

    name: str
    file: str
    look_back: timedelta
    key: Literal["account", "entity"]
    # More transactions can only add alerts, and never change one.
    is_eager: bool
    # The models and seeds that it joins, each with the columns that it may read.
    tables: dict[str, tuple[str, ...]]
    # The columns of transactions that it may read.
    reads: tuple[str, ...]
    columns: tuple[str, ...]
    severity: str
    parts: tuple[str | Mention, ...]
    # Whether an alert takes exactly one row from each mention of transactions, so that `over_each` can find the
    # alerts that new rows bring.
    is_separable: bool = False
    # No alert rests on fewer.
    least_transactions: int = 1
    # For each joined table, how its rows reach transactions. An empty route is one that no key describes.
    routes: tuple[tuple[str, Route], ...] = ()

    @property
    def references(self) -> int:
        return sum(isinstance(part, Mention) and part.table == "transactions" for part in self.parts)

    @property
    def all_routes(self) -> list[tuple[str, Route]]:
        return [*self.routes, *[("accounts", _TO_CURRENCY)] * ("currency" in self.reads)]

    def over(self, events: str) -> str:
        """The rule's SQL over a table of the stream's events, or a query in brackets, after `prepare`."""
        return self.over_each([events] * self.references)

    def over_each(self, events: Sequence[str], tables: Callable[[str], str] = whole_copy) -> str:
        """The same, with other events for each mention of transactions."""
        left = iter(events)
        return self.sql(
            lambda table: self._completed(next(left), tables) if table == "transactions" else tables(table)
        )

    def sql(self, relation: Callable[[str], str]) -> str:
        def text(part: str | Mention) -> str:
            if isinstance(part, str):
                return part
            return relation(part.table) + ("" if part.has_alias else f" as {identifier(part.table)}")

        # The line break ends a comment on the last line.
        return "".join(map(text, self.parts)) + "\n"

    def _completed(self, events: str, tables: Callable[[str], str]) -> str:
        """Events with what the daily load adds to its rows."""
        columns = {name: event_column(name) for name in self.reads}
        joined = ""
        if "currency" in columns:
            columns["currency"] = "coalesce(events.currency, accounts.currency)"
            key = event_column("account_key")
            joined = f" left join {tables('accounts')} as accounts on {key} = accounts.record_key"
        selected = ", ".join(f"{value} as {identifier(name)}" for name, value in columns.items())
        return f"(select {selected} from {events} as events{joined})"


def read_rules(project: Path) -> list[Rule]:
    """Every rule of a project, by name. Needs neither dbt nor a warehouse."""
    # Imported here, since readers of alerts need no SQL parser.
    from fincrime_graph.detect.monitoring.reading import rules_in

    return rules_in(project)


def prepare(con: duckdb.DuckDBPyConnection, project: Path, root: Path, rules: Sequence[Rule] = ()) -> None:
    """Give a connection what rules read: users' functions, and copies of the latest published tables.

    Call it again to follow a new publication. If any rule's key is `entity`, `published.account_entities` has
    one row per `account_id` and `entity` that holds it.
    """
    from fincrime_graph.detect.monitoring.copies import copy_tables

    copy_tables(con, project, root, rules or read_rules(project))


def alerts_query(rule: Rule, rows_sql: str, account_key: str | None = None) -> str:
    """The columns of `ALERTS`, each alert once, from a query for a rule's rows.

    `account_key` is SQL for the account's key where that need not be the stream's, and is then a column too.
    """
    related = "related_transaction_id" if "related_transaction_id" in rule.columns else "null"
    given = "lower(trim(severity::varchar))" if "severity" in rule.columns else "null"
    # No role's redaction covers the severity, so it must not carry other text.
    severity = f"if({given} in ({literals(SEVERITIES)}), {given}, null)"
    evidence = [name for name in rule.columns if name not in (*REQUIRED, *OPTIONAL)]
    pairs = ", ".join(f"{literal(name)}, {_json(identifier(name))}" for name in evidence)
    rank = f"list_position([{literals(SEVERITIES)}], severity)"
    return f"""
        select
            left(sha256(json_array(rule, account_key, transaction_id, related_transaction_id)::varchar), 32)
                as alert_id,
            rule, account_id, transaction_id, related_transaction_id, ts,
            -- Of several rows for one alert, the most severe speaks for it.
            chosen.severity, chosen.evidence{", account_key" if account_key else ""}
        from (
            select
                {literal(rule.name)} as rule, account_key, account_id, transaction_id, related_transaction_id,
                min(ts) as ts, max(struct_pack(rank := coalesce({rank}, 0), severity, evidence)) as chosen
            from (
                select
                    {account_key or STREAM_ACCOUNT_KEY} as account_key, account_id, transaction_id,
                    {related}::varchar as related_transaction_id, ts::timestamp as ts,
                    coalesce({severity}, {literal(rule.severity)}) as severity,
                    json_object({pairs})::varchar as evidence
                from ({rows_sql}) where ts is not null
            )
            group by account_key, account_id, transaction_id, related_transaction_id
        )"""


def _json(value: str) -> str:
    """JSON has no word for what a division by zero gives."""
    return (
        f"if(to_json({value})::varchar in ('NaN', '-NaN', 'Infinity', '-Infinity'), null, to_json({value}))"
    )
