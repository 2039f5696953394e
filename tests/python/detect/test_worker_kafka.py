"""Workers on a real Kafka broker, which are killed, frozen and cut off, against one pass of the rules."""

import json
import random
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest
from benchmarks.kafka import running
from confluent_kafka import Producer, TopicPartition

from fincrime_graph.detect.monitoring.rules import ALERTS
from fincrime_graph.detect.stream import continuity, offsets, outbox, upkeep
from fincrime_graph.detect.stream.broker import Broker
from fincrime_graph.detect.stream.letters import Letters
from fincrime_graph.detect.stream.passing import patiently
from fincrime_graph.detect.stream.progress import read_progress
from fincrime_graph.detect.stream.results import read_alerts
from fincrime_graph.detect.stream.store import Kind, open_store
from fincrime_graph.errors import Refusal
from java_support import java
from worker_support import (
    PARTITIONS,
    PATIENCE,
    START,
    WorkerProcess,
    committed,
    essence,
    generated,
    has_done,
    message,
    new_settings,
    one_pass,
    produce,
    read_scores,
    values,
)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with running(java("kafka", "-Xmx512m"), tmp_path_factory.mktemp("kafka")) as kafka:
        yield kafka


@pytest.fixture
def settings(kafka):
    settings = new_settings(kafka.address, idle_seconds=3600, largest_batch=200, fraud_threshold=0.001)
    kafka.create(settings.topic, PARTITIONS)
    return settings


@pytest.fixture
def start(demo, settings):
    shutil.rmtree(demo.warehouse / "stream", ignore_errors=True)
    workers = []
    yield lambda *args: workers.append(WorkerProcess(demo, settings, *args)) or workers[-1]
    for worker in workers:
        worker.kill()


@pytest.fixture(scope="module")
def stream(demo):
    accounts = demo.query("""
        select distinct account_id from inputs.account_holders
        inner join resolution.entity_members as members on customer_key = members.record_key
        qualify count(distinct account_id) over (partition by entity_id) > 1
        order by min(entity_id) over (partition by account_id), account_id limit 50""")
    messages = generated([account for (account,) in accounts] + ["UNKNOWN"], 2400, seed=1)
    expected = one_pass(demo, [value for _, value in messages])
    by_rule = Counter(rule for rule, *_ in expected)
    assert len(by_rule) == 3 and min(by_rule.values()) > 5
    return messages, expected


class Feeder(threading.Thread):
    """Produces a little at a time, so that a fault finds the worker at work, and never past `limit`."""

    def __init__(self, settings, messages):
        super().__init__(daemon=True)
        self._settings, self._messages, self.sent, self.limit = settings, messages, 0, 0
        self.start()

    def allow(self, share):
        self.limit = round(share * len(self._messages))

    def run(self):
        producer = Producer(
            {"bootstrap.servers": self._settings.brokers, "enable.idempotence": True, "log_level": 0}
        )
        while self.sent < len(self._messages):
            for partition, value in self._messages[self.sent : min(self.sent + 50, self.limit)]:
                producer.produce(self._settings.topic, value, partition=partition)
                self.sent += 1
            time.sleep(0.05)
        producer.flush(PATIENCE)


def read(demo):
    return read_progress(demo.warehouse).totals.messages


def check_each_once(demo, settings, stream):
    messages, expected = stream
    bad = sorted(value for _, value in messages if value.startswith(b"bad"))
    ids = sorted({json.loads(value)["transaction_id"] for _, value in messages if value not in bad})
    assert essence(read_alerts(demo.warehouse).to_pylist()) == expected
    assert essence(values(settings, settings.alerts_topic, len(expected))) == expected
    scored = values(settings, settings.scored_topic, len(ids))
    assert sorted(each["transaction_id"] for each in scored) == ids
    assert sorted(read_scores(demo.warehouse)["transaction_id"].to_pylist()) == ids
    frauds = sorted(each["transaction_id"] for each in scored if each["score"] > settings.fraud_threshold)
    found = values(settings, settings.fraud_topic, len(frauds))
    assert sorted(each["transaction_id"] for each in found) == frauds != []
    assert sorted(each.value() for each in committed(settings, settings.dead_letter_topic, len(bad))) == bad
    totals = read_progress(demo.warehouse).totals
    assert (totals.messages, totals.late, totals.alerts) == (len(messages), 0, len(expected))
    assert upkeep.problems(demo.warehouse) == []


