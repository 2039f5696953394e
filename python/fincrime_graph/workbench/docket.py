"""A viewpoint's review queue in memory, one row for each pair. It follows the ledger at the cost of what is new."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Any, Literal

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.investigate.directory import CUSTOMER
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.access.decisions import decided_keys
from fincrime_graph.review import overlay, queue
from fincrime_graph.review.desk import Desk, position
from fincrime_graph.review.handling import show_handling
from fincrime_graph.review.queue import HANDLED, ORDER, STATES, Kind, State
from fincrime_graph.review.tables import PAIR
from fincrime_graph.sql import identifier, is_among, literal, literals, registered
from fincrime_graph.workbench.indexes import directory
from fincrime_graph.workbench.viewpoints import Viewpoint

Row = dict[str, Any]
Order = Literal["priority", "oldest", "newest", "lowest"]

_KEYS = pa.schema({"record_key": pa.string(), "stored_key": pa.string()})
_OPEN = f"coalesce({STATES[State.open]}, false)"
# The queue's own order. As the rows are stored by one number, a page passes over most of them unread.
_PRIORITY = "coalesce(is_sanctions::integer, -1) * 4 + coalesce(score, -1)"
_FIRST = f"priority desc, {ORDER}"
_STATES = STATES | {State.open: "is_open"}
_ORDERS = {
    "priority": _FIRST,
    "oldest": f"waiting_since, {_FIRST}",
    "newest": f"waiting_since desc, {_FIRST}",
    "lowest": "score, left_key, right_key",
}
_OF_ITEM = "kind, score, status, decision_id, reopened_by, is_sanctions, proposal_id, awaiting, proposed_by"
# A pair that is reopened waits anew, and one whose decision is undone waits as long as it did.
_WAITING = """
    select left_key, right_key, decision_id, min(_date) as waiting_since
    from (
        select left_key, right_key, decision_id, status, reopened_by, _date from history.matching__matches
        union all
        select record_key, list_key, decision_id, status, reopened_by, _date from history.matching__screening_hits
    )
    where status = 'pending' or reopened_by is not null group by all"""


@dataclass(frozen=True)
class Filter:
    state: State = State.open
    kind: Kind | None = None
    ruleset: str | None = None
    # Part of a label or a key.
    text: str | None = None
    min_score: float | None = None
    min_age: int | None = None
    assigned_to: str | None = None
    unassigned: bool = False
    escalated: bool = False

    @property
    def condition(self) -> str:
        texts = "concat_ws(chr(31), left_label, right_label, left_key, right_key)"
        conditions = [
            (True, _STATES[self.state]),
            (self.kind, f"list_contains(kinds, {literal(self.kind)})"),
            (self.ruleset, f"list_contains(rulesets, {literal(self.ruleset)})"),
            (self.text, f"contains(lower({texts}), lower({literal(self.text)}))"),
            (self.min_score, f"score >= {literal(str(self.min_score))}::double"),
            (self.min_age, f"age_days >= {self.min_age}"),
            (self.assigned_to, f"lower(assigned_to) = lower({literal(self.assigned_to)})"),
            (self.unassigned, "assigned_to is null"),
            (self.escalated, "escalated_by is not null"),
        ]
        return " and ".join(f"({condition})" for given, condition in conditions if given)


def open_desk(owner: Viewpoint) -> Desk:
    """For `kept`, on the owner's viewpoint."""
    _refuse_without_queue(owner)
    return Desk(owner.closing().enter_context(owner.cursor()), owner.root, owner.manifest)


def prepare_desk(owner: Viewpoint) -> None:
    """For `kept`. The desk takes decisions meanwhile, more slowly."""
    owner.kept(open_desk).prepare(owner.kept(directory).table)


