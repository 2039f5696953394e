-- One row per account that the window's transactions or the stream's alerts name, and that no accounts table has.
{{ config(materialized='history', unique_key='record_key', tags=['nodes']) }}

with named as (
    select account_key, account_id from {{ ref('int_legs_counted') }}
    union all
    select account_key, account_id from {{ ref('streamed_alerts') }}
)

select
    account_key as record_key,
    split_part(account_key, ':', 1) as source,
    min(account_id) as account_id
from named
anti join {{ ref('accounts') }} as accounts on named.account_key = accounts.record_key
where account_key is not null
group by account_key
