-- One row per financial institution.
select
    * exclude (refers_to),
    source || ':' || institution_id as record_key
from {{ received('institutions') }}
