"""Weighted rulesets by delta, against a rebuild of the same date."""

import random
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.matching import index
from fincrime_graph.resolve.matching.arrays import distinct, locate
from fincrime_graph.resolve.matching.kept import SPLIT_BLOCKS
from fincrime_graph.resolve.matching.run import SCORED, score_pairs
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.runs import RunRecord
from matching_support import configured, mistyped, normaliser, on
from spark_support import in_process

NODES = pa.schema(
    dict.fromkeys(["record_key", "name", "address", "phone", "gender"], pa.string())
    | {"other_names": pa.list_(pa.string())}
)
RULES = {
    "both": [
        on("address", 0.4, "fuzzy", role="required"),
        on("name|other_names", 0.6, "fuzzy", role="required"),
        on("phone", 0, role="guard", common_above=2),
    ],
    "rare": [on("name|other_names", 1, "fuzzy", threshold=0.85, role="required", common_above=2)],
    "details": [on("phone", 0.4), on("name", 0.3, "fuzzy"), on("address", 0.3, common_above=4)],
}
BY_PHONE = {"r": [on("phone", 0.7, role="required"), on("name", 0.3)]}
SIDES = {
    "symmetric": {},
    "filtered": {"source_filter": "gender = 'f'", "target_filter": "phone is not null"},
    "counterparties": {"target_type": "derived_entity", "source_filter": "gender = 'f'"},
    "edition": {"target_type": "external_entity"},
}


@pytest.fixture(autouse=True)
def large_population(monkeypatch):
    monkeypatch.setattr(index, "SMALL_POPULATION", 0)


def ruleset(rules, name="mine", **settings):
    return replace(configured(rules, **settings).enabled()[0], name=name)


def rows_of(con, table):
    rows = con.sql(f"from {table} order by all").fetchall()
    return [tuple(sorted(cell) if isinstance(cell, list) else cell for cell in row) for row in rows]


class Warehouse:
    def __init__(self, folder, runner=None):
        self.folder, self.runner = folder, runner

    def run(self, day, rulesets, nodes, full_refresh=False, **variables):
        """Publishes a day of January 2024. `nodes` has each type's records by key."""
        with duckdb.connect() as con, open_draft(con, self.folder, date(2024, 1, day)) as draft:
            con.execute("set threads = 1")
            for node_type, records in nodes.items():
                rows = [{"record_key": key} | record for key, record in records.items()]
                con.register("nodes", pa.Table.from_pylist(rows, NODES))
                node_id = stable_id(f"'{node_type}'", "record_key")
                draft.write_history(
                    f"graph.{node_type}", f"select {node_id} as node_id, * from nodes", ["node_id"]
                )
            self.notices = []
            record = RunRecord(str(day), configuration_sha256=repr(rulesets))
            run = Run(draft, None, record, Path(), variables, full_refresh, self.notices.append, self.runner)
            score_pairs(run, rulesets, normaliser(), "code")
            draft.manifest.configurations[draft.manifest.business_date] = repr(rulesets)
            draft.folder.publish(draft.manifest)
            self.indexes = sorted(name for name in draft.tables if name.startswith("index."))
            tables = [SCORED, SPLIT_BLOCKS, "(select * exclude candidates from matching.statistics)"]
            self.state = {name: rows_of(con, name) for name in tables + self.indexes}
            self.pairs = [pair[:3] for pair in self.state[SCORED]]
            loads = f"select name from matching.index_loads where business_date = '{draft.business_date}' and rebuilt"
            loads = loads if self.indexes else "select '' limit 0"
            self.rebuilt = {name.split("_")[1] for (name,) in con.sql(loads).fetchall()}
        return self

    def checked(self, day, rulesets, nodes):
        """As `run`, and a rebuild of a copy must give the same."""
        self.run(day, rulesets, nodes)
        copy = shutil.copytree(self.folder, self.folder.with_name("rebuilt"))
        assert self.state == Warehouse(copy).run(day, rulesets, nodes, full_refresh=True).state
        shutil.rmtree(copy)
        return self


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "warehouse")


