-- One row per relationship from one customer to another.
select * from {{ received('relationships') }}
