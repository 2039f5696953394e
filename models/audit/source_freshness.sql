-- One row per extract that is expected or has a greatest age.
-- depends_on: {{ ref('landed') }}
select * from landing.freshness