class Docket:
    """For `kept`. It also answers for the viewpoint's session about the records in its pairs, and sooner."""

    def __init__(self, viewpoint: Viewpoint) -> None:
        _refuse_without_queue(viewpoint)
        self._viewpoint, self._today = viewpoint, date.fromisoformat(viewpoint.manifest.business_date)
        self._position = position(viewpoint.root)
        with viewpoint.session(decisions=True) as session:
            session.con.execute(f"""
                drop schema if exists docket cascade;
                create schema docket;
                create table docket.waiting as {_WAITING};
                create table docket.nodes (node_type varchar, record_key varchar, label varchar, stored_key varchar);
                create or replace temporary table new_items as {queue.items()}""")
            self._add_nodes(session)
            show_handling(session, "docket.handling")
            session.con.execute(f"""
                create table docket.items as {self._pairs()} order by is_open desc, priority desc;
                create index nodes_by_key on docket.nodes (record_key);
                drop table new_items; drop table new_nodes; drop table new_labels""")
            self._held = self._hold_records(session)
        self.rulesets = sorted(
            {name for (name,) in self._tuples("select distinct unnest(rulesets) from docket.items")}
        )

    def catch_up(self) -> int:
        """Returns a ledger position up to which everything is shown."""
        now = position(self._viewpoint.root)
        with self._viewpoint.session(decisions=True) as session:
            if now > self._position:
                show_handling(session, "docket.handling", self._position)
                handled = self._tuples(
                    f"select left_key, right_key from docket.handling_steps where sequence > {self._position}"
                )
                if keys := {*decided_keys(session, self._position), *chain(*handled)}:
                    self._renew(session, keys)
                self._position = now
        return now

    def page(self, wanted: Filter, order: Order, offset: int, limit: int) -> list[Row]:
        rows = f"from docket.items where {wanted.condition}"
        # Ties are settled only among the rows that can be on the page. A text is too dear to seek twice.
        if order == "priority" and not wanted.text:
            first = f"select priority {rows} order by priority desc limit {offset + limit}"
            rows += f" and priority >= (select min(priority) from ({first}))"
        # Sorting whole rows takes several times as long.
        return self.rows(f"""
            from docket.items
            where rowid in (select rowid {rows} order by {_ORDERS[order]} limit {limit} offset {offset})
            order by {_ORDERS[order]}""")

    def counts(self, **filters: Filter) -> Row:
        # Each on its own skips the parts of the table that have no such row.
        each = (
            f"(select count(*) from docket.items where {one.condition}) as {name}"
            for name, one in filters.items()
        )
        return self.rows(f"select {', '.join(each)}")[0]

    def item(self, one: str, other: str) -> Row | None:
        found = self.rows(
            f"from docket.items where {is_among('left_key', [one, other])} "
            f"and right_key in ({literals([one, other])}) order by {ORDER}"
        )
        return next((row for row in found if {row["left_key"], row["right_key"]} == {one, other}), None)

    def record(self, node_type: str, key: str) -> Row | None:
        table = identifier(node_type)
        for schema in ["queued"] * (node_type in self._held) + ["graph"]:
            if found := self.rows(f"from {schema}.{table} where record_key = {literal(key)}"):
                return found[0]
        return None

    def stored_key(self, shown: str) -> str:
        if not self._viewpoint.is_restricted:
            return shown
        if found := self._tuples(f"select stored_key from docket.nodes where record_key = {literal(shown)}"):
            return str(found[0][0])
        if self._is_customer(shown):
            return shown
        with self._viewpoint.session() as session:
            return session.stored_key(shown)

    def sees(self, nodes: Collection[tuple[str, str]]) -> bool:
        if not self._viewpoint.is_restricted:
            return True
        keys = literals({key for _, key in nodes})
        known = self._tuples(f"select node_type, stored_key from docket.nodes where stored_key in ({keys})")
        rest = {*nodes} - {*known}
        if not (
            unknown := {node for node in rest if not (node[0] == CUSTOMER and self._is_customer(node[1]))}
        ):
            return True
        with self._viewpoint.session() as session:
            return session.sees(unknown)

    def rows(self, query: str) -> list[Row]:
        with self._viewpoint.cursor() as cursor:
            found = cursor.execute(query).fetchall()
            return [dict(zip((each[0] for each in cursor.description), row, strict=True)) for row in found]

    def _is_customer(self, stored_key: str) -> bool:
        """One that is visible, by that very key. The session would take a pass over the files to say so."""
        with self._viewpoint.session() as session:
            if session.redaction(CUSTOMER, "record_key") != "show":
                return False
        return bool(self._viewpoint.kept(directory).rows(CUSTOMER, [stored_key]))

    def _tuples(self, query: str) -> list[Any]:
        return [tuple(row.values()) for row in self.rows(query)]

    def _renew(self, session: Session, keys: Collection[str]) -> None:
        session.con.execute(f"create or replace temporary table new_items as {queue.items(keys)}")
        self._add_nodes(session)
        session.con.execute(f"""
            create or replace temporary table renewed as {self._pairs()};
            begin;
            delete from docket.items where left_key in ({literals(keys)});
            insert into docket.items from renewed;
            commit""")

    def _add_nodes(self, session: Session) -> None:
        con = session.con
        con.execute("""
            create or replace temporary table new_nodes as
            select distinct unnest([left_type, right_type]) as node_type, unnest([left_key, right_key]) as record_key
            from new_items;
            create or replace temporary table new_labels as
            from docket.nodes semi join new_nodes using (record_key);
            delete from new_nodes using new_labels as known
            where new_nodes.node_type = known.node_type and new_nodes.record_key = known.record_key""")
        for (node_type,) in con.execute("select distinct node_type from new_nodes").fetchall():
            if f"graph.{node_type}" not in session.manifest.tables:
                continue
            keys = f"select record_key from new_nodes where node_type = {literal(node_type)}"
            nodes = (
                f"select record_key, label from graph.{identifier(node_type)} where record_key in ({keys})"
            )
            stored: dict[str, str] = {}
            if session.redaction(node_type, "record_key") != "show":
                stored = session.stored_keys(node_type, [key for (key,) in con.execute(keys).fetchall()])
            with registered(con, known=pa.table([[*stored], [*stored.values()]], schema=_KEYS)):
                con.execute(f"""
                    insert into new_labels
                    select {literal(node_type)}, record_key, label, coalesce(stored_key, record_key)
                    from ({nodes}) left join known using (record_key)""")
        con.execute(
            "insert into docket.nodes from new_labels semi join new_nodes using (node_type, record_key)"
        )

    def _pairs(self) -> str:
        """A pair that several rulesets or lists found is listed once, as the most pressing of them."""
        since = f"if({_OPEN}, coalesce(waiting.waiting_since, {literal(self._today)}), null)"
        return f"""
            with pairs as (
                select
                    {PAIR},
                    list(distinct kind) as kinds,
                    coalesce(list(ruleset order by ruleset) filter (ruleset is not null), []) as rulesets,
                    unnest(arg_max(
                        struct_pack({_OF_ITEM}),
                        ({_OPEN}, coalesce(is_sanctions, false), coalesce(score, 0), ruleset)
                    ))
                from new_items group by {PAIR}
            ),
            handled as (select pairs.*, {HANDLED} from pairs left join docket.handling using ({PAIR}))
            select
                pairs.*, {_OPEN} as is_open, {_PRIORITY} as priority,
                one.label as left_label, other.label as right_label,
                {since} as waiting_since, {literal(self._today)} - {since} as age_days
            from handled as pairs
            left join new_labels as one on left_type = one.node_type and pairs.left_key = one.record_key
            left join new_labels as other on right_type = other.node_type and pairs.right_key = other.record_key
            left join docket.waiting on pairs.left_key = waiting.left_key and pairs.right_key = waiting.right_key
                and pairs.decision_id is not distinct from waiting.decision_id"""

    def _hold_records(self, session: Session) -> set[str]:
        """Reading one record from its files takes as long as reading all of those that will be opened."""
        ends = """
            select distinct unnest([left_type, right_type]) as node_type, unnest([left_key, right_key]) as record_key
            from docket.items where is_open or decision_id is not null"""
        types = {
            name for (name,) in session.con.execute(f"select distinct node_type from ({ends})").fetchall()
        }
        held = {name for name in types if f"graph.{name}" in session.manifest.tables}
        session.con.execute("create schema if not exists queued")
        for name in held:
            session.con.execute(f"""
                create or replace table queued.{identifier(name)} as from graph.{identifier(name)}
                semi join (from ({ends}) where node_type = {literal(name)}) using (record_key)""")
        return held


def _refuse_without_queue(viewpoint: Viewpoint) -> None:
    if not viewpoint.manifest.tables.keys() >= {*overlay.NEEDED, "review.decisions"}:
        raise Refusal("No review queue is published yet. Run a business date first.")
