-- One row per account.
select * from {{ received('accounts') }}
