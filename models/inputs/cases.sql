-- One row per investigation case.
select * from {{ received('cases') }}
