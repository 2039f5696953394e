{# The current rows of one input table from every source: a view that the model `landed` keeps. #}
{% macro received(input_table) -%}
    {%- do ref('landed') -%}
    staging.{{ input_table }}
{%- endmacro %}
