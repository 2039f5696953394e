"""The status of matches and hits, given the verdicts. Runs and readers both apply these queries."""

from fincrime_graph.review.evidence import LIST_TYPES
from fincrime_graph.review.tables import PAIR
from fincrime_graph.sql import literals

# The ruleset of a decided pair that no rule had scored.
MANUAL = "manual"

_SWAPPED = "right_type as left_type, right_key as left_key, left_type as right_type, left_key as right_key"
_BY_ROUTE = "if(route = 'auto', 'accepted', 'pending')"


def _with_parties(pairs: str, groups: str) -> str:
    """A party is a group of customer records, or any other node on its own."""
    return f"""
        select
            pairs.*,
            coalesce('group ' || one.group_key, left_type || ' ' || left_key) as left_party,
            coalesce('group ' || other.group_key, right_type || ' ' || right_key) as right_party
        from {pairs} as pairs
        left join ({groups}) as one on if(left_type = 'customer', left_key, null) = one.record_key
        left join ({groups}) as other on if(right_type = 'customer', right_key, null) = other.record_key"""


def matches(
    scored: str, verdicts: str = "from review.verdicts", groups: str = "from resolution.groups"
) -> str:
    """A pair's own verdict comes first, then a rejection between its two parties, then its route."""
    return f"""
        with decided as (from ({verdicts}) where right_type <> 'list_entry'),

        either_way as (from decided union all select * replace ({_SWAPPED}) from decided),

        parted as (
            select left_party, right_party, max(decision_id) as decision_id
            from ({_with_parties("either_way", groups)})
            where not is_match and left_party <> right_party
            group by all
        ),

        scores as (select ruleset, {PAIR}, score, route, evidence from ({scored})),

        unscored as (
            select coalesce(shown.ruleset, '{MANUAL}'), {PAIR}, shown.score, 'review', coalesce(shown.evidence, '{{}}')
            from decided
            anti join scores using ({PAIR})
            anti join (select {_SWAPPED} from scores) using ({PAIR})
            -- A cleared hit is no match unless it was one.
            where is_present and (is_match or shown is not null or right_type not in ({literals(LIST_TYPES)}))
        )

        select
            ruleset, {PAIR}, score, route, evidence,
            case
                when own.is_match then 'accepted'
                when coalesce(own.decision_id, parted.decision_id) is not null then 'rejected'
                else {_BY_ROUTE}
            end as status,
            coalesce(own.decision_id, parted.decision_id) as decision_id,
            case
                when own.new_evidence is not null then own.new_evidence
                when not own.is_match and route = 'auto' and own.shown.route = 'review' then 'a higher score'
            end as reopened_by
        from ({_with_parties("(from scores union all from unscored)", groups)})
        left join either_way as own using ({PAIR})
        left join parted using (left_party, right_party)"""


def hits(scored: str, verdicts: str = "from review.verdicts") -> str:
    """A clearance covers one record and one entry as they were, and no other record of the entity."""
    key = "record_key, record_type, list_key, list_type"
    return f"""
        with decided as (
            select * rename (
                left_type as record_type, left_key as record_key, right_type as list_type, right_key as list_key
            )
            from ({verdicts}) where right_type in ({literals(LIST_TYPES)})
        ),

        scores as (select {key}, list, category, score, route, evidence from ({scored})),

        unscored as (
            select {key}, list, category, null, 'review', '{{}}'
            from decided
            inner join config.lists on list = split_part(list_key, ':', 1)
            anti join scores using ({key})
            where is_match and is_present and list_type = 'list_entry' and enabled
        )

        select
            {key}, list, category, score, route,
            case when is_match then 'accepted' when not is_changed then 'rejected' else {_BY_ROUTE} end as status,
            evidence,
            decision_id,
            if(is_changed, 'the record or the list entry has changed', null) as reopened_by
        from (from scores union all from unscored)
        left join decided using ({key})"""
