-- One row per event, such as another system's alert.
select
    * exclude (refers_to),
    source || ':' || event_id as record_key,
    refers_to || ':' || customer_id as customer_key,
    refers_to || ':' || account_id as account_key,
    refers_to || ':' || case_id as case_key
from {{ received('events') }}
