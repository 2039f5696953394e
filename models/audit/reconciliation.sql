-- One row per business date, input table and currency: what the inputs hold against what the graph does.
{{ config(materialized='log') }}
{%- set counted = {
    'customers': ['customer'], 'institutions': ['institution'], 'events': ['event'], 'cases': ['case'],
    'external_entities': ['external_entity'], 'external_addresses': ['external_address'],
    'account_holders': ['has_account'], 'relationships': ['related_to'],
    'external_relationships': ['address_of', 'external_relationship'],
} %}

with in_inputs as (
    select 'transactions' as input_table, currency, count(*) as row_count, sum(abs(amount)) as amount
    from {{ ref('transactions') }}
    where ts >= {{ window_start('transaction') }}
    group by currency
    {%- for table in ['accounts'] + counted | list %}
    union all by name
    select '{{ table }}' as input_table, count(*) as row_count from {{ ref(table) }}
    {%- endfor %}
),

edges as (
    select
        currency,
        paired_currency,
        count(*) as row_count,
        sum(amount) as amount,
        count(paired_record_key) as paired_count,
        sum(paired_amount) as paired_amount
    from {{ ref('transaction') }}
    group by all
),

in_graph as (
    select 'transactions' as input_table, currency, row_count, amount from edges
    union all
    select 'transactions' as input_table, paired_currency, paired_count, paired_amount from edges
    where paired_count > 0
    union all by name
    select 'accounts' as input_table, count(*) as row_count from {{ ref('account') }}
    where not is_unknown
    {%- for table, types in counted.items() %}
    {%- for type in types %}
    union all by name
    select '{{ table }}' as input_table, count(*) as row_count from {{ ref(type) }}
    {{ "where not starts_with(record_key, 'alert:')" if type == 'event' }}
    {%- endfor %}
    union all by name
    select '{{ table }}' as input_table, count(*) as row_count from {{ ref('dangling_edges') }}
    where edge_type in ('{{ types | join("', '") }}')
    {%- endfor %}
),

sides as (
    select *, true as is_input from in_inputs
    union all by name
    select *, false as is_input from in_graph
)

select
    business_date() as business_date,
    input_table,
    currency,
    coalesce(sum(row_count) filter (is_input), 0)::bigint as input_rows,
    coalesce(sum(row_count) filter (not is_input), 0)::bigint as graph_rows,
    sum(amount) filter (is_input) as input_amount,
    sum(amount) filter (not is_input) as graph_amount
from sides
group by input_table, currency
