"""When a model is kept, replaced and reported as drifted."""

import json

import pytest

from effort import thorough
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.resolution import versions
from fincrime_graph.synthetic import Bank
from resolution_support import Warehouse, counted, keyed, ordinary, seeds_with

LOG = "select day(business_date), kind, version, reason, provisional from matching.models order by kind desc, version"
PEOPLE = "select day(business_date), version, reason, records from matching.models where kind = 'person' order by all"
MODELS = "from matching.models order by all"


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "warehouse")


def people(count):
    return [row for row in ordinary(3_000) if row["customer_type"] == "person" and row["date_of_birth"]][
        :count
    ]


@thorough
def test_models_through_real_runs(project, tmp_path):
    bank = Bank(1_200, seed=2, change=0.2)
    first, second = (bank.land(project.landing, day, tables=["customers"]) for day in (0, 1))
    assert project.fcg("run", first).stdout.count("provisional") == 1
    project.run(second)
    unasked = [
        (1, "person", 1, "first load", False),
        (1, "organisation", 1, "first load", True),
        (2, "organisation", 2, "provisional", True),
    ]
    assert project.query(LOG) == unasked

    pairs = project.query("select left_key, right_key from resolution.merges order by all limit 20")
    decisions = tmp_path / "decisions, May.csv"
    decisions.write_text("left_key,right_key,is_match\nbank:none,bank:either,yes\n")
    assert (
        "line 2: left_key is not the key" in project.fcg("train", "--decisions", decisions, ok=False).stderr
    )
    decisions.write_text("left_key,right_key,is_match\n" + "".join(f"{a},{b},yes\n" for a, b in pairs))
    assert "Models in use" in project.fcg("train", "--decisions", decisions).stdout
    requested = {(2, "person", 2, "requested", False), (2, "organisation", 3, "requested", True)}
    assert set(project.query(LOG)) == {*unasked, *requested}
    assert project.query("select sum(decisions) from matching.models") == [(20,)]
    used = "select distinct evidence ->> 'model' from matching.matches where (evidence ->> 'kind') = 'person'"
    assert project.query(used) == [("2",)]

    published = [project.query(sql) for sql in (MODELS, "from matching.matches order by all")]
    project.run(second, "--full-refresh")
    assert [project.query(sql) for sql in (MODELS, "from matching.matches order by all")] == published
    assert "One entity" in project.fcg("explain", *pairs[0]).stdout
    assert "second key is not" in project.fcg("explain", pairs[0][0], "bank:none", ok=False).stderr


def test_a_provisional_model_follows_its_records_until_it_freezes(warehouse):
    warehouse.run(people(100))
    assert not warehouse.run(people(100) + keyed({"full_name": "Kite Ltd"}), day=2).notices[0].count("person")
    assert "person model 2" in warehouse.run(people(101)[1:], day=3).notices[0]
    warehouse.run(people(1_000), day=4)
    assert warehouse.run(people(1_100), day=5).notices == []
    assert warehouse.query(PEOPLE) == [
        (1, 1, "first load", 100),
        (3, 2, "provisional", 100),
        (4, 3, "provisional", 1_000),
    ]


def test_a_corrected_file_retrains_what_its_date_trained_unasked(warehouse):
    warehouse.run(people(1_000)).run(people(1_200))
    assert warehouse.query(PEOPLE) == [(1, 1, "first load", 1_200)]
    stored = warehouse.run(people(1_200), train=True).query(MODELS)
    assert warehouse.query(PEOPLE) == [(1, 1, "first load", 1_200), (1, 2, "requested", 1_200)]
    assert warehouse.run(people(1_200), train=True).query(MODELS) == stored
    assert warehouse.run(people(1_100)).query(MODELS) == stored


def test_decisions_move_the_model_and_outlast_unchanged_days(warehouse, tmp_path):
    warehouse.run(people(600))
    yes, *no = warehouse.query("select left_key, right_key from resolution.merges order by all")
    rows = [f"{yes[0]},{yes[1]},true", *(f"{left},{right},false" for left, right in no)]
    (file := tmp_path / "decisions.csv").write_text("\n".join(["left_key,right_key,is_match", *rows]))
    warehouse.run(people(600), train=True, decisions=file).run(people(600), day=2)
    before, after = (
        json.loads(model)["priors"]["same party"]
        for (model,) in warehouse.query("select model from matching.models order by version")
    )
    assert after < before


def test_the_same_records_on_another_date_give_the_same_rows(warehouse):
    matches = warehouse.run(people(1_000)).matches
    assert warehouse.run(people(1_000), day=2).matches == matches
    first, second = warehouse.query("select * exclude (business_date) from matching.learned_runs")
    assert first == second


def test_drift_is_kept_and_warned_of(warehouse):
    drifted = (
        "select measure from matching.drift where drifted and business_date = business_date() order by all"
    )
    assert warehouse.run(people(1_000)).query(drifted) == []
    copies = [row | {"record_key": row["record_key"] + "b"} for row in people(1_000)]
    warehouse.run([row | {"phone": None} for row in people(1_000) + copies], day=2)
    assert warehouse.query(drifted) == [("phone filled",), ("records",), ("share merged",)]
    [warning] = warehouse.notices
    assert "records 1,000 to 2,000" in warning
    assert "fcg train" in warning


def test_a_model_with_other_levels_is_refused(warehouse):
    [(text,)] = warehouse.run(people(20)).query("select model from matching.models")
    model = json.loads(text)
    model["same_party"]["phone"].pop()
    with warehouse.open() as draft, pytest.raises(Refusal, match="Run fcg train"):
        versions.load(json.dumps(model), counted(draft.con)[0].parties)


def test_requests_that_cannot_be_met(warehouse, tmp_path):
    with pytest.raises(Refusal, match="nothing to train"):
        warehouse.run(people(5), seeds=seeds_with(customer_customer={"enabled": False}), train=True)
    with pytest.raises(Refusal, match="only for training"):
        warehouse.run(people(5), decisions=tmp_path / "decisions.csv")
