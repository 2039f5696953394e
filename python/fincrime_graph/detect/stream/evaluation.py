"""Runs each rule's SQL on the events that one batch can have given new alerts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.detect.monitoring.bursts import in_bursts
from fincrime_graph.detect.monitoring.rules import ALERTS, Rule, alerts_query
from fincrime_graph.detect.stream.clock import microseconds
from fincrime_graph.detect.stream.culprits import culprits
from fincrime_graph.detect.stream.joined import Joined, Links
from fincrime_graph.detect.stream.recent import Events, Hashes, Recent, distinct
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.sql import registered

# So many pairs of old events are quicker to try again than a query that leaves them out is to plan.
FEW_PAIRS = 15_000

# It is told the rule, for how many accounts that was left out, and the kind of error.
OnFailure = Callable[[Rule, int, str], None]


class RuleFailed(Refusal):
    def __init__(self, rule: Rule, error: duckdb.Error) -> None:
        super().__init__(f"{rule.file} failed, and nothing was written: {describe_failure(error)}")
        self.kind = type(error).__name__


class Evaluator:
    """With `on_failure`, a rule is left out for the accounts on whose rows it fails. Without, it raises RuleFailed."""

    def __init__(
        self, rules: Sequence[Rule], con: duckdb.DuckDBPyConnection, on_failure: OnFailure | None = None
    ) -> None:
        self._con, self._on_failure = con, on_failure
        self._eager = [rule for rule in rules if rule.is_eager]
        self._waiting = [rule for rule in rules if not rule.is_eager]
        self._links, self._joined = Links(con, rules), Joined(con, rules)
        self._whole = {rule.name: self._alerts(rule, "_events") for rule in rules}
        self._differences = {rule.name: self._difference(rule) for rule in self._eager}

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
            is_read = held.times >= start - microseconds(rule.look_back)
            if rule.key == "account" and len(wanted) > len(accounts):
                is_read &= np.isin(held.accounts, accounts)
            alerts = self._sparing(rule, self._all, held.where(is_read))
            # The earlier events are there as a past, and have none of their own.
            found.append(alerts.filter(alerts["ts"].cast(pa.int64()).to_numpy() >= start))
        return found

    def _completed(self, rule: Rule, new: Events, held: Events, recent: Recent) -> pa.Table:
        reach = microseconds(rule.look_back)
        start, end = int(new.times.min()) - reach, int(new.times.max()) + reach
        if rule.key == "entity":
            # A linked account can get an alert, and whether it had it already depends on its own links.
            held = recent.of(self._links.around(self._links.around(distinct(new.accounts))), start, end)
        return self._sparing(rule, self._added, held.where((held.times >= start) & (held.times <= end)), new)

    def _narrowed(self, rule: Rule, parts: Sequence[Events]) -> Sequence[Events]:
        """Without the events that have too few others near them to bear on an alert."""
        if rule.least_transactions < 2:
            return parts
        accounts = np.concatenate([part.accounts for part in parts])
        times = np.concatenate([part.times for part in parts])
        is_kept = in_bursts(rule, accounts, times)
        if rule.key == "entity":
            rows, entities = self._links.entities(accounts)
            is_kept[rows[in_bursts(rule, entities, times[rows])]] = True
            is_kept = np.isin(accounts, self._links.around(distinct(accounts[is_kept])))
        masks = np.split(is_kept, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        return [part.where(mask) for part, mask in zip(parts, masks, strict=True)]

    def _sparing(self, rule: Rule, find: Callable[..., pa.Table], *given: Events) -> pa.Table:
        """Any alert that is wanted rests on an event of the last part."""
        if not len((parts := self._narrowed(rule, given))[-1]):
            return ALERTS.empty_table()
        try:
            return find(rule, *parts)
        except RuleFailed as failure:
            if not self._on_failure:
                raise
            kind = failure.kind

        def among(accounts: Hashes) -> pa.Table | None:
            try:
                return find(rule, *(part.where(np.isin(part.accounts, accounts)) for part in parts))
            except RuleFailed:
                return None

        accounts = distinct(np.concatenate([part.accounts for part in parts]))
        spared = np.setdiff1d(accounts, culprits(accounts, lambda some: among(some) is None))
        if (alerts := among(spared)) is None:
            alerts, spared = ALERTS.empty_table(), spared[:0]
        if rule.key == "entity":
            # An alert of a linked account would rest on a part of its entity's transactions.
            spared = np.setdiff1d(spared, self._links.around(np.setdiff1d(accounts, spared)))
            alerts = alerts.filter(np.isin(Events.of(alerts, self._con).accounts, spared))
        self._on_failure(rule, len(accounts) - len(spared), kind)
        return alerts

    def _all(self, rule: Rule, events: Events) -> pa.Table:
        return self._run(rule, self._whole, events.table)

    def _added(self, rule: Rule, old: Events, new: Events) -> pa.Table:
        events = pa.concat_tables([old.table, new.table])
        if _names_its_rows(rule) and _pairs(old) < FEW_PAIRS + len(new):
            return _not_among(self._run(rule, self._whole, events), old.table, rule.references > 1)
        returning = new.table.filter(pc.is_in(pa.array(new.accounts), pa.array(old.accounts)))
        return self._run(
            rule, self._differences, events, _old=old.table, _new=new.table, _returning=returning
        )

    def _alerts(self, rule: Rule, events: str) -> str:
        return alerts_query(rule, rule.over_each([events] * rule.references, self._joined.relation(rule)))

    def _difference(self, rule: Rule) -> str:
        """The alerts of all events that are not those of the old ones."""
        if not _names_its_rows(rule):
            return f"from ({self._alerts(rule, '_events')}) anti join ({self._alerts(rule, '_old')}) using (alert_id)"
        count, tables = rule.references, self._joined.relation(rule)
        # Each combination of rows is found once, by the first mention that takes a new one.
        starts = [["_new"], *(["_old"] * first + ["_returning"] for first in range(1, count))]
        parts = (rule.over_each(start + ["_events"] * (count - len(start)), tables) for start in starts)
        return alerts_query(rule, " union all ".join(f"({part})" for part in parts))

    def _run(self, rule: Rule, queries: dict[str, str], events: pa.Table, **parts: pa.Table) -> pa.Table:
        # Not prepared: DuckDB plans a query over Arrow anew each time, and over tables trusts their old statistics.
        with blaming(rule), registered(self._con, _events=events, **parts, **self._joined.rows(rule, events)):
            return self._con.execute(queries[rule.name]).to_arrow_table()


@contextmanager
def blaming(rule: Rule) -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.InternalException, duckdb.FatalException):
        raise
    except duckdb.Error as error:
        raise RuleFailed(rule, error) from None


def _names_its_rows(rule: Rule) -> bool:
    """Whether an alert's account and transaction ids say exactly which events it rests on."""
    return rule.is_separable and rule.key == "account"


def _pairs(events: Events) -> int:
    return int(np.square(np.unique(events.accounts, return_counts=True)[1]).sum())


def _not_among(alerts: pa.Table, old: pa.Table, is_pair: bool) -> pa.Table:
    """The alerts that rest on some event that is not old."""
    old = old.select(["account_id", "transaction_id"]).filter(
        pc.is_in(old["account_id"], alerts["account_id"])
    )
    known = set(zip(old["account_id"].to_pylist(), old["transaction_id"].to_pylist(), strict=True))
    names = ["transaction_id", "related_transaction_id"][: 1 + is_pair]
    rows = zip(*(alerts[name].to_pylist() for name in ("account_id", *names)), strict=True)
    return alerts.filter(np.array([any((row[0], id) not in known for id in row[1:]) for row in rows], bool))
