-- Accepted matches of a merging ruleset whose records are in two entities.
select
    matches.ruleset,
    matches.left_key,
    matches.right_key
from {{ ref('matches') }} as matches
inner join {{ ref('rulesets') }} as rulesets on matches.ruleset = rulesets.ruleset
inner join {{ ref('entity_members') }} as one on matches.left_key = one.record_key
inner join {{ ref('entity_members') }} as other on matches.right_key = other.record_key
where rulesets.merges and matches.status = 'accepted' and one.entity_id != other.entity_id
