-- Pairs that a ruleset matched twice, or with the higher key first within one node type.
select
    ruleset,
    left_key,
    right_key
from {{ ref('matches') }}
group by ruleset, left_key, right_key
having count(*) > 1 or bool_or(left_type = right_type and left_key >= right_key)
