"""Kafka's passing errors are waited out, and its lasting ones refused."""

import signal
import socket
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from dbt_project import ROOT
from fincrime_graph.cli.stream_run import _stop_on
from fincrime_graph.detect.stream import outbox, worker
from fincrime_graph.detect.stream.broker import Broker, close
from fincrime_graph.detect.stream.passing import patiently
from fincrime_graph.errors import Refusal
from mock_kafka import mock_kafka
from worker_support import PATIENCE, has_done, in_a_thread, message, new_settings, produce, values

COORDINATOR = [
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
]
LEADER = [KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE]


@pytest.fixture
def kafka():
    with mock_kafka() as kafka:
        yield kafka


def test_a_worker_outlasts_passing_errors_at_every_step(kafka, tmp_path):
    settings = kafka.settings()
    produce(settings, [(0, message(0, "A", "T1"))])
    for request, codes in {
        "FindCoordinator": [KafkaError.COORDINATOR_NOT_AVAILABLE],
        "OffsetFetch": COORDINATOR,
        "ListOffsets": [*LEADER, KafkaError.OFFSET_NOT_AVAILABLE, KafkaError.UNKNOWN_TOPIC_OR_PART],
        "JoinGroup": [KafkaError.NOT_COORDINATOR],
        "Fetch": [KafkaError.NOT_LEADER_FOR_PARTITION],
        "InitProducerId": [KafkaError.CONCURRENT_TRANSACTIONS],
        "AddPartitionsToTxn": [KafkaError.CONCURRENT_TRANSACTIONS],
        "Produce": [KafkaError.NOT_ENOUGH_REPLICAS],
        "EndTxn": [KafkaError.COORDINATOR_LOAD_IN_PROGRESS],
    }.items():
        kafka.fail(request, *codes)
    with in_a_thread(ROOT, tmp_path, settings) as wait:
        wait(lambda: has_done(tmp_path, 1))
    assert {each["transaction_id"] for each in values(settings, settings.scored_topic)} == {"T1"}


@pytest.mark.parametrize("strategy", [None, "rebootstrap"])
def test_a_lane_that_was_open_before_an_outage_sends_after_it(kafka, tmp_path, monkeypatch, caplog, strategy):
    """With "rebootstrap" its producer waits for ever for a broker that it has dropped."""
    settings = kafka.settings()
    if strategy:
        settings.kafka["metadata.recovery.strategy"] = strategy
        monkeypatch.setattr(outbox, "TIMEOUT_SECONDS", 3)
    produce(settings, [(0, message(0, "A", "T1"))])
    with in_a_thread(ROOT, tmp_path, settings) as wait:
        wait(lambda: has_done(tmp_path, 1))
        with kafka.away():
            wait(lambda: "does not answer" in caplog.text)
        produce(settings, [(0, message(1, "A", "T2"))])
        wait(lambda: has_done(tmp_path, 2))
    assert {each["transaction_id"] for each in values(settings, settings.scored_topic)} == {"T1", "T2"}


def test_a_topic_that_is_new_or_without_a_leader_and_a_commit_are_waited_for(kafka):
    settings, codes = kafka.settings(), [KafkaError.LEADER_NOT_AVAILABLE, 0]
    kafka.fail_topic(settings.topic, KafkaError.UNKNOWN_TOPIC_OR_PART)

    def pause(_):
        kafka.fail_topic(settings.topic, codes.pop(0) if codes else 0)

    with closing(Broker(settings, PATIENCE, PATIENCE, pause)) as broker:
        assert (broker.topic(settings.topic, PATIENCE).partitions, codes) == ([0, 1, 2, 3], [])
        kafka.fail("OffsetCommit", *[KafkaError.COORDINATOR_LOAD_IN_PROGRESS] * 4)
        broker.commit([TopicPartition(settings.topic, 0, 7)])
        assert [each.offset for each in broker.committed([0, 1])] == [7]


def test_the_clients_own_errors_pass_but_for_a_wrong_set_up():
    def ask():
        raise KafkaException(KafkaError(codes.pop(0)))

    # _NOENT is what it says of a new topic whose partitions have no leader yet.
    codes = [KafkaError._NOENT, KafkaError._TRANSPORT, KafkaError._WAIT_CACHE, KafkaError._SSL]
    with pytest.raises(KafkaException, match="_SSL"):
        patiently(ask, PATIENCE, lambda _: None)


def test_a_lasting_error_is_not_waited_for(kafka):
    kafka.fail("OffsetFetch", KafkaError.GROUP_AUTHORIZATION_FAILED)
    with (
        closing(Broker(kafka.settings(), PATIENCE, PATIENCE, pytest.fail)) as broker,
        pytest.raises(KafkaException, match="authorization failed"),
    ):
        broker.committed([0])


def test_the_wait_ends_at_its_deadline_or_when_the_worker_is_stopped(kafka, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    settings = kafka.settings()
    kafka.fail("OffsetFetch", *[KafkaError.NOT_COORDINATOR] * 10_000)
    with in_a_thread(ROOT, tmp_path, settings) as wait:
        wait(lambda: "Kafka is not ready" in caplog.text)
    monkeypatch.setattr(worker, "READY_SECONDS", 0)
    with pytest.raises(Refusal, match=r"cannot be used: .*Not coordinator"):
        worker.run(ROOT, tmp_path, settings, threading.Event())


def test_a_signal_that_comes_as_a_wait_begins_ends_it():
    former, stop = signal.getsignal(signal.SIGUSR1), _stop_on(signal.SIGUSR1)
    with stop._cond:
        signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, former)
    assert stop.wait(PATIENCE)


def test_a_client_that_never_closes_holds_nobody_up(monkeypatch):
    monkeypatch.setattr("fincrime_graph.detect.stream.broker.CLOSE_SECONDS", 0)
    is_back, has_closed = threading.Event(), threading.Event()
    close(SimpleNamespace(close=lambda: (is_back.wait(PATIENCE), has_closed.set())))
    assert not has_closed.is_set()
    is_back.set()
    assert has_closed.wait(PATIENCE)


@pytest.mark.parametrize(
    ("properties", "said"),
    [({}, "cannot be used: .*Check the address"), ({"no.such": "1"}, "No such configuration")],
)
def test_a_silent_broker_and_an_unknown_property_are_refused(tmp_path, monkeypatch, properties, said):
    monkeypatch.setattr(worker, "START_SECONDS", 0.1)
    with socket.socket() as silent, pytest.raises(Refusal, match=said):
        silent.bind(("127.0.0.1", 0))
        settings = new_settings(f"127.0.0.1:{silent.getsockname()[1]}", kafka=properties)
        worker.run(ROOT, tmp_path, settings, threading.Event())
