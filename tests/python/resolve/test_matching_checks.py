"""Each fault in the matching seeds is refused by its line."""

from pathlib import Path

import duckdb
import pytest
from jinja2 import Template

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.checks import attribute_problems, problems
from matching_support import configured, graph, match, on

GOOD = {"r": [on("name", 1)]}
BARE, LEARNED = {"r": []}, {"rule": {"kind": "learned"}}


@pytest.mark.parametrize(
    ("rules", "settings", "expected"),
    [
        ({"r": [on("name", 0.5), on("city", 0.4)]}, {}, "rules.csv line 2: the weights of rule r sum to 0.9"),
        (GOOD | {"s": []}, {}, "rules.csv line 3: rule s has no comparisons"),
        (GOOD, {"rule": {"threshold": 80}}, "rules.csv line 2: threshold is 80"),
        ({}, {}, "rulesets.csv line 2: ruleset mine has no rules"),
        (GOOD, {"review_threshold": 0.9}, "rulesets.csv line 2: review_threshold is above auto_threshold"),
        (GOOD, {"review_threshold": 0}, "rulesets.csv line 2: review_threshold is 0"),
        (GOOD, {"auto_threshold": 1.5}, "rulesets.csv line 2: auto_threshold is 1.5"),
        (GOOD, {"merges": True, "target_type": "derived_entity"}, "line 2: only a ruleset from customer"),
        (GOOD, LEARNED, "rules.csv line 2: learned rule r takes its attributes from party_attributes.csv"),
        (BARE, LEARNED | {"target_type": "derived_entity"}, "line 2: a learned rule matches customers only"),
        (BARE, LEARNED | {"source_filter": "city = 'x'"}, "line 2: a learned rule has one filter"),
        (BARE, {"rule": {"kind": "learned", "threshold": 0.5}}, "rules.csv line 2: a learned rule has only"),
        (GOOD, {"max_block_pairs": 0}, "rulesets.csv line 2: max_block_pairs is out of range"),
        (GOOD, {"target_type": "ship"}, "rulesets.csv line 2: target_type ship is not a node type"),
        (GOOD, {"source_filter": "city = ('x'"}, "source_filter is not valid SQL"),
        (
            GOOD,
            {"source_filter": "true; drop table graph.customer"},
            "source_filter is not a single condition",
        ),
        (GOOD, {"source_filter": "city in (select 'x')"}, "source_filter may use only the node's own"),
        (GOOD, {"source_filter": "random() < 0.5"}, "source_filter depends on chance"),
        (GOOD, {"target_filter": "town = 'x'"}, "target_filter names town"),
        (GOOD, {"target_filter": "shout(city) = 'x'"}, "target_filter uses an unknown function"),
        (GOOD, {"target_filter": "upper(city)"}, "target_filter is not true or false"),
        ({"r": [on("name", 1, target_attribute="name|nick")]}, {}, "line 2: target_attribute 'nick' is not"),
        ({"r": [on("name+other_names", 1, target_attribute="name")]}, {}, "'other_names' is a list"),
        ({"r": [on("name", 1, threshold=-1)]}, {}, "comparisons.csv line 2: threshold is -1"),
        ({"r": [on("name", 1), on("city", 0)]}, {}, "comparisons.csv line 3: a weight of 0 has no effect"),
        ({"r": [on("name", 1, common_above=0)]}, {}, "comparisons.csv line 2: common_above is below 1"),
        (
            {"r": [on("name", 1), on("city", 1, rule="typo")]},
            {},
            "line 3: rule typo of mine is not in rules.csv",
        ),
    ],
)
def test_a_planted_fault_is_named(rules, settings, expected):
    [message] = problems(graph(), configured(rules, **settings))
    assert expected in message


def test_a_rule_of_an_unknown_ruleset_is_named():
    found = problems(graph(), configured(GOOD, rule={"ruleset": "yours"}))
    assert any(message.startswith("rules.csv line 2: ruleset yours is not in") for message in found)


def test_a_learned_rule_is_alone_and_one_is_enabled():
    first, _ = problems(graph(), configured({"r": [], "s": []}, **LEARNED))
    assert first.startswith("rules.csv line 2: learned rule r must be alone")
    seeds = configured(BARE, **LEARNED)
    seeds.rulesets.append(seeds.rulesets[0] | {"ruleset": "yours", "line": 3})
    seeds.rules.append(seeds.rules[0] | {"ruleset": "yours", "line": 3})
    [message] = problems(graph(), seeds)
    assert message.startswith("rulesets.csv line 3: line 2 enables a learned ruleset too")
    seeds.rulesets[0]["enabled"] = False
    assert problems(graph(), seeds) == []


def test_a_party_attribute_names_real_properties():
    rows = [{"line": 2, "attribute": "phone|other_phones"}, {"line": 3, "attribute": "city|town"}]
    [message] = attribute_problems(graph(), rows)
    assert message.startswith("party_attributes.csv line 3: 'town' is not a property of customer")


def test_a_disabled_ruleset_may_wait_for_its_node_type():
    assert match(graph(), configured(GOOD, target_type="ship", enabled=False)) == ([], {})


def test_a_filter_that_fails_on_a_row_does_not_quote_it():
    with pytest.raises(Refusal, match="try_cast") as refusal:
        match(graph(customer=[{"name": "Ottilie"}]), configured(GOOD, source_filter="name::integer > 1"))
    assert "Ottilie" not in str(refusal.value)


@pytest.mark.parametrize(
    ("test", "plant"),
    [
        ("resolution_members_are_the_customers", "delete from entity_members where record_key = 'b'"),
        ("resolution_members_are_the_customers", "delete from customer where record_key = 'b'"),
        ("resolution_entities_follow_matches", "update entity_members set entity_id = rowid"),
        ("matching_matches_are_unique", "insert into matches from matches"),
        ("matching_matches_have_nodes", "delete from nodes where record_key = 'b'"),
        ("matching_routes_follow_rulesets", "update matches set score = 0.79"),
        ("matching_edges_reconcile", "delete from similar_to"),
    ],
)
def test_each_data_test_can_fail(test, plant):
    con = duckdb.connect()
    con.execute("""
        create table matches as select 'r' as ruleset, 't' as left_type, 'a' as left_key, 't' as right_type,
            'b' as right_key, 0.8::double as score, 'auto' as route, 'accepted' as status,
            null::bigint as decision_id;
        create table rulesets as
            select 'r' as ruleset, true as enabled, true as merges, 0.7 as review_threshold, 0.8 as auto_threshold;
        create table nodes as select 't' as node_type, unnest(['a', 'b']) as record_key;
        create table customer as select rowid as node_id, record_key from nodes;
        create table entity_members as select 1 as entity_id, record_key from nodes;
        create table similar_to as select 'r' as ruleset;
    """)
    query = Template((Path(__file__).parents[2] / f"data/{test}.sql").read_text()).render(ref=str)
    assert not con.execute(query).fetchall()
    con.execute(plant)
    assert con.execute(query).fetchall()
