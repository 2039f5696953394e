-- One row per address in a public data set.
{{ config(meta={'scope': {'record_key': ['external_addresses.record_key']}}) }}

select
    * exclude (source_file, source_line),
    coalesce(address, address_id) as label
from {{ ref('external_addresses') }}
