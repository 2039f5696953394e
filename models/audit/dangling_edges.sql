-- One row per edge that is held out of the graph because a node of it is missing.
-- depends_on: {{ ref('edges') }}
{% for table in (fincrime().tables('dangling.*') if execute else []) %}
{{ 'union all' if not loop.first }}
select '{{ table | replace("dangling.", "") }}' as edge_type, * from dangling."{{ table | replace('dangling.', '') }}"
{%- endfor %}
