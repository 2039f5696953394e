"""What a rule may say, and what the shipped rules find."""

import json
import math
import random
import re
from datetime import datetime, timedelta
from itertools import combinations
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from dbt_project import DbtProject
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.history import alerts_over
from fincrime_graph.detect.monitoring.reading import checked_rules
from fincrime_graph.detect.monitoring.rules import ALERTS, alerts_query, prepare
from fincrime_graph.detect.stream.messages import EVENTS
from fincrime_graph.errors import Refusal

_PARTS = re.split(
    r"^-- (\w+): (.*)\n", Path(__file__).with_name("monitoring_rules.txt").read_text(), flags=re.M
)
CASES = {
    name: (outcome, sql) for name, outcome, sql in zip(_PARTS[1::3], _PARTS[2::3], _PARTS[3::3], strict=True)
}
ACCEPTED = [name for name, (outcome, _) in CASES.items() if outcome.startswith(("eager", "waits"))]
SHIPPED = ["distant_transactions", "velocity", "entity_velocity"]
START = datetime(2024, 1, 1, 23, 50)
# A and B are one entity's, by two records that both hold A. B is joint with C's holder. Nobody holds D.
HOLDERS = [("A", "1", 1), ("A", "2", 1), ("B", "2", 1), ("B", "3", 3), ("C", "3", 3)]
KIN = {"A": "AB", "B": "ABC", "C": "BC", "D": "D"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("rules"))
    for name, (_, sql) in CASES.items():
        sql = re.sub(r"\bT\b", "{{ ref('transactions') }}", sql)
        project.write(
            f"models/monitoring/{name}.sql", "{{ config(meta={'look_back': '10 minutes'}) }}\n" + sql
        )
    return ProjectFiles(project.root)


@pytest.fixture(scope="module")
def rules(files):
    return {rule.name: rule for rule in checked_rules(files, Functions(), ACCEPTED + SHIPPED)}


@pytest.fixture(scope="module")
def con(files, rules):
    with duckdb.connect(config={"threads": 1}) as con:
        prepare(con, files.root, files.root / "absent", list(rules.values()))
        con.executemany(
            """insert into published.account_holders (account_id, account_key, customer_id, customer_key)
            values ($1, 'bank:' || $1, $2, 'bank:' || $2)""",
            [holder[:2] for holder in HOLDERS],
        )
        members = {(f"bank:{customer}", entity) for _, customer, entity in HOLDERS}
        con.executemany(
            "insert into published.entity_members (record_key, entity_id) values (?, ?)", [*members]
        )
        yield con


def event(id, seconds, account="A", amount=-1, **more):
    ts = START + timedelta(seconds=seconds)
    return {"transaction_id": str(id), "ts": ts, "account_id": account, "amount": amount, **more}


def alerts(con, rule, events):
    con.register("events", pa.Table.from_pylist(events, EVENTS))
    found = con.execute(alerts_query(rule, rule.over("events")) + " order by ts, alert_id").to_arrow_table()
    assert found.schema == ALERTS
    return found.to_pylist()


def busy(seed, count=120, minutes=60):
    dice = random.Random(seed)
    places = [
        {},
        {"lat": 1.0},
        *({"lat": dice.uniform(0, 0.02), "lon": dice.uniform(0, 0.02)} for _ in range(8)),
    ]
    return [
        event(
            n,
            30 * dice.randrange(2 * minutes),
            dice.choice("ABCD"),
            dice.randint(-99, 99),
            **dice.choice(places),
        )
        for n in range(count)
    ]


@pytest.mark.parametrize("name", [name for name in CASES if name not in ACCEPTED])
def test_what_cannot_be_streamed_is_refused_by_name(files, name):
    with pytest.raises(Refusal, match=f"models/monitoring/{name}.sql: .*{re.escape(CASES[name][0])}"):
        checked_rules(files, Functions(), [name])