def test_kills_at_random_moments_lose_and_double_nothing(demo, settings, start, stream):
    feeder, dice = Feeder(settings, stream[0]), random.Random(1)
    for share in (0.2, 0.4, 0.6, 0.8):
        worker, before = start(), read(demo)
        worker.until(lambda: "Reading partitions" in worker.log)  # noqa: B023
        feeder.allow(share)
        worker.until(lambda: read(demo) > before)  # noqa: B023
        time.sleep(dice.uniform(0, 0.4))
        worker.kill()
    feeder.allow(1)
    worker = start()
    worker.until(lambda: has_done(demo.warehouse, len(stream[0])), "the end of the stream")
    worker.stop()
    check_each_once(demo, settings, stream)


def test_two_workers_rebalance_and_a_frozen_one_changes_nothing(demo, settings, start, stream):
    def owners():
        with open_store(demo.warehouse) as store:
            return {owner for (owner,) in store.rows("select owner from partitions where owner is not null")}

    def work(share):
        before = read(demo)
        feeder.allow(share)
        second.until(lambda: read(demo) > before + 200)

    feeder, first = Feeder(settings, stream[0]), start()
    feeder.allow(0.2)
    first.until(lambda: read(demo))
    second = start()
    second.until(lambda: len(owners()) == 2, "a share for each")
    work(0.5)
    # Frozen within a transaction of its own, it would hold up the other for as long.
    with open_store(demo.warehouse) as store, store.writing():
        first.signal(signal.SIGSTOP, "stopped")
    second.until(lambda: len(owners()) == 1, "the takeover")
    work(0.7)
    first.signal(signal.SIGCONT, None)
    first.until(lambda: len(owners()) == 2, "the return")
    work(0.9)
    second.stop()
    feeder.allow(1)
    first.until(lambda: has_done(demo.warehouse, len(stream[0])), "the end of the stream")
    first.stop()
    check_each_once(demo, settings, stream)
    assert all("Stopped after" in each.log and "after 0 " not in each.log for each in (first, second))


def test_a_broker_outage_loses_and_doubles_nothing_and_a_new_topic_is_noticed(
    demo, kafka, settings, start, stream
):
    feeder, worker, other = Feeder(settings, stream[0]), start(), start()
    worker.until(lambda: all("Reading partitions" in each.log for each in (worker, other)))
    feeder.allow(0.8)
    worker.until(lambda: read(demo) > 400)
    kafka.kill()
    other.stop()
    worker.until(lambda: "does not answer" in worker.log)
    kafka.start()
    feeder.allow(1)
    worker.until(lambda: has_done(demo.warehouse, len(stream[0])), "the end of the stream")
    check_each_once(demo, settings, stream)

    recreate(kafka, settings.topic, PARTITIONS)
    assert worker.ended() == 1
    assert "made again" in worker.log and "--accept-gap" in worker.log


def recreate(kafka, topic, partitions):
    kafka.delete(topic)
    kafka.create(topic, partitions)


def begin(root, settings, accept_gap=False):
    with open_store(root, create=True) as store, closing(Broker(settings, PATIENCE, PATIENCE)) as broker:
        continuity.begin(store, broker, settings, accept_gap)
        return offsets.positions(store)


