-- One row per financial institution.
select * from {{ received('institutions') }}
