-- One row per ruleset and pair of nodes, with its route and what reviewers decided.
{{ config(
    materialized='history', unique_key=['ruleset', 'left_key', 'right_key'], meta={'scope': 'int_matches_touched'}
) }}
-- depends_on: {{ ref('int_records_grouped') }}, {{ ref('verdicts') }}, {{ ref('int_matches_touched') }}

with weighted as (
    -- A match that should have merged two records, and could not, is for a person to look at.
    select
        scores.ruleset,
        scores.left_key,
        scores.right_key,
        scores.score::double as score,
        if(scores.conclusive_score >= rulesets.auto_threshold and held.held_by is null, 'auto', 'review') as route,
        coalesce(scores.evidence[:-2] || ',"held_by":' || held.held_by || '}', scores.evidence) as evidence
    from {{ ref('int_pairs_scored') }} as scores
    inner join {{ ref('rulesets') }} as rulesets on scores.ruleset = rulesets.ruleset
    left join matching.held_pairs as held
        on scores.left_key = held.left_key and scores.right_key = held.right_key and rulesets.merges
    where scores.score >= rulesets.review_threshold
),

routed as (
    select * from weighted
    union all by name
    select * from matching.learned_pairs
),

scored as (
    select
        routed.*,
        rulesets.source_type as left_type,
        rulesets.target_type as right_type
    from routed
    inner join {{ ref('rulesets') }} as rulesets on routed.ruleset = rulesets.ruleset
    {%- if follows_on() %}
    semi join {{ ref('int_matches_touched') }} as touched on routed.left_key = touched.left_key
    {%- endif %}
)

{{ with_status('matches', 'scored') }}
