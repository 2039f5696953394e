{#
    Scored `matches` or `hits` with the status that review.verdicts gives them, and the decided pairs that no rule
    scores. The SQL is in python/fincrime_graph/review/status.py, since readers apply it to newer decisions too.
#}
{% macro with_status(kind, scored) -%}
    from ({{ fincrime().with_status(kind, scored) if execute }})
{%- endmacro %}
