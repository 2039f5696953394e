-- One row per transaction leg whose edge this run builds.
{{ config(tags=['edges']) }}

select * from {{ ref('int_counterparties_resolved') }}
where
    true
    {%- set touched = ref('int_transactions_touched') %}
    {%- if follows_on() %}
    and (booked_on, abs(amount)) in (select (booked_on, amount) from {{ touched }})
    {%- endif %}
