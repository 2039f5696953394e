"""Entity ids through merges, splits, departures and reruns."""

import random
from collections import defaultdict

import pytest

from effort import some_of
from entities_support import Entities

TABLES = [
    *(
        "resolution.entity_members",
        "resolution.entities",
        "resolution.retired_ids",
        "resolution.entity_changes",
    ),
    *("graph.entity", "graph.has_record", "history.graph__entity", "history.graph__has_record"),
]


@pytest.fixture
def entities(tmp_path):
    return Entities(tmp_path / "warehouse")


def parts(ids):
    found = defaultdict(set)
    for record, entity_id in ids.items():
        found[entity_id].add(record)
    return found


def heir(records, groups):
    """The group with most of these records or, in a tie, the lowest of them."""
    holding = [group for group in groups if records & set(group)]
    return min(holding, key=lambda g: (-len(records & set(g)), min(records & set(g))), default=None)


class Oracle:
    """Follows the documented rules with sets. It takes from the product only the ids that must be new."""

    def __init__(self):
        self.ids, self.last_ids, self.successors, self.used, self.values = {}, {}, {}, set(), {}

    def check(self, groups, values, ids):
        """Returns the day's feed."""
        old, new, feed = parts(self.ids), parts(ids), {}
        assert sorted(map(sorted, new.values())) == sorted(map(sorted, groups))
        for group in groups:
            offered = [id for id, records in old.items() if heir(records, groups) is group]
            entity_id = ids[group[0]]
            if offered:
                assert entity_id == min(offered, key=lambda id: (-len(old[id] & set(group)), id))
                if old[entity_id] != set(group) or latest(group, values) != latest(group, self.values):
                    feed[entity_id] = ("updated", None)
            else:
                assert entity_id not in self.used
                origin = heir(set(group), list(old.values()))
                feed[entity_id] = ("split", self.ids[min(origin)]) if origin else ("new", None)
        for id in [id for id, successor in self.successors.items() if successor is None]:
            back = heir({r for r in ids.keys() - self.ids.keys() if self.last_ids.get(r) == id}, groups)
            self.successors[id] = back and ids[back[0]]
        for id in old.keys() - new.keys():
            group = heir(old[id], groups)
            self.successors[id] = group and ids[group[0]]
            feed[id] = ("merged", ids[group[0]]) if group else ("deleted", None)
        self.ids, self.values, self.last_ids, self.used = (
            ids,
            values,
            self.last_ids | ids,
            self.used | set(new),
        )
        return feed

    def resolve(self, id):
        return self.resolve(self.successors[id]) if id in self.successors else id


def latest(group, values):
    return values[max(group, key=lambda record: values[record]["updated_at"])]


def history(seed, days):
    """Each day, some of 30 families of up to 7 records are grouped anew, and some records are edited."""
    rng, families, values = random.Random(seed), {}, {}
    for day in range(1, days + 1):
        for family in range(30):
            records = [f"{family}-{n}" for n in range(7)]
            if day == 1 or rng.random() < 0.4:
                there, most = rng.choice([0.2, 0.7, 1]), rng.randint(1, 5)
                chosen = {record: rng.randrange(most) for record in records if rng.random() < there}
                families[family] = [sorted(group) for group in parts(chosen).values()]
            for n, record in enumerate(records):
                if day == 1 or rng.random() < 0.1:
                    edited = {"name": f"Name {rng.random()}", "updated_at": f"2023-01-0{n + 1}"}
                    values = values | {record: edited}
        yield day, [group for groups in families.values() for group in groups], values


