-- One row per id that the feed begins or ends twice, or whose last change belies whether it is an entity's.
with told as (
    select
        entity_id,
        count(*) filter (change in ('new', 'split')) as beginnings,
        count(*) filter (change in ('merged', 'deleted')) as endings
    from {{ source('entities', 'entity_changes') }}
    group by entity_id
),

existing as (
    select distinct entity_id from {{ ref('entity_members') }}
)

select told.entity_id
from told
left join existing on told.entity_id = existing.entity_id
where told.beginnings > 1 or told.endings <> (existing.entity_id is null)::integer
