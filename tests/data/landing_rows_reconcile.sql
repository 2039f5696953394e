-- The files with a row that was neither loaded nor rejected with a reason.
with rejected as (
    select
        business_date,
        input_table,
        file,
        count(reason) as reasons
    from {{ ref('rejected_rows') }}
    group by all
)

select
    files.business_date,
    files.input_table,
    files.file,
    files.rows_read,
    files.rows_loaded,
    rejected.reasons
from {{ ref('files') }} as files
left join rejected using (business_date, input_table, file)
where
    files.rows_read <> files.rows_loaded + files.rows_rejected
    or files.rows_rejected <> coalesce(rejected.reasons, 0)
