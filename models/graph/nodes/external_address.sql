-- One row per address in a public data set.
select
    * exclude (source_file, source_line),
    coalesce(address, address_id) as label
from {{ ref('external_addresses') }}
