-- Ends of matches that are no node of the graph.
with ends as (
    select
        left_type as node_type,
        left_key as record_key
    from {{ ref('matches') }}
    union
    select
        right_type as node_type,
        right_key as record_key
    from {{ ref('matches') }}
)

select ends.*
from ends
anti join {{ ref('nodes') }} as nodes on ends.node_type = nodes.node_type and ends.record_key = nodes.record_key
