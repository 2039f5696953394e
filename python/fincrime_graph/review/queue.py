"""The review queue: matches and hits, with the proposals that await a second approver."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from fincrime_graph.sql import literal, literals


class Kind(StrEnum):
    match = "match"
    hit = "hit"


class State(StrEnum):
    open = "open"
    pending = "pending"
    awaiting = "awaiting"
    reopened = "reopened"
    accepted = "accepted"
    rejected = "rejected"
    all = "all"


STATES = {
    State.open: "status = 'pending' or awaiting is not null or reopened_by is not null",
    State.pending: "status = 'pending'",
    State.awaiting: "awaiting is not null",
    State.reopened: "reopened_by is not null",
    State.accepted: "status = 'accepted'",
    State.rejected: "status = 'rejected'",
    State.all: "true",
}
_PAIR = "left_type, left_key, right_type, right_key"
ORDER = "is_sanctions desc, score desc, left_key, right_key"
HANDLED = "assigned_to, if(escalation_id > coalesce(decision_id, 0), escalated_by, null) as escalated_by"


def items(left_keys: Collection[str] = ()) -> str:
    """A query for every match, hit and open proposal, or for those of some records."""
    wanted = f"left_key in ({literals(left_keys)})" if left_keys else "true"
    return f"""
        with scored as (
            select 'match' as kind, {_PAIR}, ruleset, score, status, decision_id, reopened_by, false as is_sanctions
            from matching.matches
            union all
            select
                'hit', record_type, record_key, list_type, list_key, list, score, status, decision_id, reopened_by,
                category = 'sanctions'
            from matching.screening_hits
        ),

        proposals as (
            select
                {_PAIR}, max(decision_id) as proposal_id, arg_max(action, decision_id) as awaiting,
                arg_max(decided_by, decision_id) as proposed_by
            from review.decisions where {wanted} group by all having arg_max(is_proposal, decision_id)
        )

        select * replace (coalesce(kind, if(right_type = 'list_entry', 'hit', 'match')) as kind)
        from (from scored where {wanted}) full join proposals using ({_PAIR})"""


@dataclass(frozen=True)
class Queue:
    state: State = State.open
    kind: Kind | None = None
    # A ruleset or a list.
    ruleset: str | None = None
    key: str | None = None
    min_score: float | None = None
    limit: int | None = None

    @property
    def query(self) -> str:
        return self.select()

    def select(self, handling: str = "") -> str:
        """Sanctions hits come first, then the highest scores. `handling` is a table from `show_handling`."""
        filters = [
            (self.state, STATES[self.state]),
            (self.kind, f"kind = {literal(self.kind)}"),
            (self.ruleset, f"lower(ruleset) = lower({literal(self.ruleset)})"),
            (self.key, f"{literal(self.key)} in (left_key, right_key)"),
            (self.min_score, f"score >= {literal(str(self.min_score))}::double"),
        ]
        order = f"{ORDER}, kind, ruleset"
        return f"""
            with page as materialized (
                from ({items()})
                where {" and ".join(f"({condition})" for given, condition in filters if given is not None)}
                order by {order} limit {literal(self.limit)}
            ),

            labels as materialized (
                from graph.nodes where record_key in (select unnest([left_key, right_key]) from page)
            )

            select
                kind, left_key, right_key, one.label as left_label, other.label as right_label, ruleset, score,
                status, decision_id, reopened_by, awaiting, proposal_id, proposed_by{handling and f", {HANDLED}"}
            from page
            {handling and f"left join {handling} using ({_PAIR})"}
            left join labels as one on left_type = one.node_type and left_key = one.record_key
            left join labels as other on right_type = other.node_type and right_key = other.record_key
            order by {order}"""
