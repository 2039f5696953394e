-- One row per relationship between a public record and its address, from the address.
select
    'external_address' as source_type,
    if(start_type = 'external_address', start_key, end_key) as source_key,
    'external_entity' as target_type,
    if(start_type = 'external_address', end_key, start_key) as target_key,
    * exclude (start_type, start_key, end_type, end_key)
from {{ ref('int_external_relationships_typed') }}
where start_type <> end_type
