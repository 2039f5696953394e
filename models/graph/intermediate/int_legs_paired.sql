-- One row per transfer that appears on both its accounts, for the legs whose edges this run builds.
{{ config(materialized='stored', tags=['edges']) }}
-- depends_on: {{ ref('int_legs_nearby') }}

with chosen as {{ 'not' if not follows_on() }} materialized (
    select record_key, account_key, counterparty_account_key, ts, booked_on, amount, currency
    from {{ ref('int_legs_selected') }}
),

legs as not materialized (
    select record_key, account_key, counterparty_account_key, ts, amount, currency
    from {{ ref('int_legs_nearby' if follows_on() else 'transactions') }}
    where ts >= {{ window_start('transaction') }}
),

-- One id on two accounts, in opposite directions, and neither leg names a third account.
by_id as (
    select
        debit.record_key as debit_key,
        debit.account_key as debit_account_key,
        credit.* exclude (counterparty_account_key)
    from legs as debit
    inner join legs as credit using (record_key)
    where
        debit.amount < 0 and credit.amount > 0
        and abs(date_diff('day', debit.ts, credit.ts)) <= 7
        and coalesce(debit.counterparty_account_key = credit.account_key, true)
        and coalesce(credit.counterparty_account_key = debit.account_key, true)
        -- Ids may be numbered per account, so an id alone is no proof.
        and (
            coalesce(debit.counterparty_account_key, credit.counterparty_account_key) is not null
            or (credit.amount = -debit.amount and credit.currency is not distinct from debit.currency)
        )
    qualify count(*) over (partition by debit.record_key) = 1
),

-- Otherwise the nth debit of an amount between two accounts on a date is their nth credit.
unpaired as (
    select
        chosen.record_key,
        chosen.account_key,
        chosen.ts,
        chosen.amount,
        chosen.currency,
        if(chosen.amount < 0, chosen.account_key, chosen.counterparty_account_key) as payer_key,
        if(chosen.amount < 0, chosen.counterparty_account_key, chosen.account_key) as payee_key,
        chosen.booked_on,
        row_number() over (
            partition by
                chosen.account_key, chosen.counterparty_account_key, chosen.booked_on, chosen.amount, chosen.currency
            order by chosen.ts, chosen.record_key
        ) as nth
    from chosen
    anti join by_id as debits
        on chosen.record_key = debits.debit_key and chosen.account_key = debits.debit_account_key
    anti join by_id as credits
        on chosen.record_key = credits.record_key and chosen.account_key = credits.account_key
    where
        chosen.account_key <> chosen.counterparty_account_key
        and chosen.counterparty_account_key in (select accounts.record_key from {{ ref('account') }} as accounts)
)

select * from by_id
union all by name
select
    debit.record_key as debit_key,
    debit.account_key as debit_account_key,
    credit.* exclude (payer_key, payee_key, booked_on, nth)
from unpaired as debit
inner join unpaired as credit using (payer_key, payee_key, booked_on, nth)
where debit.amount < 0 and credit.amount = -debit.amount and debit.currency is not distinct from credit.currency
