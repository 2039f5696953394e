-- One row per node type, and per edge type between two node types, that seed rows declare.
{{ config(alias='providers', tags=['nodes']) }}
-- depends_on: {{ ref('int_nodes_loaded') }}

with node_types as (
    select unnest({{ graph_types('node', retired=false, but=['event']) + ['entity', 'event'] }}) as node_type
),

declared as (
    select * from {{ ref('providers') }}
)

select
    if(
        '*' in (declared.source_type, declared.target_type),
        concat_ws('_', sources.node_type, declared.name, targets.node_type),
        declared.name
    ) as provider,
    declared.element,
    sources.node_type as source_type,
    targets.node_type as target_type,
    declared.properties,
    'graph.' || declared.name as table_name
from declared
left join node_types as sources on declared.source_type = '*' or declared.source_type = sources.node_type
left join node_types as targets on declared.target_type = '*' or declared.target_type = targets.node_type
