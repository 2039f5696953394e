-- Hits without their edge, and edges without their hit.
with hits as (
    select
        record_key,
        list_key
    from {{ ref('screening_hits') }}
    where status <> 'rejected'
),

edges as (
    select
        source_key as record_key,
        target_key as list_key
    from {{ ref('screening_hit') }}
)

select
    record_key,
    list_key
from hits
full join edges using (record_key, list_key)
where hits.record_key is null or edges.record_key is null
