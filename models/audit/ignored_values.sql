-- One row per bad optional value.
-- depends_on: {{ ref('landed') }}
select * from landing.ignored_values
