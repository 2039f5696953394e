"""The stream's store and the worker's small parts, without a broker."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import date, timedelta
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pytest

from dbt_project import ROOT
from fincrime_graph.detect.monitoring.rules import ALERTS, prepare, read_rules
from fincrime_graph.detect.stream import offsets, pace, progress, upkeep
from fincrime_graph.detect.stream.continuity import Sight
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.erasure import erase_from_stream
from fincrime_graph.detect.stream.letters import Letters, Parcel
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.replica import Replica
from fincrime_graph.detect.stream.results import read_alerts
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.store import FILE, Kind, joined, open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.rights.entries import Erasure, Mark, key_digest
from fincrime_graph.privacy.rights.phrases import phrase_digest
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keys import NO_KEY, Key
from fincrime_graph.storage.ledger import open_ledger
from worker_support import START, message, read_scores

CANARY = "Qxzwvkanary"
DAY = 86_400 * 10**6


def events(*messages):
    return Decoder().decode(messages).events


def has(root, text):
    return any(text.encode() in path.read_bytes() for path in root.rglob("*") if path.is_file())


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path, create=True) as store:
        yield store


def test_a_worker_that_lost_a_partition_or_its_place_stores_nothing(store, tmp_path):
    mine = offsets.claim(store, "one", [0, 1])
    with store.writing():
        offsets.advance(store, "one", mine, {0: 5})
    assert offsets.claim(store, "other", [0]) == {0: 5}
    for owner, before in [("one", {0: 5, 1: None}), ("other", {0: 4})]:
        with pytest.raises(offsets.Fenced), store.writing():
            store.append(Kind.alerts, 1, events(message(0, "A", "T")))
            offsets.advance(store, owner, before, {0: 9})
    assert offsets.positions(store) == {0: 5, 1: None}
    assert read_alerts(tmp_path) is None


def test_merged_batches_are_read_from_any_one_on(store, tmp_path):
    row = events(message(0, "A", "T"))
    with store.writing():
        store.note("sequence", 100)
        for sequence in range(1, 101):
            store.append(Kind.alerts, sequence, row)
        store.rows("insert into outbox values (91, 0, null)")
        upkeep.tidy(store, Settings(), 0, 0)
    assert store.sequences(Kind.alerts) == list(range(90, 101))
    for after in (0, 37, 90, 99):
        assert read_alerts(tmp_path, after)["sequence"].to_pylist() == list(range(after + 1, 101))


def test_only_what_is_sent_and_no_longer_needed_is_dropped(store):
    def kept(horizon=0, taken=0, most_scores=100):
        with store.writing():
            upkeep.tidy(store, Settings(most_scores=most_scores), horizon, taken)
        return {kind.name: [days[n] for n in store.sequences(kind)] for kind in Kind if kind != Kind.mark}

    row, now = events(message(0, "A", "T")), int(time.time() * 1e6)
    days = {now - day * DAY: day for day in (9, 8, 2, 1)}
    with store.writing():
        store.next_sequence()
        for sequence in days:
            for kind in set(Kind) - {Kind.mark}:
                store.append(kind, sequence, row)
        store.rows("insert into outbox values (?, 0, null)", now - 8 * DAY)
    every = [9, 8, 2, 1]
    assert kept() == {"events": every, "scores": [8, 2, 1], "alerts": every, "dead_letters": [8, 2, 1]}
    store.rows("delete from outbox")
    ts = row["ts"][0].value
    assert kept(ts, now - 9 * DAY) == {
        "events": every,
        "scores": [2, 1],
        "alerts": [8, 2, 1],
        "dead_letters": [],
    }
    assert kept(ts + 1, now, most_scores=1) == {
        "events": [],
        "scores": [1],
        "alerts": [2, 1],
        "dead_letters": [],
    }


def test_old_counts_stay_in_the_totals(store, tmp_path):
    for age in (2, 5000, 9000):
        progress.count(store, progress.Counts(messages=30, late=1), int(time.time()) - age)
        progress.fold_counts(store)
    found = progress.read_progress(tmp_path)
    assert (found.totals, len(found.seconds)) == (progress.Counts(messages=90, late=3), 1)
    assert len(store.rows("select * from counts")) == 2


def test_a_change_of_key_leaves_nothing_readable_and_stops_the_worker(store, tmp_path, monkeypatch):
    with store.writing():
        store.append(Kind.scores, 1, events(message(0, CANARY, "T")))
    assert has(tmp_path, CANARY)
    former = NO_KEY
    for key in (Key.new(), Key.new()):
        change_key(tmp_path, former, key, print)
        assert not has(tmp_path, CANARY)
        with pytest.raises(Refusal, match="is encrypted with the key"):
            read_scores(tmp_path)
        monkeypatch.setenv("FCG_KEY", key.text())
        assert read_scores(tmp_path)["account_id"].to_pylist() == [CANARY]
        assert not (former and has(tmp_path / "stream", former.id))
        former = key
    with pytest.raises(Refusal, match="is encrypted with the key"), store.writing():
        pass


def test_changed_bytes_and_a_lost_mark_are_found_and_stop_a_change_of_key(store, tmp_path):
    with store.writing():
        store.append(Kind.events, 1, events(message(0, "A", "T")))
    assert "lost their mark" in upkeep.problems(tmp_path)[0]
    store.put_bytes(Kind.mark, 0, b"{}")
    assert upkeep.problems(tmp_path) == []
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        db.execute("update parts set data = zeroblob(length(data)) where kind = 'events'")
    assert "were changed after" in upkeep.problems(tmp_path)[0]
    with pytest.raises(Refusal, match="were changed after"):
        change_key(tmp_path, NO_KEY, Key.new(), print)


def test_an_erasure_reaches_every_byte_and_a_running_worker(store, tmp_path):
    rules, con, name = read_rules(ROOT), duckdb.connect(), f"Zed {CANARY}"
    prepare(con, ROOT, tmp_path, rules)
    batch = events(
        message(0, CANARY, "own"),
        message(1, "B", "by number", counterparty_account_id=CANARY, counterparty_name="Z. Q."),
        message(2, "B", "by name", counterparty_name=name.upper()),
        message(3, "B", "by match", counterparty_name="Zeddy"),
        message(4, "B", "other", counterparty_name="Ann Other"),
    )
    evidence = json.dumps({"payee": name, "accounts": [CANARY, "B"]})
    alerts = pa.table({"ts": [START] * 2, "account_id": [CANARY, "B"], "evidence": [evidence] * 2})
    replica = Replica(store, lambda: Engine(rules, con, timedelta(minutes=1)))
    with store.writing():
        sequence = replica.save(replica.engine.process(batch).accepted)
        store.append(Kind.scores, sequence, batch.select(["ts", "account_id"]))
        store.append(Kind.alerts, sequence, alerts)
        store.append(
            Kind.dead_letters, sequence, pa.table({"key": [b"k"], "value": [name.encode()], "offset": [7]})
        )
    marks = {Mark.account: [key_digest(f"bank:{CANARY}")], Mark.phrase: [phrase_digest(name)]}
    erasure = Erasure(
        date(2024, 1, 4), "admin", marks | {Mark.payment: [key_digest("bank:by match\x1fbank:B")]}
    )
    with open_ledger(tmp_path, create=True) as ledger:
        ledger.append([erasure.to_entry("Asked")])

    erase_from_stream(tmp_path, [erasure])

    assert not has(tmp_path, CANARY) and not has(tmp_path, CANARY.upper())
    left = joined(list(store.tables(Kind.events)))
    assert left["counterparty_name"].to_pylist() == [None, None, None, "Ann Other"]
    assert [json.loads(each.as_py()) for each in read_alerts(tmp_path)["evidence"]] == [
        {"payee": "xxx xxx", "accounts": ["xxx", "B"]}
    ]
    assert store.get(Kind.dead_letters, sequence)["offset"].to_pylist() == [7]
    with store.writing():
        replica.catch_up()
    assert replica.engine.size[0] == 4
    again = events(message(0, CANARY, "own"), message(86_400, CANARY, "news"))
    assert replica.erased.sift(again)[0]["transaction_id"].to_pylist() == ["news"]


def test_batches_grow_with_a_backlog_and_shrink_when_slow():
    steps, sizes = pace.Pace(Settings(largest_batch=5000)), []
    for is_full, seconds in [(True, 0.1)] * 4 + [(True, 3), (False, 0.01), (True, 1)]:
        steps.note(steps.most if is_full else 10, seconds)
        sizes.append(steps.most)
    assert sizes == [2000, 4000, 5000, 5000, 2500, 2500, 2500]


def test_only_a_partition_that_is_read_to_its_end_is_idle_and_none_runs_far_ahead():
    sight = Sight(1, {0: 10, 1: 10, 2: 10, 3: 0}, {0: 99, 1: 99, 2: 1, 3: 99})
    positions, times = {0: 10, 1: 9, 2: 10, 3: None}, {0: 2 * pace.LEAD, 1: 0, 2: pace.LEAD}
    assert pace.idle(sight, positions, 30) == {0, 3}
    assert pace.ahead(sight, positions, times, pace.MANY_EVENTS) == {0}
    assert pace.ahead(sight, positions, times, 10) == set()
    assert pace.ahead(sight, positions | {1: 10}, times, pace.MANY_EVENTS) == set()


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("FCG_STREAM_BROKERS", "", "No broker is configured. Give --brokers"),
        ("FCG_STREAM_LATENESS_SECONDS", "-1", "not negative"),
        ("FCG_STREAM_LATENESS_SECONDS", "nan", "not negative"),
        ("FCG_STREAM_LARGEST_BATCH", "1.5", "whole number"),
        ("FCG_STREAM_LARGEST_BATCH", "0", "above 0"),
        ("FCG_STREAM_START", "now", "earliest or latest"),
        ("FCG_STREAM_ALERTS_TOPIC", "transactions", "are the same"),
        ("FCG_STREAM_TOPIC", "^all.*", "only letters"),
        ("FCG_KAFKA_REQUEST_REQUIRED_ACKS", "0", "the worker's own"),
        ("FCG_KAFKA_ISOLATION_LEVEL", "read_uncommitted", "the worker's own"),
    ],
)
def test_bad_settings_are_refused(monkeypatch, variable, value, said):
    monkeypatch.setenv("FCG_STREAM_BROKERS", "never used")
    monkeypatch.setenv(variable, value)
    with pytest.raises(Refusal, match=said):
        Settings.from_environment().check()


def test_kafkas_properties_pass_through_and_are_never_shown(monkeypatch):
    monkeypatch.setenv("FCG_KAFKA_SASL_PASSWORD", CANARY)
    monkeypatch.setenv("FCG_KAFKA_LOG_LEVEL", "6")
    settings = Settings.from_environment(topic="given", brokers=None)
    assert (settings.kafka, settings.topic) == ({"sasl.password": CANARY, "log_level": "6"}, "given")
    assert CANARY not in repr(settings)


def test_no_alert_is_too_large_for_a_broker():
    evidence = ['{"n":1}', json.dumps({"ids": "x" * 2_000_000}), '{"n":3}']
    alerts = pa.Table.from_pylist([{"account_id": "A", "evidence": each} for each in evidence], ALERTS)
    holders = pa.array([[{"name": "Ann"}] * count for count in (1, 1, 100_000)])
    sent = []
    producer = SimpleNamespace(produce=lambda topic, value, key: sent.append(json.loads(value)))
    letters = Letters(Settings(), lambda alerts: alerts.append_column("customers", holders))
    letters.post(producer, Parcel({Kind.alerts: alerts}, []))
    assert [(alert["evidence"], alert["customers"]) for alert in sent] == [
        ({"n": 1}, [{"name": "Ann"}]),
        (None, [{"name": "Ann"}]),
        ({"n": 3}, None),
    ]
