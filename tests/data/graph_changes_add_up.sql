-- One row per type whose inserts less its deletes are not what the graph holds.
with tallies as (
    select element_type, case change when 'insert' then 1 when 'delete' then -1 else 0 end as tally
    from {{ ref('changes') }}
    union all
    select node_type as element_type, -1 as tally from {{ ref('nodes') }}
    union all
    select edge_type as element_type, -1 as tally from {{ ref('edges') }}
)

select element_type, sum(tally) as surplus
from tallies
group by element_type
having sum(tally) <> 0
