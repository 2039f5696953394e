-- One row per record and list that the latest run screened it against, or per hit where it has any.
-- Read as of a date, it gives that date's answer.
{{ config(schema='audit') }}

with latest as (
    select * from {{ ref('screening_runs') }}
    qualify business_date = max(business_date) over ()
)

select
    latest.business_date,
    subjects.record_key,
    subjects.record_type,
    latest.list,
    latest.list_version,
    latest.list_date,
    latest.rules,
    coalesce(hits.status, 'clear') as result,
    hits.list_key,
    hits.score
from screening.subjects as subjects
cross join latest
left join {{ ref('screening_hits') }} as hits using (record_type, record_key, list)
