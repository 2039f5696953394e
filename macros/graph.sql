{#
    The names of all node or edge types. While dbt parses, this makes the caller depend on every file in
    models/graph/nodes/ or edges/, so that adding a file is all that an analyst does.
    A retired type has lost its file and its rows, but not its history.
#}
{% macro graph_types(element, retired=true, but=[]) %}
    {% do depend_on_files('graph/' ~ element ~ 's/', but) %}
    {% do return(fincrime().graph_types(element, retired) | reject('in', but) | list if execute else []) %}
{% endmacro %}


{# Makes the caller depend on every model in a folder under models/. #}
{% macro depend_on_files(folder, but=[]) %}
    {% if not execute %}
        {% set manifest = builtins.ref.manifest %}
        {% for file in manifest.files.values() if file.parse_file_type == 'model' and file.project_name == 'fincrime_graph' %}
            {% set name = file.path.relative_path.split('/')[-1].rsplit('.', 1)[0] %}
            {% if file.path.relative_path.startswith(folder) and name not in but + var('fcg_switched_off', []) %}
                {% do ref(file.project_name, name) %}
            {% endif %}
        {% endfor %}
    {% endif %}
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


{# The same on the date that this one follows on from. Rows between the two have just left the window. #}
{% macro last_window_start(type) -%}
    ({{ window_start(type) }} - {{ fincrime().days_since_last_date() if follows_on() else 0 }})
{%- endmacro %}


{# True when the date before was built with this configuration, so that rebuilding what changed is enough. #}
{% macro follows_on() %}
    {% do return(execute and fincrime().follows_on()) %}
{% endmacro %}


{#
    The rows that this date added to an input table, with a `sign` of 1, and those that it ended, with -1.
    A correction is one of each. Use it only under `if follows_on()`.
#}
{% macro signed_changes(input_table) -%}
    {{ fincrime().signed_changes(input_table.identifier) }}
{%- endmacro %}
