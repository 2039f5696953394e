-- One row per case.
select
    * exclude (source_file, source_line),
    case_id as label
from {{ ref('cases') }}
