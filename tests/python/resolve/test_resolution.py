"""Entities, matches and their evidence."""

import json
import random
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from fincrime_graph.resolve.learned.model import Model
from resolution_support import Warehouse, counted, keyed, ordinary, seeds_with

HOME = {"address": "8 Tern Close", "postcode": "55120", "phone": "6125550188"}
NORA = HOME | {"full_name": "Nora Quillfeather", "date_of_birth": "1984-02-11"}
WEIGHTED = {"customer_customer_weighted": {"enabled": True}}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return Warehouse(tmp_path_factory.mktemp("bank")).run(ordinary(3_000))


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)


def groups(entities):
    members = defaultdict(set)
    for key, entity in entities.items():
        members[entity].add(key)
    return sorted(map(sorted, members.values()))


def test_entities_are_what_accepted_matches_connect(bank):
    connected = {key: key for key in bank.entities}
    for match in bank.matches:
        if match["status"] == "accepted":
            old, new = connected[match["left_key"]], connected[match["right_key"]]
            connected = {key: new if group == old else group for key, group in connected.items()}
    assert groups(connected) == groups(bank.entities)
    assert len(bank.entities) == 3_000 > len(groups(bank.entities)) + 200


def test_an_entity_has_the_node_id_of_its_lowest_key(bank):
    nodes = dict(bank.query("select record_key, node_id from graph.customer"))
    assert all(bank.entities[keys[-1]] == nodes[keys[0]] for keys in groups(bank.entities))


def test_no_veto_holds_between_two_records_of_an_entity(bank):
    models = dict(bank.query("select kind, model from matching.models"))
    with bank.open() as draft:
        for population in counted(draft.con):
            keys = population.keys.to_pylist()
            members = groups({record: bank.entities[key] for record, key in enumerate(keys)})
            left, right = np.array([pair for group in members for pair in combinations(group, 2)]).T
            found = population.parties.compare(left, right)
            vetoes = Model.from_json(models[population.parties.kind]).vetoes(found)
            # A shared birth date lifts this one, and a third record of the entity can bring that date.
            vetoes.pop("different genders", None)
            assert [
                (name, keys[left[n]], keys[right[n]]) for name in vetoes for n in np.flatnonzero(vetoes[name])
            ] == []


def test_a_review_is_one_row_between_two_entities_and_says_why(bank):
    reviews = [match for match in bank.matches if match["route"] == "review"]
    ends = {frozenset(bank.entities[match[side]] for side in ("left_key", "right_key")) for match in reviews}
    assert len(ends) == len(reviews) > 0
    assert all(len(pair) == 2 for pair in ends)
    for match in bank.matches:
        held_by = json.loads(match["evidence"])["held_by"]
        assert bool(held_by) == (match["route"] == "review")
        assert ("score" in held_by) == (match["score"] < 0.6)
        assert match["score"] >= 0.3


def test_evidence_gives_the_score_and_no_value(bank):
    values = {row["record_key"]: row for row in ordinary(3_000)}
    for match in bank.matches:
        found = json.loads(match["evidence"])
        same = 2 ** (found["prior"] + sum(bits for _, bits in found["attributes"].values()))
        others = 1 + sum(2**bits for bits in found["related"].values())
        assert same / (same + others) == pytest.approx(match["score"], abs=3e-6)
        record = values[match["left_key"]]
        assert not any(
            record[name] in match["evidence"] for name in ("family_name", "address") if record[name]
        )
    assert {json.loads(match["evidence"])["pooled"] for match in bank.matches} == {True, False}


def test_row_order_and_threads_change_nothing(bank, tmp_path):
    shuffled, cores = random.Random(1).sample(ordinary(3_000), 3_000), pa.cpu_count()
    pa.set_cpu_count(1)
    try:
        again = Warehouse(tmp_path, threads=1).run(shuffled)
    finally:
        pa.set_cpu_count(cores)
    assert (again.entities, again.matches) == (bank.entities, bank.matches)
    for table in ("matching.models", "resolution.merges"):
        assert again.query(f"from {table} order by all") == bank.query(f"from {table} order by all")


@pytest.mark.parametrize(
    ("records", "entities"),
    [([], 0), ([NORA], 1), ([NORA, NORA], 1), ([{}, {}], 2), ([NORA, {"full_name": "Kite Ltd"}], 2)],
)
def test_very_few_records(warehouse, records, entities):
    run = warehouse.run(keyed(*records))
    assert (len(run.entities), len(groups(run.entities))) == (len(records), entities)


def test_a_filter_leaves_records_on_their_own(warehouse):
    only = dict.fromkeys(["source_filter", "target_filter"], "city = 'Eagan'")
    records = keyed(NORA | {"city": "Eagan"}, NORA | {"city": "Eagan"}, NORA)
    run = warehouse.run(records, seeds=seeds_with(customer_customer=only))
    assert groups(run.entities) == [["case:0", "case:1"], ["case:2"]]
    assert len(run.matches) == 1


def test_a_ruleset_that_does_not_merge_gives_matches_alone(warehouse):
    run = warehouse.run(keyed(NORA, NORA), seeds=seeds_with(customer_customer={"merges": False}))
    assert run.match("case:0", "case:1")["route"] == "auto"
    assert not run.together("case:0", "case:1")


def test_a_review_only_rule_merges_nothing(warehouse):
    seeds = seeds_with()
    seeds = replace(seeds, rules=[row | {"review_only": True} for row in seeds.rules])
    run = warehouse.run(keyed(NORA, NORA), seeds=seeds)
    assert run.match("case:0", "case:1")["evidence"]["held_by"] == ["review only"]
    assert not run.together("case:0", "case:1")


@pytest.mark.parametrize("learned", [True, False])
def test_weighted_matches_merge_under_the_vetoes(warehouse, learned):
    seeds = seeds_with(customer_customer={"enabled": learned, "auto_threshold": Decimal(1)}, **WEIGHTED)
    # Without its guards the ruleset accepts all three pairs.
    seeds = replace(seeds, comparisons=[row for row in seeds.comparisons if row["weight"]])
    thin = {"full_name": "Ines Calloway", "address": "2 Mill Lane"}
    father, son = (HOME | {"full_name": f"Otto Brandvold {suffix}"} for suffix in ("Sr", "Jr"))
    owner, firm = ({"full_name": name, "address": "4 Dock Road"} for name in ("Ada Wrenn", "Ada Wrenn Ltd"))
    run = warehouse.run(keyed(thin, thin, father, son, owner, firm), seeds=seeds)
    found = [run.match(f"case:{n}", f"case:{n + 1}", "customer_customer_weighted") for n in (0, 2, 4)]
    assert [(match["route"], match["evidence"].get("held_by")) for match in found] == [
        ("auto", None),
        ("review", ["different generations"]),
        ("review", ["different kinds"]),
    ]
    assert groups(run.entities) == [["case:0", "case:1"], *([f"case:{n}"] for n in range(2, 6))]
    assert run.match("case:0", "case:1") is None
    assert run.query("select given, score from resolution.merges") == [(True, None)]


def test_with_no_ruleset_that_merges_each_record_is_an_entity(warehouse):
    run = warehouse.run(keyed(NORA, NORA), seeds=seeds_with(customer_customer={"enabled": False}))
    assert groups(run.entities) == [["case:0"], ["case:1"]]
    assert run.query("from matching.models") == []
