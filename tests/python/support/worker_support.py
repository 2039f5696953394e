"""A stream for the worker's tests, workers as processes, and one pass of the rules to compare them with."""

import json
import os
import random
import secrets
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

import duckdb
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

import forked_workers
from fincrime_graph.detect.monitoring.rules import alerts_query, prepare, read_rules
from fincrime_graph.detect.stream import worker
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.progress import read_progress
from fincrime_graph.detect.stream.settings import PREFIX, Settings
from fincrime_graph.detect.stream.store import Kind, joined, open_store

# Only a failure waits this long.
PATIENCE = 180
PARTITIONS = 4
START = datetime(2024, 1, 4)


def until(condition, what="the condition", told=str):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}\n{told()}"
        time.sleep(0.1)
    return result


def message(seconds, account, transaction, amount=-5, lat=51.5, lon=0.0, **more):
    ts = (START + timedelta(seconds=seconds)).isoformat()
    fields = {"ts": ts, "account_id": account, "transaction_id": transaction, "amount": amount}
    return json.dumps(fields | {"lat": lat, "lon": lon} | more).encode()


def generated(accounts, count, seed):
    """Partitions and values: in any partition, out of order within the lateness, some twice and some bad."""
    dice, messages = random.Random(seed), []
    for number in range(count):
        seconds, lat = 2 * number + dice.uniform(0, 20), 51.5 + (dice.random() < 0.04) * dice.random()
        value = message(
            seconds, dice.choice(accounts), f"T{number}", -round(dice.lognormvariate(3, 2), 2) - 1, lat
        )
        values = [value, *[value] * (dice.random() < 0.03), *[b"bad %d" % number] * (dice.random() < 0.01)]
        messages += [(dice.randrange(PARTITIONS), each) for each in values]
    # Later credits carry the watermark past every alert, so that no test depends on a pause.
    closing = [message(2 * count + 500, f"Z{n}", f"Z{n}", amount=1) for n in range(20 * PARTITIONS)]
    return messages + [(n % PARTITIONS, value) for n, value in enumerate(closing)]


def one_pass(project, values):
    """Each rule's query, once, over all distinct events."""
    rules = read_rules(project.root)
    with duckdb.connect() as con:
        prepare(con, project.root, project.warehouse, rules)
        con.register("events", Decoder().decode(sorted(set(values))).events)
        queries = (alerts_query(rule, rule.over("events")) for rule in rules)
        rows = [row for query in queries for row in con.sql(query).to_arrow_table().to_pylist()]
    return essence(rows)


def essence(alerts):
    def evidence(value):
        return json.dumps(json.loads(value) if isinstance(value, str) else value, sort_keys=True)

    return sorted(
        (each["rule"], each["alert_id"], each["account_id"], evidence(each["evidence"])) for each in alerts
    )


def new_settings(address, **changed):
    """Topics and a group that no other test has."""
    name = secrets.token_hex(4)
    topics = {f"{kind}_topic": f"{name}.{kind}" for kind in ("scored", "fraud", "alerts", "dead_letter")}
    quick = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "400", "fetch.wait.max.ms": "200"}
    return Settings(**{"brokers": address, "group": name, "topic": name, "kafka": quick} | topics | changed)


def produce(settings, messages):
    producer = Producer({"bootstrap.servers": settings.brokers, "enable.idempotence": True, "log_level": 0})
    for partition, value in messages:
        producer.produce(settings.topic, value, partition=partition)
    assert producer.flush(PATIENCE) == 0


def committed(settings, topic, least=0):
    """Every message that a read_committed consumer sees. A commit reaches the partitions after it has returned."""
    properties = {"bootstrap.servers": settings.brokers, "group.id": "test", "enable.auto.commit": False}
    reading = {"isolation.level": "read_committed", "enable.partition.eof": True, "fetch.wait.max.ms": 50}
    consumer = Consumer(properties | reading)
    left = set(until(lambda: consumer.list_topics(topic, PATIENCE).topics[topic].partitions, topic))
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in left])
    messages = []

    def is_read():
        for each in consumer.consume(100_000, 0.1):
            if each.error() is None:
                messages.append(each)
                left.add(each.partition())
            elif each.error().code() == KafkaError._PARTITION_EOF:
                left.discard(each.partition())
        return not left and len(messages) >= least

    until(is_read, f"the end of {topic}")
    consumer.close()
    return messages


def values(settings, topic, least=0):
    return [json.loads(each.value()) for each in committed(settings, topic, least)]


def read_scores(root):
    with open_store(root) as store, store.reading():
        return joined(list(store.tables(Kind.scores)))


def has_done(root, count):
    progress = read_progress(root)
    return progress.totals.messages >= count and not progress.unsent


class WorkerProcess:
    def __init__(self, project, settings, *args):
        changed = {name: value for name, value in vars(settings).items() if name != "kafka"}
        env = {PREFIX + name.upper(): str(value) for name, value in changed.items()}
        env |= {
            f"FCG_KAFKA_{name.upper().replace('.', '_')}": value for name, value in settings.kafka.items()
        }
        self._log = project.root / f"worker-{secrets.token_hex(4)}.log"
        self._log.touch()
        self._pid = forked_workers.start(["stream", "run", *args], project.root, project.env | env, self._log)

    @property
    def log(self):
        return self._log.read_text()

    def until(self, condition, what="the condition"):
        until(lambda: forked_workers.state(self._pid) is not None or condition(), what, lambda: self.log)
        assert forked_workers.state(self._pid) is None, self.log

    def ended(self):
        """Waits for its exit status."""
        until(lambda: isinstance(forked_workers.state(self._pid), int), "the worker's end", lambda: self.log)
        return forked_workers.state(self._pid)

    def signal(self, number, state):
        os.kill(self._pid, number)
        until(lambda: forked_workers.state(self._pid) == state, number.name, lambda: self.log)

    def kill(self):
        os.kill(self._pid, signal.SIGKILL)
        self.ended()

    def stop(self):
        os.kill(self._pid, signal.SIGTERM)
        assert self.ended() == 0, self.log


@contextmanager
def in_a_thread(project, root, settings):
    """A worker. It gives a function that waits for a condition, and raises what has ended the worker."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(worker.run, project, root, settings, stop)
        try:
            yield lambda condition: until(lambda: running.result() if running.done() else condition())
        finally:
            stop.set()
    running.result()
