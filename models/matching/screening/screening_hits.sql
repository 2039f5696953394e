-- One row per screened record and list entry that resemble each other.
{{ config(materialized='history', unique_key=['record_type', 'record_key', 'list_type', 'list_key']) }}
-- depends_on: {{ ref('screening_runs') }}

select
    pairs.record_key,
    pairs.record_type,
    pairs.list_key,
    pairs.list_type,
    pairs.list,
    lists.category,
    pairs.score,
    if(lists.category <> 'sanctions' and pairs.score >= lists.auto_threshold, 'auto', 'review') as route,
    if(route = 'auto', 'accepted', 'pending') as status,
    pairs.evidence
from screening.pairs as pairs
inner join {{ ref('lists') }} as lists using (list)
