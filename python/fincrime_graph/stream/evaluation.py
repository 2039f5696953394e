"""Runs each rule's SQL on the events that one batch can have given new alerts."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa

from fincrime_graph.monitoring.rules import Rule, alerts_query
from fincrime_graph.sql import registered
from fincrime_graph.stream.clock import microseconds
from fincrime_graph.stream.joined import Joined, Links
from fincrime_graph.stream.recent import Events, Recent, distinct


class Evaluator:
    def __init__(self, rules: Sequence[Rule], con: duckdb.DuckDBPyConnection, recent: Recent) -> None:
        self._con, self._recent = con, recent
        self._eager = [rule for rule in rules if rule.is_eager]
        self._waiting = [rule for rule in rules if not rule.is_eager]
        self._links = Links(con, rules)
        self._joined = Joined(con, rules)

    def completed(self, new: Events, held: Events) -> list[pa.Table]:
        """The eager alerts that `new` brings. `held` is what came before on its accounts."""
        return [self._completed(rule, new, held) for rule in self._eager if len(new)]

    def due(self, start: int, end: int) -> list[pa.Table]:
        """The other rules' alerts from `start` to `end`, both included."""
        if not self._waiting or start > end or not len(accounts := self._recent.accounts(start, end)):
            return []
        wanted = self._links.around(accounts) if any(r.key == "entity" for r in self._waiting) else accounts
        reach = max(microseconds(rule.look_back) for rule in self._waiting)
        held = self._recent.of(wanted, start - reach, end)
        found = []
        for rule in self._waiting:
            events = held.where(held.times >= start - microseconds(rule.look_back))
            rows = rule.over_each(["_events"] * rule.references, self._joined.relation(rule))
            # The earlier events are there as a past, and have none of their own.
            query = alerts_query(rule, f"from ({rows}) where epoch_us(ts::timestamp) >= {start}")
            found.append(self._run(rule, query, _events=events))
        return found

    def _completed(self, rule: Rule, new: Events, held: Events) -> pa.Table:
        reach = microseconds(rule.look_back)
        start, end = int(new.times.min()) - reach, int(new.times.max()) + reach
        if rule.key == "entity":
            # A linked account can get an alert, and whether it had it already depends on its own links.
            held = self._recent.of(self._links.around(self._links.around(distinct(new.accounts))), start, end)
        old = held.where((held.times >= start) & (held.times <= end))
        return self._run(rule, self._difference(rule), _events=Events.joined([old, new]), _old=old, _new=new)

    def _difference(self, rule: Rule) -> str:
        """The alerts of all events that are not those of the old ones."""
        count, tables = rule.references, self._joined.relation(rule)
        if rule.is_separable and rule.key == "account":
            # Each combination of rows is found once, by the first mention that takes a new one.
            mentions = (
                ["_old"] * first + ["_new"] + ["_events"] * (count - first - 1) for first in range(count)
            )
            return alerts_query(rule, " union all ".join(f"({rule.over_each(m, tables)})" for m in mentions))
        now, before = (alerts_query(rule, rule.over_each([e] * count, tables)) for e in ("_events", "_old"))
        return f"from ({now}) anti join ({before}) using (alert_id)"

    def _run(self, rule: Rule, query: str, **events: Events) -> pa.Table:
        tables = {name: each.table for name, each in events.items()}
        with registered(self._con, **tables, **self._joined.rows(rule, events["_events"])):
            return self._con.execute(query).to_arrow_table()
