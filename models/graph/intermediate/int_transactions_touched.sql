-- One row per date and amount whose transaction edges may differ from those of the date before.
-- Legs pair only within such a group or by a shared id, so no other edge needs to be built again.
{{ config(materialized='stored', tags=['edges']) }}
-- depends_on: {{ ref('transactions') }}
{%- set feeds = stored_tables('received.*__transactions') if follows_on() else [] %}

with legs as not materialized (
    select
        null::varchar as transaction_id,
        null::varchar as account_id,
        null::varchar as counterparty_account_id,
        null::timestamp as ts,
        null::decimal(18, 4) as amount,
        null::date as _date
    where false
    {%- for feed in feeds %}
    union all
    select transaction_id, account_id, counterparty_account_id, ts, amount, _date from {{ versions(feed) }}
    {%- endfor %}
),

-- Ids, which are quicker to look for than keys. Another source's account with the same id does no harm.
accounts as (
    select regexp_replace(coalesce(today.record_key, earlier.record_key), '^[^:]*:', '') as account_id
    from {{ versions(ref('account')) }} as today
    left join {{ versions(ref('account')) }} as earlier
        on today.node_id = earlier.node_id and today._supersedes = earlier._date
    where
        today._date = business_date()
        and (today.is_unknown, today.institution_id, today.currency)
        is distinct from (earlier.is_unknown, earlier.institution_id, earlier.currency)
),

touched as (
    select transaction_id from legs
    where _date = business_date()
    union all
    -- A leg whose partner has left the window becomes an edge of its own.
    select transaction_id from legs
    where ts >= {{ last_window_start('transaction') }} and ts < {{ window_start('transaction') }}
    union all
    select transaction_id from legs
    where account_id in (from accounts) or counterparty_account_id in (from accounts)
)

select distinct
    ts::date as booked_on,
    abs(amount) as amount
from legs
where transaction_id in (from touched) and ts >= {{ window_start('transaction') }}