class People:
    """Records of few people, so that values are shared by about as many as the rules allow."""

    def __init__(self, seed, **counts):
        dice = self.dice = random.Random(seed)
        words = ["".join(dice.choices("abcdehilorst", k=dice.randint(4, 7))) for _ in range(30)]
        self.people = [
            {
                "name": dice.choice(words[:6]) + dice.choice(words),
                "address": f"{dice.randrange(9)} {dice.choice(words[:8])} road",
                "phone": str(1000 + dice.randrange(400)),
            }
            for _ in range(200)
        ]
        self.nodes = {name: {f"k{n}": self.record() for n in range(count)} for name, count in counts.items()}
        self.gone = {name: {} for name in counts}

    def record(self):
        dice = self.dice
        person = {key: value for key, value in dice.choice(self.people).items() if dice.random() > 0.1}
        record = {
            key: mistyped(dice, value) if dice.random() < 0.25 else value for key, value in person.items()
        }
        other_names = [dice.choice(self.people)["name"]] if dice.random() < 0.1 else None
        return record | {"gender": dice.choice("ffm"), "other_names": other_names}

    def change(self, node_type, count):
        dice, records, gone = self.dice, self.nodes[node_type], self.gone[node_type]
        for key in dice.sample(sorted(records), count):
            what = dice.choice(["add", "edit", "edit", "delete", "delete", "return"])
            if what == "add":
                records[f"k{dice.random()}"] = self.record()
            elif what == "edit":
                attribute = dice.choice(NODES.names[1:])
                records[key] = records[key] | {attribute: self.record().get(attribute)}
            elif what == "delete":
                gone[key] = records.pop(key)
            elif gone:
                records.update([gone.popitem()])


@pytest.mark.parametrize("sides", SIDES)
def test_buckets_change_no_result_and_a_quiet_date_has_none(tmp_path, monkeypatch, sides):
    # Some of these are then indexed, and some searched whole.
    monkeypatch.setattr(index, "SMALL_POPULATION", 230)
    mine, kernels = ruleset(RULES, **SIDES[sides]), []
    people = People(1, **{mine.target_type: 100, "customer": 200})

    def runner(kernel, buckets):
        for result in in_process(kernel, buckets):
            kernels.append(kernel.func.__name__)
            yield result

    alone, spread = Warehouse(tmp_path / "alone"), Warehouse(tmp_path / "spread", runner)
    for day, buckets in ((1, "7"), (2, "2")):
        monkeypatch.setenv("FCG_CHUNKS", buckets)
        people.change("customer", 15)
        assert spread.run(day, [mine], people.nodes).state == alone.run(day, [mine], people.nodes).state
        assert set(kernels) == {"sift_kernel", "judge_kernel"}
        kernels.clear()
    assert spread.run(3, [mine], people.nodes).pairs == alone.pairs != []
    assert not kernels


@pytest.mark.parametrize("sides", SIDES)
def test_a_history_equals_its_rebuilds(warehouse, sides, seed=0):
    mine = ruleset(RULES, **SIDES[sides])
    people = People(seed, **{mine.target_type: 300, "customer": 500})
    seen = [warehouse.run(1, [mine], people.nodes).pairs]
    for day in range(2, 7):
        people.change("customer", 30)
        new_edition = sides == "edition" and day == 4
        if new_edition or sides == "counterparties":
            people.change(mine.target_type, 15)
        seen.append(warehouse.checked(day, [mine], people.nodes).pairs)
        assert bool(warehouse.rebuilt) == new_edition
        assert set(seen[-1]) - set(seen[-2]) and set(seen[-2]) - set(seen[-1])


def strangers(count, prefix="s"):
    dice = random.Random(prefix)
    return {
        f"{prefix}{n}": {"name": "".join(dice.choices("abcdefghijklmnop", k=12)), "phone": f"{prefix}{n}"}
        for n in range(count)
    }


def test_an_edition_is_matched_again_when_a_value_stops_being_common(warehouse):
    rules = {"r": [on("name", 1, "fuzzy", threshold=0.85, role="required", common_above=1)]}
    mine = [ruleset(rules, target_type="external_entity")]
    leak = {"leak": {"name": "quillfeather"}} | strangers(20, "t")
    two = {"a": {"name": "quillfeather"}, "b": {"name": "quillfeather"}}
    slip = {"slip": {"name": "quilfeather"}}
    for day, customers, matched in [
        (1, two, []),
        (2, two | slip, []),
        (3, slip, ["slip"]),
        (4, two | slip, []),
    ]:
        warehouse.run(day, mine, {"customer": customers | strangers(50), "external_entity": leak})
        assert warehouse.pairs == [("mine", key, "leak") for key in matched]
        assert bool(warehouse.rebuilt) == (day == 1)


