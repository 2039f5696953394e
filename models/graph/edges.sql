-- One row per edge, of every type.
{{ config(materialized='stored_view', tags=['matching']) }}
-- depends_on: {{ ref('entity_members') }}
{% for type in graph_types('edge') %}
{{ 'union all' if not loop.first }}
select edge_id, '{{ type }}' as edge_type, source_node_id, target_node_id from graph."{{ type }}"
{%- endfor %}