@pytest.mark.parametrize("name", ACCEPTED + SHIPPED)
def test_an_accepted_rule_needs_no_more_than_it_says(con, rules, name):
    rule, events = rules[name], busy(name, 400 if "velocity" in name else 120)
    if name in CASES:
        assert f"{'eager' if rule.is_eager else 'waits'} {rule.key}" == CASES[name][0]
    whole = alerts(con, rule, events)
    assert whole
    for account in "AB":
        first, last = START + timedelta(minutes=20), START + timedelta(minutes=45)
        accounts = KIN[account] if rule.key == "entity" else account
        part = [
            e for e in events if e["account_id"] in accounts and first - rule.look_back <= e["ts"] <= last
        ]
        found = alerts(con, rule, part[::-1])
        own = [
            [a for a in each if a["account_id"] == account and first <= a["ts"] <= last]
            for each in (found, whole)
        ]
        assert own[0] == own[1]
    for alert in whole:
        accounts = KIN[alert["account_id"]] if rule.key == "entity" else alert["account_id"]
        near = [
            e
            for e in events
            if e["account_id"] in accounts and alert["ts"] - rule.look_back <= e["ts"] <= alert["ts"]
        ]
        assert len(near) >= rule.least_transactions
    if rule.is_eager:
        assert all(alert in whole for alert in alerts(con, rule, events[::2]))


def test_the_fewest_transactions_of_an_alert_are_known_only_where_a_count_is_of_transactions(rules):
    assert [rules[name].least_transactions for name in SHIPPED] == [2, 10, 6]
    assert {rule.least_transactions for name, rule in rules.items() if name.startswith("counts_of")} == {1}


def test_a_severity_is_one_of_the_four(con, rules):
    found = alerts(con, rules["other_severity"], [event(1, 0, amount=-1), event(2, 1, amount=1)])
    assert [alert["severity"] for alert in found] == ["critical", "medium"]


