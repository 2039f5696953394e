-- One row per node but the entities. Edges and matching start from these, since entities come out of matching.
{{ config(tags=['nodes']) }}
{% for type in graph_types('node') if type != 'entity' %}
{{ 'union all' if not loop.first }}
select node_id, '{{ type }}' as node_type, record_key, label from graph."{{ type }}"
{%- endfor %}
