{# The library's side of a run: see python/fincrime_graph/dbt_plugin.py. Use it only under `if execute`. #}
{% macro fincrime() %}
    {% if adapter.fincrime is not defined %}
        {# The plugin loads with the first connection. #}
        {% do run_query('select 1') %}
    {% endif %}
    {% if adapter.fincrime is not defined %}
        {% do exceptions.raise_compiler_error(
            "The package fincrime_graph needs its library. pip install the same wheel or git URL beside dbt."
        ) %}
    {% endif %}
    {% do return(adapter.fincrime) %}
{% endmacro %}


{% macro begin_run() %}
    {% if execute %}
        {% do fincrime().begin(graph, builtins.ref.config, selected_resources) %}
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


{# With these two, neither a project's own database file nor its naming macros reach the package's tables. #}
{% macro generate_database_name(custom_database_name, node) -%}
    memory
{%- endmacro %}


{% macro generate_alias_name(custom_alias_name, node) -%}
    {{ custom_alias_name or node.name }}
{%- endmacro %}
