-- One row per event.
select
    * exclude (source_file, source_line),
    coalesce(event_type, event_id) as label
from {{ ref('events') }}
