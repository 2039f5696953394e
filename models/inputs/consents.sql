-- One row per grant or withdrawal of a customer's consent to a purpose.
select
    * exclude (refers_to),
    refers_to || ':' || customer_id as customer_key
from {{ received('consents') }}
