-- One row per transaction and account; the two legs of a transfer may share an id.
select * from {{ received('transactions') }}
where currency is not null
union all
-- Only rows without a currency pay for the join to their account's.
select transactions.* replace (accounts.currency as currency)
from {{ received('transactions') }} as transactions
left join {{ ref('accounts') }} as accounts on transactions.account_key = accounts.record_key
where transactions.currency is null
