-- One row per relationship that a public data set states, such as officer_of. address_of has the rest.
select
    start_type as source_type,
    start_key as source_key,
    end_type as target_type,
    end_key as target_key,
    * exclude (start_type, start_key, end_type, end_key)
from {{ ref('int_external_relationships_typed') }}
where start_type = end_type
