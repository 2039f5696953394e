"""Rules in real dbt runs: two dates of one small bank, with a stream beside them."""

import json
import random
from datetime import date, datetime, timedelta

import duckdb
import pyarrow as pa
import pytest

from dbt_project import DbtProject
from effort import thorough
from event_time_support import RULES, as_line
from fincrime_graph.detect.monitoring import backtest
from fincrime_graph.detect.monitoring.rules import alerts_query, prepare, read_rules
from fincrime_graph.detect.stream.messages import EVENTS
from fincrime_graph.detect.stream.replay import replay
from fincrime_graph.detect.stream.store import Kind, open_store
from fincrime_graph.explore.investigate.directory import Directory
from fincrime_graph.privacy.access import open_session, querying
from fincrime_graph.privacy.access.users import Denied
from fincrime_graph.privacy.lineage.trace import trace
from fincrime_graph.run.trial.verify import verify

MIDNIGHT = datetime(2024, 1, 2)
COLUMNS = "transaction_id,ts,account_id,amount,lat,lon,counterparty_name"
ACCOUNTS = ["A1", "A2", "A3", "A4", "U5", "unknown"]
AFTER_CREDITS = ("after_a_credit", "after_an_entitys_credit")
OWN_RULE = """
    {{ config(meta={'severity': 'low'}) }}
    select t.account_id, transaction_id, ts, doubled(amount) as twice, initial(counterparty_name) as letter, t.currency
    from {{ ref('transactions') }} as t join {{ ref('accounts') }} as a using (account_id)
    where a.account_type = 'watched' and amount < -{{ rule_setting('least') }}
"""


def scattered(seed, count, minutes):
    dice = random.Random(seed)
    return [
        row(
            f"{seed}{n}",
            dice.choice(ACCOUNTS),
            dice.randint(*minutes),
            dice.choice([None, 0, 0, 1]),
            -dice.randint(1, 99),
        )
        for n in range(count)
    ]


def row(id, account, minutes, lat, amount=-1):
    values = (id, MIDNIGHT + timedelta(minutes=minutes), account, amount, lat, 0, "Quill Traders")
    return dict(zip(COLUMNS.split(","), values, strict=True))


def land(project, day, rows, holders, watched):
    lines = [",".join("" if value is None else str(value) for value in each.values()) for each in rows]
    project.land("bank", day, "transactions.csv", "\n".join([COLUMNS, *lines]))
    project.land("bank", day, "account_holders.csv", "\n".join(["account_id,customer_id", *holders.split()]))
    accounts = [
        f"{name},{'watched' if name == watched else 'plain'},GBP,{'US' if name == 'U5' else 'GB'},2001-01-01"
        for name in [*ACCOUNTS[:-1], "late", "fixed", "night"]
    ]
    project.land(
        "bank",
        day,
        "accounts.csv",
        "\n".join(["account_id,account_type,currency,jurisdiction,closed_on", *accounts]),
    )


def on_stream(project, rows):
    """The alerts of one pass over these rows, as the stream finds them."""
    rules = read_rules(project.root)
    with duckdb.connect() as con:
        prepare(con, project.root, project.warehouse, rules)
        con.register("events", pa.Table.from_pylist(rows, EVENTS))
        return pa.concat_tables(
            con.sql(alerts_query(rule, rule.over("events"))).to_arrow_table() for rule in rules
        )


def stream(project, rows):
    alerts = on_stream(project, rows)
    with open_store(project.warehouse, create=True) as store, store.writing():
        store.append(Kind.alerts, store.next_sequence(), alerts)
    return alerts


def as_rows(alerts):
    return sorted(tuple(alert.values()) for alert in alerts.to_pylist())


