-- One row per address in a public data set.
select * from {{ received('external_addresses') }}
