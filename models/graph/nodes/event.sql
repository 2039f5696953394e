-- One row per event.
{{ config(meta={'scope': {'record_key': ['events.record_key']}}) }}

select
    * exclude (source_file, source_line),
    coalesce(event_type, event_id) as label
from {{ ref('events') }}
