-- One alert when payments out of several accounts of one entity reach the limit within the window.
{% set window = rule_setting('window_minutes') ~ ' minutes' %}
{{ config(meta={'look_back': window, 'severity': 'medium'}) }}

-- An entity can hold an account through several of its records.
with paid as (
    select distinct
        members.entity_id,
        transactions.account_key,
        transactions.account_id,
        transactions.transaction_id,
        transactions.ts
    from {{ ref('transactions') }} as transactions
    inner join {{ ref('account_holders') }} as holders on transactions.account_key = holders.account_key
    inner join {{ ref('entity_members') }} as members on holders.customer_key = members.record_key
    where transactions.amount < 0
),

counted as (
    select
        *,
        count(*) over recent as payments,
        min(account_key) over recent <> max(account_key) over recent as is_spread,
        count(*) over earlier as payments_before,
        min(account_key) over earlier <> max(account_key) over earlier as was_spread,
        max((transaction_id, account_key)) over at_once = (transaction_id, account_key) as is_last
    from paid
    window
        own as (partition by entity_id order by ts),
        recent as (own range between interval '{{ window }}' preceding and current row),
        earlier as (
            own range between interval '{{ window }}' preceding
            and interval '1 microsecond' preceding
        ),
        at_once as (own range between current row and current row)
)

select
    account_id,
    transaction_id,
    ts,
    payments
from counted
where
    is_last
    and is_spread
    and payments >= {{ rule_setting('least_payments') }}
    and not (was_spread and payments_before >= {{ rule_setting('least_payments') }})
