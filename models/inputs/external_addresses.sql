-- One row per address in a public data set.
select
    * exclude (refers_to),
    source || ':' || address_id as record_key
from {{ received('external_addresses') }}
