"""The review queue: matches and hits, with the proposals that await a second approver."""

from dataclasses import dataclass
from enum import StrEnum

from fincrime_graph.sql import literal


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


_STATES = {
    State.open: "status = 'pending' or awaiting is not null or reopened_by is not null",
    State.pending: "status = 'pending'",
    State.awaiting: "awaiting is not null",
    State.reopened: "reopened_by is not null",
    State.accepted: "status = 'accepted'",
    State.rejected: "status = 'rejected'",
    State.all: "true",
}
_PAIR = "left_type, left_key, right_type, right_key"
_ITEMS = f"""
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
        select {_PAIR}, decision_id as proposal_id, action as awaiting, decided_by as proposed_by
        from review.decisions
        semi join (select max(decision_id) as decision_id from review.decisions group by {_PAIR}) using (decision_id)
        where is_proposal
    )

    select * replace (coalesce(kind, if(right_type = 'list_entry', 'hit', 'match')) as kind)
    from scored full join proposals using ({_PAIR})"""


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
        """Sanctions hits come first, then the highest scores."""
        filters = [
            (self.state, _STATES[self.state]),
            (self.kind, f"kind = {literal(self.kind)}"),
            (self.ruleset, f"lower(ruleset) = lower({literal(self.ruleset)})"),
            (self.key, f"{literal(self.key)} in (left_key, right_key)"),
            (self.min_score, f"score >= {literal(str(self.min_score))}::double"),
        ]
        order = "is_sanctions desc, score desc, left_key, right_key, kind, ruleset"
        return f"""
            select
                kind, left_key, right_key, one.label as left_label, other.label as right_label, ruleset, score,
                status, decision_id, reopened_by, awaiting, proposal_id, proposed_by
            from (
                from ({_ITEMS})
                where {" and ".join(f"({condition})" for given, condition in filters if given is not None)}
                order by {order} limit {literal(self.limit)}
            )
            left join graph.nodes as one on left_type = one.node_type and left_key = one.record_key
            left join graph.nodes as other on right_type = other.node_type and right_key = other.record_key
            order by {order}"""
