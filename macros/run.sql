{# The library's side of a run: see python/fincrime_graph/dbt_plugin.py. Use it only under `if execute`. #}
{% macro fincrime() %}
    {% if adapter.fincrime is not defined %}
        {# The plugin loads with the first connection. #}
        {% do run_query('select 1') %}
    {% endif %}
    {% do return(adapter.fincrime) %}
{% endmacro %}


{% macro begin_run() %}
    {% if execute %}
        {% do fincrime().begin(graph, builtins.ref.config) %}
    {% endif %}
{% endmacro %}


{% macro publish_run(results) %}
    {% if execute and fincrime().writes %}
        {% do fincrime().finish(results) %}
    {% endif %}
{% endmacro %}


{# Schemas are named as published, without the target's prefix. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ custom_schema_name or target.schema }}
{%- endmacro %}
