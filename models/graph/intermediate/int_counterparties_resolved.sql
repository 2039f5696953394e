-- One row per transaction leg in the window, with the node on its other side.
{{ config(tags=['nodes']) }}

with legs as (
    select
        transactions.* exclude (source_file, source_line),
        transactions.ts::date as booked_on,
        -- Another bank may use the same account number.
        accounts.record_key is not null
        and coalesce(transactions.counterparty_institution_id = accounts.institution_id, true) as is_internal,
        coalesce(
            transactions.counterparty_account_id, transactions.counterparty_name, transactions.counterparty_address
        ) is not null as has_counterparty
    from {{ ref('transactions') }} as transactions
    left join {{ ref('account') }} as accounts on transactions.counterparty_account_key = accounts.record_key
    where transactions.ts >= {{ window_start('transaction') }}
)

select
    *,
    if(has_counterparty and not is_internal, 'derived_entity', 'account') as counterparty_type,
    case
        when is_internal then counterparty_account_key
        -- Cash and fees loop back to their account, since one shared node would link every customer.
        when not has_counterparty then account_key
        when counterparty_account_id is not null
            then concat(source, ':', counterparty_institution_id, '/', counterparty_account_id)
        else source || ':' || md5(upper(
            concat(counterparty_name, chr(31), counterparty_address, chr(31), counterparty_country)
        ))[:20]
    end as counterparty_key
from legs