def seen(project, user, sql):
    with querying(project.warehouse, user, sql) as read:
        return read.con.execute(sql).fetchall()


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("monitoring"))
    project.write("models/monitoring/watched.sql", OWN_RULE)
    for name in AFTER_CREDITS:
        project.write(f"models/monitoring/{name}.sql", RULES[name])
    project.write("udfs/own.sql", "-- Twice.\ncreate macro doubled(x) as 2 * x;")
    project.write("udfs/own.py", "def initial(name: str) -> str:\n    return name[0]")
    project.seed("rule_settings", "watched,least,50,")
    project.seed("users", "gwen,investigator,GB,*", "una,investigator,GB|-,*")
    names = "1,Ada Quill,GB\n2,Boris Venn,GB\n3,Cleo Marsh,GB\n4,Dov Ostrander,US"
    project.land("bank", "2024-01-01", "customers.csv", f"customer_id,full_name,jurisdiction\n{names}")

    first = scattered("a", 250, (-100, -1)) + scattered("z", 12, (-900, -200))
    first += [row("n1", "night", -5, 0), row("l1", "late", -60, 0), row("l3", "late", -50, 0)]
    first += [row("f1", "fixed", -60, 0), row("f2", "fixed", -59, 1)]
    land(project, "2024-01-01", first, "A1,1 A2,1 A2,2 A3,2 A4,3 U5,3", "A1")
    project.run("2024-01-01")
    project.first = as_rows(on_stream(project, first))

    second = [row("n2", "night", 5, 1), row("l2", "late", -55, 1), row("f2", "fixed", -30, 1)]
    # A4 and U5 get nothing new, but their holders change.
    second += [each for each in scattered("b", 120, (-20, 40)) if each["account_id"] in ("A1", "unknown")]
    second += [each | {"amount": 5} for each in first[:20] if each["account_id"] == "A1"]
    project.rows = list({each["transaction_id"]: each for each in first + second}.values())
    only_streamed = [row("s1", "stranger", 0, 0), row("s2", "stranger", 1, 1)]
    project.streamed = stream(project, [*only_streamed, row("n1", "night", -5, 0), second[0]])
    stream(project, [*only_streamed, row("x1", "unknown", -2000, None)])
    project.before = project.query(
        "select transaction_id, raised_by from monitoring.raised_alerts where account_id in ('night', 'stranger')"
    )
    project.strangers = [
        seen(project, user, "from monitoring.alerts where account_id = 'stranger'")
        for user in ("gwen", "una")
    ]
    land(project, "2024-01-02", second, "A1,1 A2,1 A2,2 A3,2 A4,3 U5,4", "A3")
    project.run("2024-01-02")
    return project


def test_a_delta_run_has_the_alerts_of_one_pass_and_the_streams(bank):
    expected = {*as_rows(on_stream(bank, bank.rows)), *as_rows(bank.streamed)}
    assert bank.query("from monitoring.alerts order by alert_id") == sorted(expected)
    rules = {"distant_transactions", "velocity", "entity_velocity", "watched", *AFTER_CREDITS}
    assert {alert[1] for alert in expected ^ {*bank.first}} == rules
    assert {*bank.first} - expected
    assert bank.query("""
        select transaction_id, related_transaction_id, raised_by from monitoring.raised_alerts
        where account_id in ('night', 'late', 'fixed', 'stranger') order by all""") == [
        ("l2", "l1", "run"),
        ("l3", "l2", "run"),
        ("n2", "n1", "both"),
        ("s2", "s1", "stream"),
    ]


def test_a_replay_gives_the_alerts_of_the_runs(bank, tmp_path):
    file, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    file.write_text("\n".join(map(as_line, bank.rows)))
    replay(file, output, bank.root, bank.warehouse)
    replayed = sorted(tuple(json.loads(line).values()) for line in output.read_text().splitlines())
    daily = bank.query("""
        from monitoring.alerts semi join (from monitoring.raised_alerts where raised_by <> 'stream') using (alert_id)
        order by alert_id""")
    assert replayed == [
        (*ids, f"{ts:%Y-%m-%dT%H:%M:%S.%f}Z", severity, json.loads(evidence))
        for *ids, ts, severity, evidence in daily
    ]


def test_an_earlier_date_has_its_own_alerts(bank):
    assert bank.query("from monitoring.alerts order by alert_id", as_of="2024-01-01") == bank.first


def test_the_streams_alerts_show_before_the_next_run(bank):
    assert sorted(bank.before) == [("n2", "stream"), ("s2", "stream")]
    assert [len(rows) for rows in bank.strangers] == [0, 1]


def test_each_alert_is_an_event_on_its_account_and_its_page(bank):
    linked = bank.query("""
        select event_id, account.account_id from graph.event
        join graph.has_event on event.node_id = target_node_id join graph.account on account.node_id = source_node_id
        order by all""")
    assert linked == bank.query("select alert_id, account_id from monitoring.alerts order by all")
    with open_session(bank.warehouse, "analyst") as session:
        session.show()
        (alert,) = Directory.read(session.con, session.manifest).alerts.find("account_key", ["bank:night"])
    assert (alert["title"], alert["severity"]) == ("distant_transactions", "high")
    assert json.loads(alert["evidence"])["distance_km"] == 111.195


