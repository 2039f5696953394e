-- One row per node but the entities and events. Edges and matching start from these, since entities come out of
-- matching, and alerts' events out of entities.
{{ config(tags=['nodes']) }}
{% for type in graph_types('node', but=['entity', 'event']) %}
{{ 'union all' if not loop.first }}
select node_id, '{{ type }}' as node_type, record_key, label from graph."{{ type }}"
{%- endfor %}
