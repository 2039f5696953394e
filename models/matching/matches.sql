-- One row per ruleset and pair of nodes, routed by the ruleset's thresholds.
{{ config(materialized='history', unique_key=['ruleset', 'left_key', 'right_key']) }}

with routed as (
    select
        scores.*,
        rulesets.source_type,
        rulesets.target_type,
        if(scores.conclusive_score >= rulesets.auto_threshold, 'auto', 'review') as route
    from {{ ref('int_pairs_scored') }} as scores
    inner join {{ ref('rulesets') }} as rulesets on scores.ruleset = rulesets.ruleset
    where scores.score >= rulesets.review_threshold
)

select
    ruleset,
    source_type as left_type,
    left_key,
    target_type as right_type,
    right_key,
    score::double as score,
    route,
    evidence,
    if(route = 'auto', 'accepted', 'pending') as status
from routed
