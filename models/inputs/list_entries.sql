-- One row per person, organisation, vessel or aircraft on a list, as its main file gives it.
select * from {{ received('list_entries') }}