def test_deleted_offsets_and_a_new_topic_are_refused_until_accepted(kafka, settings, tmp_path):
    produce(settings, [(0, b"x")] * 3)
    assert begin(tmp_path, replace(settings, start="latest")) == {0: 3, 1: 0, 2: 0, 3: 0}
    produce(settings, [(0, b"x")] * 5)
    first = TopicPartition(settings.topic, 0, 6)
    patiently(lambda: [each.result() for each in kafka.admin.delete_records([first]).values()], PATIENCE)
    with pytest.raises(Refusal, match=r"Offsets 3 to 5 of partition 0 .* were deleted"):
        begin(tmp_path, settings)
    assert begin(tmp_path, settings, accept_gap=True)[0] == 6

    recreate(kafka, settings.topic, 2)
    produce(settings, [(0, b"x")] * 9)
    with pytest.raises(Refusal, match="made again"):
        begin(tmp_path, settings)
    assert begin(tmp_path, settings, accept_gap=True) == begin(tmp_path, settings) == {0: 0, 1: 0}


def test_another_warehouse_or_group_and_a_backup_are_refused(settings, tmp_path, monkeypatch):
    one, other, backup = (tmp_path / name for name in ("one", "other", "backup"))
    begin(one, settings, accept_gap=True)
    with pytest.raises(Refusal, match="belongs to another warehouse"):
        begin(other, settings)
    with pytest.raises(Refusal, match="workers are the group"):
        begin(one, replace(settings, group="other"))
    with monkeypatch.context() as patch, pytest.raises(Refusal, match="There is no topic"):
        patch.setattr(continuity, "NEW_TOPIC_SECONDS", 0)
        begin(one, replace(settings, topic="absent"))
    shutil.copytree(one, backup)
    produce(settings, [(0, message(0, "A", "T"))])
    with open_store(one) as store:
        offsets.reset(store, {0: 1})
    begin(one, settings, accept_gap=True)
    with pytest.raises(Refusal, match="from a backup"):
        begin(backup, settings)


def test_a_lane_is_taken_up_where_its_last_commit_ended(kafka, settings, tmp_path):
    """The two moments that random kills may miss: within a Kafka transaction, and just after its commit."""

    def store_alert(name):
        with open_store(tmp_path) as store, store.writing():
            sequence = store.next_sequence()
            alert = pa.Table.from_pylist([{"ts": START, "account_id": "A", "alert_id": name}], ALERTS)
            store.append(Kind.alerts, sequence, alert)
            store.rows("insert into outbox values (?, 0, null)", sequence)

    def send_and_forget():
        sender = outbox.Sender(
            tmp_path, settings, "me", Letters(settings, lambda alerts: alerts), lambda _: None
        )
        sender.start()
        sender.stop(PATIENCE)

    begin(tmp_path, settings)
    kafka.create(settings.alerts_topic, 1)
    with open_store(tmp_path) as store:
        offsets.claim(store, "me", [0])
    store_alert("committed")
    send_and_forget()
    store_alert("open")
    killed = Producer({"bootstrap.servers": kafka.address, "transactional.id": f"{settings.group}.outbox.0"})
    killed.init_transactions(PATIENCE)
    killed.begin_transaction()
    killed.produce(settings.alerts_topic, b'{"alert_id": "open"}')
    killed.flush(PATIENCE)
    send_and_forget()
    assert [each["alert_id"] for each in values(settings, settings.alerts_topic, 2)] == ["committed", "open"]


def test_a_wrong_password_is_refused_without_a_wait(kafka):
    def reach(password):
        given = {"sasl.mechanism": "PLAIN", "sasl.username": "worker", "sasl.password": password}
        settings = new_settings(kafka.guarded_address, kafka=given | {"security.protocol": "sasl_plaintext"})
        # It has no deadline, so only the broker's answer can end this.
        with closing(Broker(settings, float("inf"))) as broker:
            broker.reach()

    reach("right")
    with pytest.raises(Refusal, match="Invalid username or password"):
        reach("wrong")
