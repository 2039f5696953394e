-- One row per entity whose golden record, node or edges are missing, repeated or not those of its members.
with counts as (
    select entity_id, 'members' as counted_in, count(*) as records from {{ ref('entity_members') }}
    group by entity_id
    union all
    select entity_id, 'entities' as counted_in, record_count as records from {{ source('entities', 'entities') }}
    union all
    select entity_id, 'nodes' as counted_in, record_count as records from {{ source('entity_graph', 'entity') }}
    union all
    select members.entity_id, 'edges' as counted_in, count(*) as records
    from {{ source('entity_graph', 'has_record') }} as edges
    left join {{ ref('entity_members') }} as members
        on edges.target_key = members.record_key and edges.source_key = 'entity:' || members.entity_id
    group by members.entity_id
)

select entity_id, list(counted_in) as counted_in, list(records) as records
from counts
group by entity_id
having count(*) <> 4 or count(distinct counts.counted_in) <> 4 or count(distinct counts.records) <> 1
