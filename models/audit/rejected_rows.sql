-- One row per row of a file that was not loaded.
-- depends_on: {{ ref('landed') }}
select * from landing.rejected_rows
