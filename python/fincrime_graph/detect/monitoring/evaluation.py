"""Applies each rule to the transactions whose alerts a date may have changed."""

from collections import defaultdict
from collections.abc import Sequence

import duckdb

from fincrime_graph.detect.monitoring.bursts import Bursts
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.history import account_source, alerts_over, columns_read, interval
from fincrime_graph.detect.monitoring.rules import Rule
from fincrime_graph.detect.monitoring.spans import Spans
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.run.state import Run
from fincrime_graph.sql import literal


class Evaluation:
    """Fills `found` with alerts, and `reconsidered` with the ids of the earlier ones that those replace."""

    def __init__(self, run: Run, earlier: str) -> None:
        self._con, self._earlier = run.draft.con, earlier
        self._relations = {node.name: node.relation for node in run.project.nodes.values()}
        self._spans = Spans(run, self._relations)
        self._source = account_source(self._con, run.draft.tables)

    def apply(self, rules: Sequence[Rule]) -> None:
        # Rules that need the same rows share one pass over the stored transactions.
        alike: dict[object, list[Rule]] = defaultdict(list)
        for rule in rules:
            needs = rule.look_back, rule.key, *self._spans.changed_routes(rule)
            alike[needs if self._spans.can_narrow(rule) else None].append(rule)
        self._keep(alike.pop(None, []), self._relations[TRANSACTIONS], "")
        for each in alike.values():
            self._apply_to_changes(each)

    def _apply_to_changes(self, rules: list[Rule]) -> None:
        """A change bears on alerts up to a look-back later, and those rest on rows up to a look-back earlier."""
        reach, affected, needed = interval(rules[0]), "changed", "changed"
        self._table("changed", self._spans.changed(self._spans.changed_routes(rules[0])))
        if not self._con.execute("from changed limit 1").fetchall():
            return
        if rules[0].key == "entity":
            affected = self._table("affected", self._spans.with_entities("changed"))
            needed = self._table("needed", self._spans.with_entities("affected"))
        # As constants, these let the scans skip segments. Few accounts need those before the cut.
        ((first, cut),) = self._con.execute(f"""
            select (min(since) - {reach})::varchar, (quantile_disc(since, 0.1) - {reach})::varchar
            from {needed}""").fetchall()

        def rows(spans: str, times: str) -> str:
            return f"""
                select {columns_read(rules)} from {self._relations[TRANSACTIONS]} as own
                semi join (from {needed} where {spans}) as spans
                    on own.account_id = spans.account_id and ts between since - {reach} and until + {reach}
                where {times}"""

        first, cut = f"timestamp {literal(first)}", f"timestamp {literal(cut)}"
        older = rows(f"since - {reach} < {cut}", f"ts >= {first} and ts < {cut}")
        self._table("context", f"{rows('true', f'ts >= {cut}')} union all {older}")
        within = f"""
            semi join {affected} as spans
                on alerts.account_id = spans.account_id and ts between since and until + {reach}"""
        self._keep(rules, "context", within)

    def _table(self, name: str, query: str) -> str:
        self._con.execute(f"create or replace temporary table {name} as {query}")
        return name

    def _keep(self, rules: list[Rule], transactions: str, within: str) -> None:
        bursts = Bursts(self._con, transactions, lambda: self._spans.links)
        for rule in rules:
            rows, counts = bursts.narrow(rule, columns_read([rule]))
            alerts = alerts_over(rule, rows, self._relations, self._source)
            try:
                self._con.execute(
                    f"insert into found from (from ({alerts}) where {counts}) as alerts {within}"
                )
            except duckdb.Error as error:
                raise Refusal(f"{rule.file}: {describe_failure(error)}") from None
            self._con.execute(f"""
                insert into reconsidered
                select alert_id from ({self._earlier}) as alerts {within} where rule = {literal(rule.name)}""")
