-- One row per account.
select
    * exclude (refers_to),
    source || ':' || account_id as record_key,
    refers_to || ':' || institution_id as institution_key
from {{ received('accounts') }}
