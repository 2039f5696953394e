-- One edge per accepted match.
{{ config(tags=['matching'], meta={'scope': {'source_key': ['matches.left_key']}}) }}

select
    left_type as source_type,
    left_key as source_key,
    right_type as target_type,
    right_key as target_key,
    ruleset as edge_key,
    ruleset,
    score,
    evidence
from {{ ref('matches') }}
where status = 'accepted'
