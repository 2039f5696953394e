-- One row per name in a redaction rule that is nothing in the graph, where a later rule may show what was meant.
{{ config(materialized='gate') }}
-- depends_on: {{ ref('nodes') }}, {{ ref('edges') }}

with rules as (
    select
        line,
        sequence,
        element,
        redaction,
        regexp_extract_all(lower(label), '[^|,;\s]+') as labels,
        regexp_extract_all(lower(property), '[^|,;\s]+') as properties
    from {{ ref('redaction_rules') }}
),

types as (
    select
        table_name as label,
        list(lower(column_name)) as properties,
        if(bool_or(column_name = 'edge_id'), 'edge', 'node') as element
    from duckdb_columns()
    where schema_name = 'graph'
    group by table_name
),

withholding as (
    select
        rules.*,
        coalesce(list(types.label), []) || ['*'] as known_labels,
        flatten(list(types.properties)) || ['*'] as known_properties
    from rules
    left join types on rules.element = types.element and list_has_any(rules.labels, ['*', types.label])
    where rules.redaction <> 'show' and rules.element <> 'alert'
    group by all
),

unknown as (
    select line, sequence, element, ['*'] as labels, element || ' type' as kind, name
    from withholding, unnest(labels) as named (name)
    where not list_contains(known_labels, name)
    union all
    select line, sequence, element, labels, 'property' as kind, name
    from withholding, unnest(properties) as named (name)
    where not list_contains(known_properties, name) and list_has_all(known_labels, labels)
)

select
    format('redaction_rules.csv line {}: there is no {} {}, ', unknown.line, unknown.kind, unknown.name)
    || 'so a later rule may show what this one should not. Correct the name, or take it out.' as message
from unknown
semi join rules as later
    on
        later.redaction = 'show'
        and unknown.element = later.element
        and unknown.sequence < later.sequence
        and (list_contains(unknown.labels, '*') or list_has_any(later.labels, unknown.labels || ['*']))
