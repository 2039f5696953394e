-- One row per screened record and list entry that resemble each other, with what reviewers decided.
{{ config(materialized='history', unique_key=['record_type', 'record_key', 'list_type', 'list_key']) }}
-- depends_on: {{ ref('screening_runs') }}, {{ ref('verdicts') }}

with scored as (
    select
        pairs.*,
        lists.category,
        if(lists.category <> 'sanctions' and pairs.score >= lists.auto_threshold, 'auto', 'review') as route
    from screening.pairs as pairs
    inner join {{ ref('lists') }} as lists using (list)
)

{{ with_status('hits', 'scored') }}
