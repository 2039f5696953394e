-- One row per further name, address, phone, email or identifier of a customer.
select
    * exclude (refers_to),
    refers_to || ':' || customer_id as customer_key
from {{ received('customer_details') }}
