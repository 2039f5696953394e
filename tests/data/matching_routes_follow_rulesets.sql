-- Matches that their ruleset does not allow: it is disabled or gone, or the score is too low for the route.
select
    matches.ruleset,
    matches.left_key,
    matches.right_key
from {{ ref('matches') }} as matches
anti join {{ ref('rulesets') }} as rulesets
    on
        matches.ruleset = rulesets.ruleset
        and rulesets.enabled
        and matches.score <= 1
        and matches.score >= if(matches.route = 'auto', rulesets.auto_threshold, rulesets.review_threshold)
-- A decided pair outlasts its ruleset.
where matches.decision_id is null
