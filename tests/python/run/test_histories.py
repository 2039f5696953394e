"""Seeded histories on real dbt runs: a delta equals a rebuild, a rerun changes nothing, and decisions hold."""

import random

import pytest

from effort import some_of
from fincrime_graph.review.desk import open_desk
from fincrime_graph.run.trial.verify import verify
from history_support import Extracts, Reviewers, stored_rows

RULE_CHANGES = [
    ("matching/rulesets.csv", ",0.3,0.6,", ",0.2,0.9,"),
    ("matching/rulesets.csv", "weighted,customer,customer,,,false", "weighted,customer,customer,,,true"),
    ("matching/rulesets.csv", "derived_entity,,,true,max,0.7,0.8", "derived_entity,,,true,max,0.6,0.9"),
    ("screening/lists.csv", "ofac,sanctions,true,,", "ofac,sanctions,true,0.95,"),
]


def change_rules(project, dice):
    for seed, old, new in dice.sample(RULE_CHANGES, 2):
        file = project.root / "seeds" / seed
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))


def settings(dice):
    return {"FCG_THREADS": str(dice.choice([1, 2, 3])), "FCG_CHUNKS": str(dice.choice([1, 3, 7]))}


@pytest.mark.parametrize("seed", some_of(1, 2))
def test_a_history_equals_its_rebuild(project, seed):
    dice, extracts, reviewers = random.Random(seed), Extracts(project, seed), Reviewers(project, seed)
    # A rule change rebuilds much, which would hide a fault of the dates before it, so those are verified first.
    dates = ["first", *dice.sample(["full", "skip"], 2), "delta", "rules", dice.choice(["full", "delta"])]
    for offset, kind in enumerate(dates):
        if offset:
            reviewers.look()
            with open_desk(project.warehouse) as desk:
                for _ in range(8):
                    reviewers.decide(desk)
        if kind == "rules":
            change_rules(project, dice)
        day = extracts.land(offset, as_delta=kind == "delta")
        project.run(
            day, env=settings(dice), skip_index=kind == "skip", train=kind == "rules" and seed % 2 == 1
        )
        if kind != "skip":
            reviewers.check()
        if offset in (3, 5):
            found = verify(project.root, project.warehouse)
            assert [*found.problems, *map(str, found.differences)] == []

    before = stored_rows(project)
    project.run(day, env=settings(dice))
    assert stored_rows(project) == before

    assert {id for (id,) in project.query("select customer_id from graph.customer")} == set(
        extracts.customers
    )
    assert project.query("select distinct provisional from matching.models where kind = 'person'") == [
        (False,)
    ]
    assert len({decision.action for decision in reviewers.made}) >= 4
    returned = "select node_id from history.graph__customer where _change = 'insert' group by all having count(*) > 1"
    assert len(project.query(returned)) > 50
