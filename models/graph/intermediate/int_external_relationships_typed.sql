-- One row per relationship of a public data set, with the node type at each end.
{{ config(tags=['edges']) }}

with addresses as (
    select record_key from {{ ref('external_addresses') }}
)

select
    if(starts.record_key is null, 'external_entity', 'external_address') as start_type,
    relationships.start_key,
    if(ends.record_key is null, 'external_entity', 'external_address') as end_type,
    relationships.end_key,
    relationships.relationship_key as edge_key,
    relationships.relationship,
    relationships.link,
    relationships.status,
    relationships.start_date,
    relationships.end_date,
    relationships.leak
from {{ ref('external_relationships') }} as relationships
left join addresses as starts on relationships.start_key = starts.record_key
left join addresses as ends on relationships.end_key = ends.record_key
