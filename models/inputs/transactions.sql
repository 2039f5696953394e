-- One row per transaction and account; the two legs of a transfer may share an id.
with keyed as (
    select
        * exclude (refers_to),
        source || ':' || transaction_id as record_key,
        refers_to || ':' || account_id as account_key,
        refers_to || ':' || counterparty_account_id as counterparty_account_key,
        refers_to || ':' || counterparty_institution_id as counterparty_institution_key
    from {{ received('transactions') }}
)

select
    keyed.*,
    accounts.record_key is null as is_unknown_account
from keyed
left join {{ ref('accounts') }} as accounts on keyed.account_key = accounts.record_key
