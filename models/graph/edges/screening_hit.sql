-- One edge per hit that has not been rejected.
{{ config(tags=['matching']) }}

select
    record_type as source_type,
    record_key as source_key,
    list_type as target_type,
    list_key as target_key,
    list as edge_key,
    list,
    category,
    score,
    status,
    evidence
from {{ ref('screening_hits') }}
where status <> 'rejected'
