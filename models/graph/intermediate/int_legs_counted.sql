-- One row per account, and per spelling of a counterparty, with how many of the window's transactions name it.
{{ config(materialized='history', unique_key='id', tags=['nodes'], meta={'tally': 'uses'}) }}
-- depends_on: {{ ref('graph_types') }}

with legs as (
    {%- if follows_on() %}
    select * from ({{ signed_changes(ref('transactions')) }})
    where ts >= {{ last_window_start('transaction') }}
    union all
    select *, -1 as sign from {{ ref('transactions') }}
    where ts >= {{ last_window_start('transaction') }} and ts < {{ window_start('transaction') }}
    {%- else %}
    select *, 1 as sign from {{ ref('transactions') }}
    where ts >= {{ window_start('transaction') }}
    {%- endif %}
),

counted as (
    select
        account_key,
        account_id,
        source,
        counterparty_account_key,
        counterparty_account_id,
        counterparty_institution_id,
        counterparty_name,
        counterparty_address,
        counterparty_country,
        sum(sign)::bigint as uses
    from legs
    group by grouping sets (
        (account_key, account_id),
        (
            source, counterparty_account_key, counterparty_account_id, counterparty_institution_id,
            counterparty_name, counterparty_address, counterparty_country
        )
    )
)

select
    md5_number_lower(json_array(*columns(* exclude (uses)))::varchar) as id,
    *
from counted
