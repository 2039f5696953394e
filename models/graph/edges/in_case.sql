-- One row per event that belongs to a case.
{{ config(tags=['matching'], meta={'scope': {'source_key': ['events.record_key']}}) }}

select
    'event' as source_type,
    record_key as source_key,
    'case' as target_type,
    case_key as target_key
from {{ ref('events') }}
where case_key is not null
