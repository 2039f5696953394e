-- One row per id that two nodes or two edges share. It covers every type, analysts' too.
select 'node' as element, node_id as element_id from {{ ref('nodes') }}
group by node_id
having count(*) > 1 or node_id is null
union all
select 'edge' as element, edge_id as element_id from {{ ref('edges') }}
group by edge_id
having count(*) > 1 or edge_id is null