def test_no_rule_can_make_duckdb_download_an_extension(con):
    assert con.sql("select current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]


def test_a_join_must_declare_its_look_back_and_a_filter_need_not(project):
    project.write(
        "models/monitoring/plain.sql", "select account_id, transaction_id, ts from {{ ref('transactions') }}"
    )
    joined = re.sub(r"\bT\b", "{{ ref('transactions') }}", CASES["between_forwards"][1])
    project.write("models/monitoring/joined.sql", joined)
    files = ProjectFiles(project.root)
    assert checked_rules(files, Functions(), ["plain"])[0].look_back == timedelta(0)
    with pytest.raises(Refusal, match=r"does not declare how far back.*'look_back': '10 minutes'"):
        checked_rules(files, Functions(), ["joined"])


@pytest.mark.parametrize(
    ("file", "text", "problem"),
    [
        ("a.sql", "create macro stale(t) as t < now();", "reads the clock"),
        ("a.sql", "create macro peek(a) as (select max(ts) from inputs.transactions)", "only its arguments"),
        ("a.sql", "create macro total(a) as sum(a)", "only its arguments"),
        ("a.sql", "create table t as select 1", "must be `create macro"),
        ("a.py", "def half(x):\n    return x / 2", "give half a type"),
        ("a.py", "import absent_module", "fails to load"),
    ],
)
def test_a_function_that_a_rule_could_not_trust_is_refused(tmp_path, file, text, problem):
    (tmp_path / "dbt_project.yml").touch()
    (tmp_path / "udfs").mkdir()
    (tmp_path / "udfs" / file).write_text(text)
    with pytest.raises(Refusal, match=f"udfs/{file}: .*{re.escape(problem)}"):
        Functions.read(ProjectFiles(tmp_path))


def km(one, other):
    a, b, c, d = (math.radians(each[name]) for each in (one, other) for name in ("lat", "lon"))
    h = math.sin((c - a) / 2) ** 2 + math.cos(a) * math.cos(c) * math.sin((d - b) / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(h))


def test_distant_transactions_are_the_pairs_that_a_loop_finds(con, rules):
    events = busy(1, 300)
    placed = sorted((e for e in events if "lon" in e), key=lambda e: (e["ts"], e["transaction_id"]))
    expected = {
        (b["transaction_id"], a["transaction_id"]): round(km(a, b), 3)
        for a, b in combinations(placed, 2)
        if a["account_id"] == b["account_id"] and b["ts"] - a["ts"] <= timedelta(minutes=10) and km(a, b) > 1
    }
    found = alerts(con, rules["distant_transactions"], events)
    assert len(found) == len(expected) > 100
    pairs = {(a["transaction_id"], a["related_transaction_id"]): json.loads(a["evidence"]) for a in found}
    assert {pair: evidence["distance_km"] for pair, evidence in pairs.items()} == expected


def test_distant_transactions_at_their_edges(con, rules):
    online = ["online", " ONLINE ", "On-Line", "card_online", "eCommerce", "e-com", "Internet", "WEB", "CNP"]
    pairs = {
        "ten minutes": ({}, 600, {"lat": 1.0}),
        "a microsecond more": ({}, 600.000001, {"lat": 1.0}),
        "at once": ({}, 0, {"lat": 1.0}),
        "just over": ({}, 1, {"lat": 0.008994}),
        "just under": ({}, 1, {"lat": 0.008993}),
        "antimeridian": ({"lon": 179.999}, 1, {"lon": -179.999}),
        "antipode": ({"lat": 0.08}, 1, {"lat": -0.08, "lon": 180.0}),
        "telecom": ({"channel": "telecom"}, 1, {"lat": 1.0, "channel": "offline"}),
        **{channel: ({"channel": channel}, 1, {"lat": 1.0}) for channel in online},
        "second online": ({}, 1, {"lat": 1.0, "channel": "online"}),
    }
    events = [
        event(n, n * seconds, account, **{"lat": 0.0, "lon": 0.0} | place)
        for account, (first, seconds, second) in pairs.items()
        for n, place in enumerate([first, second])
    ]
    found = {
        a["account_id"]: json.loads(a["evidence"]) for a in alerts(con, rules["distant_transactions"], events)
    }
    assert found.keys() == {"ten minutes", "at once", "just over", "antipode", "telecom"}
    assert found["ten minutes"] == {"distance_km": 111.195, "speed_kmh": 667.2, "seconds_apart": 600}
    assert found["at once"] == {"distance_km": 111.195, "speed_kmh": 400301.7, "seconds_apart": 0}


def test_two_sources_accounts_with_one_id_stay_apart(con, rules):
    rows = """(
        select 'A' as account_id, source || ':A' as account_key, id as transaction_id, lat, 0.0 as lon,
            timestamp '2024-01-01' + to_seconds(length(source)) as ts, 'card' as channel
        from (values ('bank', '1', 0), ('bank', '2', 1), ('cards', '1', 2), ('cards', '2', 3)) as _(source, id, lat))"""
    found = con.sql(alerts_over(rules["distant_transactions"], rows, {}, None)).to_arrow_table()
    assert sorted(found["account_key"].to_pylist()) == ["bank:A", "cards:A"]
    assert len(found["alert_id"].unique()) == 2


def test_a_burst_gives_one_alert_and_so_does_a_joint_account(con, rules):
    payroll = [event(f"{n:02}", 0) for n in range(30)]
    takings = [event(n, n, "C", 5) for n in range(30)]
    burst = [event(n, n, "D") for n in range(30)]
    found = alerts(con, rules["velocity"], payroll + takings + burst)
    assert [(a["account_id"], a["transaction_id"]) for a in found] == [("A", "29"), ("D", "9")]

    spread = [event(n, n, account) for n, account in enumerate("ACBBBBBBB")]
    (alert,) = alerts(con, rules["entity_velocity"], spread)
    assert (alert["account_id"], alert["transaction_id"], alert["evidence"]) == ("B", "6", '{"payments":6}')
    assert not alerts(con, rules["entity_velocity"], payroll)
