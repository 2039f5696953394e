-- One row per company, officer, intermediary or other party in a public data set.
select
    * exclude (refers_to),
    source || ':' || entity_id as record_key
from {{ received('external_entities') }}
