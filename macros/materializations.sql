{# Every model is kept in the warehouse. python/fincrime_graph/run/models.py has what each kind does. #}

{% macro build_model() %}
    {% set summary = fincrime().build(model.unique_id, compiled_code) %}
    {% do store_raw_result('main', message=summary, code=none, rows_affected=none) %}
    {% do return({'relations': [this.incorporate(type='view')]}) %}
{% endmacro %}


{% materialization stored_view, default %}{% do return(build_model()) %}{% endmaterialization %}

{% materialization node, default %}{% do return(build_model()) %}{% endmaterialization %}

{% materialization edge, default %}{% do return(build_model()) %}{% endmaterialization %}

{% materialization alerts, default %}{% do return(build_model()) %}{% endmaterialization %}

{% materialization stored, default, supported_languages=['sql', 'python'] %}
    {% do return(build_model()) %}
{% endmaterialization %}

{% materialization history, default, supported_languages=['sql', 'python'] %}
    {% do return(build_model()) %}
{% endmaterialization %}

{% materialization log, default, supported_languages=['sql', 'python'] %}
    {% do return(build_model()) %}
{% endmaterialization %}

{% materialization self_written, default, supported_languages=['python'] %}
    {% do return(build_model()) %}
{% endmaterialization %}

{% materialization gate, default, supported_languages=['sql', 'python'] %}
    {% do return(build_model()) %}
{% endmaterialization %}


{# project/dbt_loading.py sends the package's views, tables and seeds to the kinds in this file. #}
{% materialization stored_seed, default %}
    {% do store_result('agate_table', response='OK', agate_table=none) %}
    {% do store_raw_result('main', message='loaded by every dbt run', code=none, rows_affected=none) %}
    {% do return({'relations': []}) %}
{% endmaterialization %}