def test_an_alerts_event_is_traced_to_its_transaction(bank):
    ((key,),) = bank.query("select record_key from monitoring.raised_alerts where transaction_id = 'n2'")
    with open_session(bank.warehouse, None) as session:
        origins = trace(session, "event", [key]) + trace(session, "has_event", [key])
    assert {(each.file, each.line) for each in origins} == {("bank/2024-01-02/transactions.csv", 2)}


def test_restricted_users_see_their_accounts_alerts_and_no_hidden_evidence(bank):
    own = "select alert_id from monitoring.alerts where account_id not in ('U5', 'unknown', 'stranger') order by 1"
    assert seen(bank, "gwen", "select alert_id from monitoring.alerts order by 1") == bank.query(own)
    blank = "select distinct rule from monitoring.alerts where evidence is null order by 1"
    assert seen(bank, "gwen", blank) == [("after_an_entitys_credit",), ("entity_velocity",), ("watched",)]
    past = seen(bank, "gwen", "select distinct account_id from history.monitoring__raised_alerts")
    assert ("fixed",) in past and ("U5",) not in past

    evidence = "select distinct evidence from monitoring.alerts where rule = 'watched'"
    assert seen(bank, "analyst", evidence) == [('{"twice":null,"letter":null,"currency":null}',)]
    shown = json.loads(bank.query(evidence)[0][0])
    assert (shown["letter"], shown["currency"]) == ("Q", "GBP") and shown["twice"] < -100


def test_a_back_test_compares_another_setting_with_what_is_published(bank):
    def tried(user, rule, settings, first=None):
        with open_session(bank.warehouse, user) as session:
            backtest.backtest(session, bank.root, rule, settings, first, None)
            return session.con.sql(
                f"select sum(alerts), sum(new), sum(dropped) from ({backtest.BY_DAY})"
            ).fetchone()

    ((count,),) = bank.query("select count(*) from monitoring.alerts where rule = 'entity_velocity'")
    assert tried("admin", "entity_velocity", {}) == (count, 0, 0)
    ((all_today, slow),) = bank.query("""
        select count(*), count(*) filter ((evidence ->> 'speed_kmh')::double < 1000 or account_id = 'stranger')
        from monitoring.alerts where rule = 'distant_transactions' and ts >= '2024-01-02'""")
    assert slow > 1
    faster = tried(None, "distant_transactions", {"min_speed_kmh": "1000"}, date(2024, 1, 2))
    assert faster == (all_today - slow, 0, slow)
    with pytest.raises(Denied):
        tried("analyst", "velocity", {})


def test_a_rebuild_is_equal(bank):
    found = verify(bank.root, bank.warehouse)
    assert found.is_equal, found
    assert "monitoring.raised_alerts" in found.compared


def test_a_rule_with_an_unknown_column_stops_the_run_before_it_loads(bank):
    rule = bank.write(
        "models/monitoring/typo.sql",
        "select account_id, transaction_id, ts, amuont from {{ ref('transactions') }}",
    )
    printed = bank.run("2024-01-03", ok=False).stdout
    rule.unlink()
    assert "models/monitoring/typo.sql" in printed and "amuont" in printed and " OK created" not in printed


@thorough
def test_erasure_and_a_removed_rule_take_their_alerts_and_a_rewind_keeps_the_streams(bank):
    assert "velocity" not in bank.fcg("subject", "report", "bank:3").stdout
    assert bank.query("from monitoring.alerts where account_id = 'A4'")
    with open_store(bank.warehouse) as store, store.writing():
        # As the stream does with old alerts that a run has taken.
        for sequence in store.sequences(Kind.alerts):
            store.put(Kind.alerts, sequence, pa.table({}))
    stream(bank, [row("e1", "A4", 0, 0), row("e2", "A4", 1, 1)])
    bank.fcg("subject", "erase", "bank:3", "--reason", "asked")
    (bank.root / "models/monitoring/watched.sql").unlink()
    bank.run("2024-01-01", "--full-refresh", rewind=True)
    for table in (
        "history.monitoring__raised_alerts",
        "monitoring.streamed_alerts",
        "history.graph__event",
        "monitoring.alerts",
    ):
        assert not bank.query(f"from {table} where account_id = 'A4'")
    assert not bank.query("from monitoring.alerts where rule = 'watched' or account_id = 'late'")
    assert bank.query("select transaction_id from monitoring.alerts where account_id = 'stranger'") == [
        ("s2",)
    ]
