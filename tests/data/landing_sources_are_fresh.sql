-- The expected extracts that have never arrived, and those that are older than their seed row allows.
select * from {{ ref('source_freshness') }}
where status in ('missing', 'stale')
