-- One row per transaction leg whose edge this run builds, with the node on its other side.
{{ config(tags=['edges']) }}
{%- set touched = ref('int_transactions_touched') %}

with legs as (
    select
        * exclude (source_file, source_line),
        ts::date as booked_on
    from {{ ref('transactions') }} as transactions
    where
        ts >= {{ window_start('transaction') }}
        {%- if follows_on() %}
        and exists (
            select 1 from {{ touched }} as touched
            where transactions.ts::date = touched.booked_on and abs(transactions.amount) = touched.amount
        )
        {%- endif %}
)

{{ with_counterparty_node('legs') }}