@pytest.mark.parametrize("seed", some_of(0, 1))
def test_histories_follow_the_rules_and_equal_their_rebuilds(tmp_path, seed):
    delta, rebuilt, oracle = Entities(tmp_path / "delta"), Entities(tmp_path / "rebuilt"), Oracle()
    published = {}
    for day, groups, values in history(seed, 7):
        feed = oracle.check(groups, values, delta.run(day, groups, values))
        changes = (
            f"select * exclude business_date from resolution.entity_changes where day(business_date) = {day}"
        )
        assert sorted(delta.query(changes)) == sorted((id, *change) for id, change in feed.items())
        assert delta.resolved() == {str(id): oracle.resolve(id) for id in oracle.used}
        published[day] = delta.query("from resolution.entities order by all")
        if day == 4:
            rebuilt.run(day, groups[::2], values)
        rebuilt.run(day, groups, values, full_refresh=day != 4)
    for table in TABLES:
        assert delta.query(f"from {table} order by all") == rebuilt.query(f"from {table} order by all")
    assert {day: delta.query("from resolution.entities order by all", day) for day in published} == published
    causes = delta.query("select distinct cause from resolution.retired_ids order by all")
    assert causes == [("automatic",), ("deleted",), ("returned",)]


def test_each_merged_id_is_put_down_to_the_link_that_brought_it(entities):
    first = entities.run(1, "abc d e f gh")
    links = [
        ("a", "b", 3),
        ("b", "c", None),
        ("c", "d", None),
        ("d", "e", 7),
        ("e", "f", None),
        ("g", "h", 4),
    ]
    assert entities.run(2, "abcdef gh", links=links)["f"] == first["a"]
    merged = entities.query(
        "select retired_id, successor_id, merge_type, decision_id from resolution.merge_map"
    )
    assert set(merged) == {
        (first["d"], first["a"], "automatic", None),
        (first["e"], first["a"], "manual", 7),
        (first["f"], first["a"], "automatic", None),
    }


def test_ids_that_a_rerun_withdraws_still_resolve(entities):
    first = entities.run(1, "a b c")
    entities.run(1, "a bc")
    last = entities.run(1, "abc")
    assert entities.resolved() == dict.fromkeys(map(str, first.values()), last["a"])
    later = entities.run(2, "ac b")
    assert later["b"] not in first.values()
    assert entities.resolved()[str(first["b"])] == later["b"]


@pytest.mark.parametrize("day", [1, 2])
def test_a_date_s_new_ids_follow_the_rules_when_it_is_run_again_on_the_same_records(entities, day):
    if day > 1:
        entities.run(1, "z")
    first = entities.run(day, "a bcd efg z")
    second = entities.run(day, "abcd e fg z")
    assert (second["a"], second["f"]) == (first["b"], first["e"])
    assert second["e"] not in first.values()
    assert entities.resolved()[str(first["a"])] == first["b"]
    assert entities.run(day, "abcd e fg z", full_refresh=True) == second
    assert entities.run(day + 1, "abcd e fg z") == second


def test_any_regroupings_of_one_date_give_each_group_the_id_that_the_rules_say(entities):
    rng, before = random.Random(1), {}
    for day in (1, 1, 1, 1, 2, 2, 2):
        records = [f"{on}-{family}-{n}" for on in range(day) for family in range(20) for n in range(5)]
        groups = [sorted(part) for part in parts({r: (r[:-1], rng.randrange(3)) for r in records}).values()]
        ids = entities.run(day, groups)
        assert sorted(map(sorted, parts(ids).values())) == sorted(groups)
        new = {id: held for id, held in parts(before).items() if min(held).startswith(f"{day - 1}-")}
        for group in groups:
            if offered := [id for id, held in new.items() if heir(held, groups) is group]:
                assert ids[group[0]] == min(offered, key=lambda id: (-len(new[id] & set(group)), id))
            else:
                assert ids[group[0]] not in new
        before = ids


def test_a_rewind_starts_from_the_ids_of_the_date_before(entities):
    first, second = entities.run(1, "ab c"), entities.run(2, "a bc")
    entities.run(3, "abc")
    assert entities.run(2, "ab c", rewind=True) == first
    assert entities.query("from resolution.retired_ids") == []
    assert entities.run(2, "a bc") == second
