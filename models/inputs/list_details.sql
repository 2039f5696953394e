-- One row per further alias, address or other detail of a list entry.
select * from {{ received('list_details') }}
