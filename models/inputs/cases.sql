-- One row per investigation case.
select
    * exclude (refers_to),
    source || ':' || case_id as record_key
from {{ received('cases') }}
