-- One row per node or edge and business date on which it changed.
{{ config(tags=['edges', 'matching']) }}
-- depends_on: {{ ref('nodes') }}, {{ ref('edges') }}
{% for element in ['node', 'edge'] %}
{{ 'union all' if not loop.first }}
{%- for type in graph_types(element) %}
{{ 'union all' if not loop.first }}
select
    _date as business_date,
    '{{ element }}' as element,
    '{{ type }}' as element_type,
    {{ element }}_id as element_id,
    _change as change
from {{ versions('graph.' ~ type) }}
{%- endfor %}
{%- endfor %}
