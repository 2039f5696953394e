-- One row per file and input table each time a run takes it.
-- depends_on: {{ ref('landed') }}
select * exclude (modified_ns) from landing.files
