-- One row per relationship from one customer to another.
select
    * exclude (refers_to),
    refers_to || ':' || customer_id as customer_key,
    refers_to || ':' || related_customer_id as related_customer_key
from {{ received('relationships') }}