@pytest.mark.parametrize("target_type", ["customer", "derived_entity"])
def test_identical_values_are_split_exactly_while_they_pass_the_limit(warehouse, target_type):
    mine = [ruleset(BY_PHONE, max_block_pairs=6, target_type=target_type)]
    symmetric = target_type == "customer"
    # Four records make six pairs among themselves, and three make six with two targets.
    most = 4 if symmetric else 3
    targets = strangers(50, "t") | {"x": {"phone": "1"}, "y": {"phone": "1"}}
    for day, count in enumerate([most - 1, most, most + 1, most + 2, most], 1):
        customers = strangers(100) | {f"c{n}": {"phone": "1"} for n in range(count)}
        warehouse.checked(day, mine, {target_type: targets} | {"customer": customers})
        assert len(warehouse.pairs) == (0 if count > most else 6 if count == most else 3 if symmetric else 4)
        assert bool(warehouse.notices) == (count > most)
        assert bool(warehouse.rebuilt) == (day in (1, 3, 5))


@pytest.mark.parametrize("arrivals", [[12], [6, 12]])
def test_similar_values_are_measured_again_when_they_pass_the_limit(warehouse, arrivals):
    mine = [ruleset({"r": [on("name", 1, "fuzzy")]}, max_block_pairs=30)]
    for day, count in enumerate([0, *arrivals], 1):
        alike = {f"c{n}": {"name": f"quillfeather{'abcdefghijkl'[n]}"} for n in range(count)}
        warehouse.checked(day, mine, {"customer": strangers(200) | alike})
        assert len(warehouse.pairs) == (15 if count == 6 else 0)
        assert bool(warehouse.rebuilt) == (count != 6)


def test_blocks_are_measured_again_once_a_side_has_grown(warehouse):
    for day, count in enumerate([100, 112, 124, 136], 1):
        warehouse.checked(day, [ruleset(BY_PHONE)], {"customer": strangers(count)})
        assert bool(warehouse.rebuilt) == (day in (1, 4))


def test_a_ruleset_is_rescored_withdrawn_and_restored_alone(warehouse):
    people = People(1, customer=300)
    one, other = ruleset(BY_PHONE, "one"), ruleset(BY_PHONE, "other/é", review_threshold=0.75)
    stricter = replace(one, review_threshold=900_000, source_filter="gender = 'f'")
    warehouse.run(1, [one, other], people.nodes)
    for day, rulesets, rebuilt, indexes in [
        (2, [stricter, other], {"one"}, 3),
        (3, [other], set(), 1),
        (4, [one, other], {"one"}, 2),
    ]:
        people.change("customer", 10)
        warehouse.checked(day, rulesets, people.nodes)
        assert (warehouse.rebuilt, len(warehouse.indexes)) == (rebuilt, indexes)
        assert {pair[0] for pair in warehouse.pairs} == {each.name for each in rulesets}
        assert not warehouse.notices


def test_a_corrected_date_and_a_skipped_one_are_caught_up(warehouse):
    people, mine = People(2, customer=400), [ruleset(RULES)]
    first = warehouse.run(1, mine, people.nodes).state
    unchanged = {"customer": dict(people.nodes["customer"])}
    people.change("customer", 30)
    assert warehouse.run(2, mine, people.nodes).state != first
    assert warehouse.run(2, mine, unchanged).state == first
    warehouse.run(3, mine, people.nodes)
    standing = [pair for pair in first[SCORED] if {*pair[1:3]} <= people.nodes["customer"].keys()]
    assert warehouse.run(3, mine, people.nodes, skip_index=True).state[SCORED] == standing
    people.change("customer", 20)
    assert not warehouse.checked(4, mine, people.nodes).rebuilt
    assert not warehouse.run(5, [], people.nodes, skip_index=True).pairs
    assert warehouse.checked(6, mine, people.nodes).pairs


def test_a_filter_follows_the_business_date(warehouse):
    condition = "day(business_date()) > 1 or name is not null"
    mine = [ruleset(BY_PHONE, source_filter=condition, target_filter=condition)]
    nodes = {"customer": strangers(50) | {"a": {"phone": "1"}, "b": {"phone": "1"}}}
    assert [len(warehouse.run(day, mine, nodes).pairs) for day in (1, 2)] == [0, 1]


def test_a_small_population_keeps_no_index(warehouse, monkeypatch):
    monkeypatch.setattr(index, "SMALL_POPULATION", 100)
    for day, count in enumerate([101, 100, 101], 1):
        warehouse.checked(
            day,
            [ruleset(BY_PHONE)],
            {"customer": strangers(count - 2) | {"a": {"phone": "1"}, "b": {"phone": "1"}}},
        )
        assert (len(warehouse.indexes), len(warehouse.pairs)) == (count - 100, 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2**64 - 1)), st.lists(st.integers(0, 2**64 - 1)))
def test_hashes_are_located_as_in_a_list(absent, present):
    wanted, hashes = distinct(np.array(present, np.uint64)), absent + present
    expected = [wanted.tolist().index(each) if each in present else -1 for each in hashes]
    assert locate(np.array(hashes, np.uint64), wanted).tolist() == expected
