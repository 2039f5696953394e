-- One row per customer, or per owner or director who is no customer.
select
    * exclude (refers_to),
    source || ':' || customer_id as record_key
from {{ received('customers') }}
