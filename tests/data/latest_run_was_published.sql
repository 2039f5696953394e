-- The latest run, if it published nothing. The other tests then describe an earlier one.
{{ config(severity='warn') }}
-- depends_on: {{ ref('reconciliation_checked') }}

select * from (
    select run_id, business_date, status, message from {{ source('audit', 'runs') }}
    order by started_at desc
    limit 1
) as latest
where status not in ('success', 'running')
