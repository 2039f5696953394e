-- One row per transaction and account; the two legs of a transfer may share an id.
select
    transactions.*,
    accounts.record_key is null as is_unknown_account
from {{ received('transactions') }} as transactions
left join {{ ref('accounts') }} as accounts on transactions.account_key = accounts.record_key
