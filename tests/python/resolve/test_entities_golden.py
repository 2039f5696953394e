"""Golden records: each survival rule, against cases and against plain Python."""

import random
import re

import pytest

from entities_support import NAMES, Entities
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.entities.golden import golden_records
from fincrime_graph.resolve.entities.rules import Survival
from fincrime_graph.storage.warehouse.reader import connect

REAL = ["Ann", "ANN", "Anna", "Bo", "Zoë", "李", "Nancy"]
UNREAL = ["N/A", "n.a.", "Not known", "--", "000-000"]
ADDRESS = ("address", "city", "postcode")
RULES = [
    ("name", "most_common", None, "longest"),
    ("Full_Name", "longest", None),
    ("given_name", "source_precedence", "crm | shop"),
    ("phone", "all_distinct", None),
    ("risk", "highest", None),
    ("|".join(ADDRESS), "latest", None),
]


@pytest.fixture
def entities(tmp_path):
    return Entities(tmp_path / "warehouse")


def golden(entities, day=None):
    with connect(entities.root, day) as con:
        return con.sql("from resolution.entities order by entity_id").to_arrow_table().to_pylist()


def expected(records):
    """`records` is in order of recency, so `min` and `max` break ties as the rules do."""

    def is_real(value):
        return value is not None and value not in UNREAL

    def best(name, measure):
        having = [r for r in records if is_real(r[name])] or [r for r in records if r[name] is not None]
        winner = max(having, key=lambda r: measure(r[name], r["record_key"].split(":")[0]), default=None)
        return {name: winner and winner[name], f"{name}_record_key": winner and winner["record_key"]}

    def gathered(name, values):
        found = {}
        for record in records:
            for value in values(record[name]):
                if is_real(value) or (value and len(records) == 1):
                    found.setdefault(value, record["record_key"])
        return {name: sorted(found) or None, f"{name}_record_key": [found[v] for v in sorted(found)] or None}

    def real_parts(record):
        return {(name, record[name].lower()) for name in ADDRESS if is_real(record[name])}

    first = max(
        records,
        key=lambda r: (is_real(r["address"]), bool(real_parts(r)), not real_parts(r) and bool(r["address"])),
    )
    parts = {name: first for name, _ in real_parts(first)}
    agreeing = [
        record
        for record in records
        if is_real(first["address"])
        and ("address", first["address"].lower()) in real_parts(record)
        and all(part in real_parts(first) for part in real_parts(record) if part[0] in parts)
    ]
    filler = max(agreeing, key=lambda record: len(real_parts(record) - real_parts(first)), default=first)
    parts = dict.fromkeys(ADDRESS, filler) | parts
    names = [(record["name"] or "").lower() for record in records]
    return (
        best("name", lambda value, _: (names.count(value.lower()), len(value)))
        | best("full_name", lambda value, _: len(value))
        | best("given_name", lambda _, source: ["bank", "shop", "crm"].index(source))
        | best("family_name", lambda *_: 0)
        | best("risk", lambda value, _: value)
        | gathered("phone", lambda value: [value])
        | gathered("other_phones", lambda values: values or [])
        | {name: record[name] for name, record in parts.items()}
        | {f"{name}_record_key": record[name] and record["record_key"] for name, record in parts.items()}
        | {"record_count": len(records)}
    )


def test_every_rule_gives_what_plain_python_does_for_all_members_or_some(entities):
    rng, groups, values = random.Random(1), [], {}
    texts = [*NAMES, "phone", *ADDRESS]
    for group in range(300):
        groups.append(
            [f"{rng.choice(['bank', 'crm', 'shop'])}:{group}-{n}" for n in range(rng.randint(1, 5))]
        )
        for key in groups[-1]:
            values[key] = {
                name: rng.choice([None, rng.choice(UNREAL), *rng.sample(REAL, 2)]) for name in texts
            } | {
                "record_key": key,
                "risk": rng.choice([None, 0, 9, 10]),
                "other_phones": sorted(rng.sample(REAL + UNREAL, rng.randrange(3))) or None,
                "updated_at": rng.choice([None, "2023-01-01", "2023-06-01"]),
            }
    ids = entities.run(1, groups, values, RULES)

    def check(rows, groups):
        rows = {row["entity_id"]: row for row in rows}
        assert len(rows) == len(groups)
        for group in groups:
            records = sorted(
                map(values.get, sorted(group)), key=lambda r: r["updated_at"] or "", reverse=True
            )
            wanted = expected(records)
            assert {name: rows[ids[group[0].removeprefix("bank:")]][name] for name in wanted} == wanted

    check(golden(entities), groups)
    visible = """
        select customer.*, entity_members.entity_id as _entity_id, null::date as _date
        from graph.customer inner join resolution.entity_members using (record_key) where source <> 'crm'"""
    with connect(entities.root) as con:
        rows = con.sql(golden_records(Survival.read(con), visible)).to_arrow_table().to_pylist()
    check(rows, list(filter(None, ([key for key in group if "crm" not in key] for group in groups))))


def test_without_updated_at_the_record_that_changed_last_is_the_latest(entities):
    entities.run(1, "ab", {"a": {"name": "Ann"}, "b": {"name": "Anna"}})
    entities.run(2, "ab", {"a": {"name": "Ann"}, "b": {"name": "Anne"}})
    named = "select name, name_record_key, label from resolution.entities join graph.entity using (entity_id)"
    assert entities.query(named, 1) == [("Ann", "bank:a", "Ann")]
    assert entities.query(named) == [("Anne", "bank:b", "Anne")]


def test_earlier_dates_keep_their_values_when_a_rule_starts_or_stops_giving_lists(entities):
    values = {"a": {"phone": "2"}, "b": {"phone": "1"}, "c": {"phone": "3"}}
    phones = "select phone from resolution.entities order by all"
    entities.run(1, "ab c", values)
    entities.run(2, "ab c", values, [("*", "all_distinct", None)])
    assert entities.query(phones) == [(["1", "2"],), (["3"],)]
    assert entities.query(phones, 1) == [(["2"],), (["3"],)]
    entities.run(3, "ab c", values)
    assert entities.query(phones) == entities.query(phones, 1) == [("2",), ("3",)]


def test_bad_rules_are_refused_by_line(entities):
    rules = [
        ("phon", "latest", None),
        ("city|address", "source_precedence", None),
        ("city", "source_precedence", "bnak"),
        ("other_phones", "longest", None),
    ]
    with pytest.raises(Refusal) as refusal:
        entities.run(1, "ab", rules=rules)
    assert re.findall(r"survival.csv line (\d: \w+ \w+ \w+)", str(refusal.value)) == [
        "2: phon is not",
        "3: fill in sources",
        "4: city has a",
        "4: bnak is not",
        "5: other_phones is a",
    ]


def test_a_source_column_called_entity_id_is_shown_under_another_name(entities):
    ids = entities.run(1, "ab c", {"b": {"entity_id": "X"}, "c": {"entity_id": "Y"}})
    shown = entities.query("select source_entity_id, entity_id from resolution.entities")
    assert dict(shown) == {"X": ids["a"], "Y": ids["c"]}
