-- One row per bank or other institution.
select
    * exclude (source_file, source_line),
    coalesce(name, institution_id) as label
from {{ ref('institutions') }}
