-- One row per account, holder and role.
select
    * exclude (refers_to),
    refers_to || ':' || account_id as account_key,
    refers_to || ':' || customer_id as customer_key
from {{ received('account_holders') }}
