-- One row per distinct relationship between two records of a public data set.
select
    *,
    source || ':' || md5(
        json_array(start_id, end_id, relationship, link, status, start_date, end_date, leak)
    ) as relationship_key
from {{ received('external_relationships') }}
