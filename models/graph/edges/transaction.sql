-- One row per movement of money in the window, from payer to payee.
-- A transfer that appears on both its accounts is its debit leg, with the credit leg in the paired_ columns.
{{ config(meta={'scope': 'int_transactions_touched'}) }}

with unknown_accounts as (
    select record_key from {{ ref('account') }}
    where is_unknown
),

legs as (
    select
        legs.* replace (
            if(pairs.account_key is null, coalesce(legs.counterparty_type, 'account'), 'account') as counterparty_type,
            -- Cash and fees loop back to their account, since one shared node would link every customer.
            coalesce(pairs.account_key, legs.counterparty_key, legs.account_key) as counterparty_key
        ),
        legs.account_key in (from unknown_accounts)
        or coalesce(pairs.account_key, legs.account_key) in (from unknown_accounts) as is_unknown_account,
        pairs.record_key as paired_record_key,
        pairs.amount as paired_amount,
        pairs.currency as paired_currency
    from {{ ref('int_legs_selected') }} as legs
    anti join {{ ref('int_legs_paired') }} as credits using (record_key, account_key)
    left join {{ ref('int_legs_paired') }} as pairs
        on legs.record_key = pairs.debit_key and legs.account_key = pairs.debit_account_key
)

select
    if(amount < 0, 'account', counterparty_type) as source_type,
    if(amount < 0, account_key, counterparty_key) as source_key,
    if(amount < 0, counterparty_type, 'account') as target_type,
    if(amount < 0, counterparty_key, account_key) as target_key,
    record_key || '/' || account_id as edge_key,
    if(amount < 0, 'debit', 'credit') as direction,
    abs(amount) as amount,
    * exclude (
        amount, account_key, counterparty_account_key, counterparty_institution_key,
        is_internal, counterparty_type, counterparty_key
    )
from legs
