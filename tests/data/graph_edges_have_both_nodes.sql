-- One row per published edge with a missing node, and per type whose edges were held back for one.
select edge_type, count(*) as edges
from {{ ref('edges') }}
where
    source_node_id not in (select nodes.node_id from {{ ref('nodes') }} as nodes)
    or target_node_id not in (select nodes.node_id from {{ ref('nodes') }} as nodes)
group by edge_type
union all
select dangling.edge_type, count(*) as edges
from {{ ref('dangling_edges') }} as dangling
left join {{ ref('graph_types') }} as types on dangling.edge_type = types.name
where types.missing_nodes is distinct from 'warn'
group by dangling.edge_type
