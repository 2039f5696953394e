-- One row per account. One that only the window's transactions name is there too, flagged.
{{ config(meta={'scope': {'record_key': ['accounts.record_key', 'int_accounts_unknown.record_key']}}) }}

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
from {{ ref('int_accounts_unknown') }}
