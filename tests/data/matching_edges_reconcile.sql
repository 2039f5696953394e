-- Rulesets whose accepted matches and similar_to edges differ in number.
with counted as (
    select
        ruleset,
        1 as surplus
    from {{ ref('matches') }}
    where status = 'accepted'
    union all
    select
        ruleset,
        -1 as surplus
    from {{ ref('similar_to') }}
)

select
    ruleset,
    sum(surplus) as matches_without_edges
from counted
group by ruleset
having sum(surplus) != 0
