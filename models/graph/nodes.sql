-- One row per node, of every type.
{{ config(materialized='stored_view', tags=['matching']) }}
-- depends_on: {{ ref('entity_members') }}
{% for type in graph_types('node') %}
{{ 'union all' if not loop.first }}
select node_id, '{{ type }}' as node_type, record_key, label from graph."{{ type }}"
{%- endfor %}
