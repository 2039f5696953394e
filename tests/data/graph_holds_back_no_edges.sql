-- One row per type whose edges may outlive a node, such as the events of a customer who has left.
{{ config(severity='warn') }}

select dangling.edge_type, count(*) as edges
from {{ ref('dangling_edges') }} as dangling
inner join {{ ref('graph_types') }} as types on dangling.edge_type = types.name
where types.missing_nodes = 'warn'
group by dangling.edge_type
