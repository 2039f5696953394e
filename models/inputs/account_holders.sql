-- One row per account, holder and role.
select * from {{ received('account_holders') }}
