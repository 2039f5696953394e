-- One row per person, organisation, vessel or aircraft on a watch list.
select
    *,
    name as label
from {{ ref('int_list_entries_assembled') }}
