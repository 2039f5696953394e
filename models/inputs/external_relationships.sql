-- One row per distinct relationship between two records of a public data set.
select
    * exclude (refers_to),
    refers_to || ':' || start_id as start_key,
    refers_to || ':' || end_id as end_key,
    source || ':' || md5(
        json_array(start_id, end_id, relationship, link, status, start_date, end_date, leak)
    ) as relationship_key
from {{ received('external_relationships') }}
