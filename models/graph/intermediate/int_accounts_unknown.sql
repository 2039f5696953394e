-- One row per account that the window's transactions name and that no accounts table has.
{{ config(materialized='history', unique_key='record_key', tags=['nodes']) }}
-- depends_on: {{ ref('graph_types') }}

select
    account_key as record_key,
    split_part(account_key, ':', 1) as source,
    min(account_id) as account_id
from {{ ref('transactions') }} as transactions
anti join {{ ref('accounts') }} as accounts on transactions.account_key = accounts.record_key
where ts >= {{ window_start('transaction') }}
group by account_key
