"""Finds the accounts and times whose alerts a date may have changed."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from fincrime_graph.detect.monitoring.bursts import entity_links
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.rules import Route, Rule
from fincrime_graph.ingest.landing.views import signed_inputs
from fincrime_graph.run.scope import touched_of
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier
from fincrime_graph.storage.warehouse.touched import may_differ

_EVER = "timestamp '0001-01-01' as since, timestamp '9999-01-01' as until"


class Spans:
    """Its queries give `account_id`, `since` and `until`. Another source's account with the same id does no harm."""

    def __init__(self, run: Run, relations: Mapping[str, str]) -> None:
        self._run, self._relations = run, relations
        self._touched: dict[str, str | None] = {}

    def can_narrow(self, rule: Rule) -> bool:
        """Whether every change in what the rule reads can be followed to transactions."""
        return self._run.follows_on and all(
            route and all(self._changes(step) for step, _, _ in route[:-1] if self._differs(step))
            for table, route in rule.all_routes
            if self._differs(table)
        )

    def changed(self, routes: Iterable[Route]) -> str:
        """The transactions that changed, as they were and as they are, and those whose joined rows did."""
        return _by_account(" union all ".join([f"from {self._sent}", *map(self._reached, routes)]))

    def changed_routes(self, rule: Rule) -> list[Route]:
        return sorted({route for table, route in rule.all_routes if self._differs(table)})

    def with_entities(self, spans: str) -> str:
        """The spans of a table, given also to the accounts that share an entity with theirs, or did yesterday."""
        entities = f"""
            select entity, min(since) as since, max(until) as until
            from {self.links} inner join {spans} using (account_id) group by entity"""
        kin = f"select account_id, since, until from {self.links} inner join ({entities}) using (entity)"
        return _by_account(f"from {spans} union all {kin}")

    @cached_property
    def links(self) -> str:
        """A table of each `account_id` and the hash of each `entity` that holds it, or did yesterday."""
        links = entity_links(self._ever("account_holders"), self._ever("entity_members"))
        self._run.draft.con.execute(f"create temporary table ever_linked as {links}")
        return "ever_linked"

    @cached_property
    def _sent(self) -> str:
        signed = signed_inputs(self._run.draft, self._run.sources, TRANSACTIONS)
        spans = f"select account_id, ts as since, ts as until from ({signed})"
        self._run.draft.con.execute(f"create temporary table sent as {spans}")
        return "sent"

    def _reached(self, route: Route) -> str:
        values = f"select {identifier(route[0][2])} from {self._changes(route[0][0])}"
        for table, entered_by, left_by in route[1:-1]:
            reached = f"{self._ever(table)} where {identifier(entered_by)} in ({values})"
            values = f"select {identifier(left_by)} from {reached}"
        if (column := route[-1][1]) in ("account_id", "account_key"):
            account = "value" if column == "account_id" else "regexp_replace(value, '^[^:]*:', '')"
            return f"select {account}, {_EVER} from ({values}) as reached (value)"
        transactions = self._relations[TRANSACTIONS]
        return f"select account_id, ts, ts from {transactions} where {identifier(column)} in ({values})"

    def _differs(self, table: str) -> bool:
        return may_differ(self._run.draft, f"from {self._relations[table]}")

    def _changes(self, table: str) -> str | None:
        """A table of the rows that this date changed, as they were and as they are, if that can be known."""
        if table not in self._touched:
            rows, name = touched_of(self._run, self._relations[table]), identifier(f"touched {table}")
            self._touched[table] = rows and name
            if rows:
                self._run.draft.con.execute(f"create temporary table {name} as {rows}")
        return self._touched[table]

    def _ever(self, table: str) -> str:
        """The table's rows today and yesterday."""
        changes = self._changes(table) if self._run.follows_on and self._differs(table) else None
        return (
            f"(from {self._relations[table]} union all by name from {changes})"
            if changes
            else self._relations[table]
        )


def _by_account(spans: str) -> str:
    return f"select account_id, min(since) as since, max(until) as until from ({spans}) group by account_id"
