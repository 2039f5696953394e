-- One row per event, such as another system's alert.
select * from {{ received('events') }}
