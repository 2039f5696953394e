"""Runs each rule's SQL on the events that one batch can have given new alerts."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.monitoring.rules import Rule, alerts_query
from fincrime_graph.sql import registered
from fincrime_graph.stream.clock import microseconds
from fincrime_graph.stream.joined import Joined, Links
from fincrime_graph.stream.recent import Events, Recent, distinct


class Evaluator:
    def __init__(self, rules: Sequence[Rule], con: duckdb.DuckDBPyConnection) -> None:
        self._con = con
        self._eager = [rule for rule in rules if rule.is_eager]
        self._waiting = [rule for rule in rules if not rule.is_eager]
        self._links, self._joined = Links(con, rules), Joined(con, rules)
        self._queries = {rule.name: self._query(rule) for rule in rules}

    def completed(self, new: Events, held: Events, recent: Recent) -> list[pa.Table]:
        """The eager alerts that `new` brings. `held` is what came before on its accounts."""
        return [self._completed(rule, new, held, recent) for rule in self._eager if len(new)]

    def due(self, start: int, end: int, recent: Recent) -> list[pa.Table]:
        """The other rules' alerts from `start` to `end`, both included."""
        if not self._waiting or start > end or not len(accounts := recent.accounts(start, end)):
            return []
        wanted = self._links.around(accounts) if any(r.key == "entity" for r in self._waiting) else accounts
        reach = max(microseconds(rule.look_back) for rule in self._waiting)
        held = recent.of(wanted, start - reach, end)
        found = []
        for rule in self._waiting:
            alerts = self._run(rule, held.where(held.times >= start - microseconds(rule.look_back)).table)
            # The earlier events are there as a past, and have none of their own.
            found.append(alerts.filter(alerts["ts"].cast(pa.int64()).to_numpy() >= start))
        return found

    def _completed(self, rule: Rule, new: Events, held: Events, recent: Recent) -> pa.Table:
        reach = microseconds(rule.look_back)
        start, end = int(new.times.min()) - reach, int(new.times.max()) + reach
        if rule.key == "entity":
            # A linked account can get an alert, and whether it had it already depends on its own links.
            held = recent.of(self._links.around(self._links.around(distinct(new.accounts))), start, end)
        old = held.where((held.times >= start) & (held.times <= end))
        returning = new.table.filter(pc.is_in(pa.array(new.accounts), pa.array(old.accounts)))
        events = pa.concat_tables([old.table, new.table])
        return self._run(rule, events, _old=old.table, _new=new.table, _returning=returning)

    def _query(self, rule: Rule) -> str:
        """For an eager rule, the alerts of all events that are not those of the old ones."""
        count, tables = rule.references, self._joined.relation(rule)
        if rule.is_separable and rule.key == "account":
            # Each combination of rows is found once, by the first mention that takes a new one.
            starts = [["_new"], *(["_old"] * first + ["_returning"] for first in range(1, count))]
            parts = (rule.over_each(start + ["_events"] * (count - len(start)), tables) for start in starts)
            return alerts_query(rule, " union all ".join(f"({part})" for part in parts))
        now, before = (alerts_query(rule, rule.over_each([e] * count, tables)) for e in ("_events", "_old"))
        return f"from ({now}) anti join ({before}) using (alert_id)" if rule.is_eager else now

    def _run(self, rule: Rule, events: pa.Table, **parts: pa.Table) -> pa.Table:
        # Not prepared: DuckDB plans a query over Arrow anew each time, and over tables trusts their old statistics.
        with registered(self._con, _events=events, **parts, **self._joined.rows(rule, events)):
            return self._con.execute(self._queries[rule.name]).to_arrow_table()
