{#
    The names of all node or edge types. While dbt parses, this makes the caller depend on every file in
    models/graph/nodes/ or edges/, so that adding a file is all that an analyst does.
    A retired type has lost its file and its rows, but not its history.
#}
{% macro graph_types(element, retired=true) %}
    {% if execute %}
        {% do return(fincrime().graph_types(element, retired)) %}
    {% endif %}
    {% set manifest = builtins.ref.manifest %}
    {% for file in manifest.files.values() if file.parse_file_type == 'model' %}
        {% if file.path.relative_path.startswith('graph/' ~ element ~ 's/') %}
            {% do ref(file.project_name, file.path.relative_path.split('/')[-1].rsplit('.', 1)[0]) %}
        {% endif %}
    {% endfor %}
    {# An environment variable that seems to change each time keeps dbt's parse cache from missing a new file. #}
    {% do env_var('FCG_REPARSE', '') %}
    {% do manifest.env_vars.update({'FCG_REPARSE': invocation_id}) %}
    {% do return([]) %}
{% endmacro %}


{# The stored tables whose names match a pattern such as received.* #}
{% macro stored_tables(pattern) %}
    {% do return(fincrime().tables(pattern) if execute else []) %}
{% endmacro %}


{# Every version of a history table's rows, with _date, _change and _supersedes. #}
{% macro versions(table) -%}
    history.{{ (table if table is string else table.schema ~ '.' ~ table.identifier) | replace('.', '__') }}
{%- endmacro %}


{# The first date in a windowed type's window. #}
{% macro window_start(type) -%}
    {{ fincrime().window_start(type) if execute }}
{%- endmacro %}


{# True when the date before was built with this configuration, so that rebuilding what changed is enough. #}
{% macro follows_on() %}
    {% do return(execute and fincrime().follows_on()) %}
{% endmacro %}


{# The most days between two legs of a transfer that share an id. #}
{% macro days_between_legs() %}7{% endmacro %}
