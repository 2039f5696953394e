{# The calling rule's number from rule_settings.csv. #}
{% macro rule_setting(name) %}
    {% do ref('rule_settings') %}
    {% do return(fincrime().rule_setting(model.name, name) if execute else 1) %}
{% endmacro %}


{# By the haversine formula. Rounding can take `h` past 1 at the antipode, where asin() would fail. #}
{% macro distance_km(one, other) -%}
    {%- set h -%}
        pow(sin(radians({{ other }}.lat - {{ one }}.lat) / 2), 2)
        + cos(radians({{ one }}.lat)) * cos(radians({{ other }}.lat))
        * pow(sin(radians({{ other }}.lon - {{ one }}.lon) / 2), 2)
    {%- endset -%}
    (2 * 6371 * asin(sqrt(if({{ h }} > 1, 1, {{ h }}))))
{%- endmacro %}


{# True if any of the channels is one in which the card is not at the place given. No channel is not online. #}
{% macro is_online() -%}
    regexp_matches(
        concat_ws('|', '', {{ varargs | join(', ') }}),
        '(?i)on[ _-]?line|internet|not[ _-]?present|[^a-z](e[ _-]?com|web|cnp)'
    )
{%- endmacro %}
