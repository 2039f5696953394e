-- One row per account. One that only the window's transactions name is there too, flagged.
with unknown as (
    select
        account_key as record_key,
        split_part(account_key, ':', 1) as source,
        min(account_id) as account_id
    from {{ ref('transactions') }} as transactions
    anti join {{ ref('accounts') }} as accounts on transactions.account_key = accounts.record_key
    where ts >= {{ window_start('transaction') }}
    group by account_key
)

select
    * exclude (source_file, source_line),
    account_id as label,
    false as is_unknown
from {{ ref('accounts') }}
union all by name
select
    *,
    account_id as label,
    true as is_unknown
from unknown
