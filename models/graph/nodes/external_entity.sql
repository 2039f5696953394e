-- One row per company, officer or intermediary in a public data set.
{{ config(meta={'scope': {'record_key': ['external_entities.record_key']}}) }}

select
    * exclude (source_file, source_line),
    coalesce(name, entity_id) as label
from {{ ref('external_entities') }}
