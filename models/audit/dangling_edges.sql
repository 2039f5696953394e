-- One row per edge that is held out of the graph because a node of it is missing.
-- depends_on: {{ ref('edges') }}
{% for table in stored_tables('dangling.*') %}
{%- set type = table.split('.')[1] %}
{{ 'union all' if not loop.first }}
select '{{ type }}' as edge_type, * exclude (edge_id) from dangling."{{ type }}"
{%- endfor %}
