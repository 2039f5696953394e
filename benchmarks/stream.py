"""`fcg stream run` on real Kafka, with scoring and all shipped rules: a backlog, then a steady rate."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks.daily import dbt_run
from benchmarks.kafka import Kafka, running
from benchmarks.measure import cpu_seconds_of, megabytes, print_markdown
from fincrime_graph.detect.monitoring.rules import read_rules
from fincrime_graph.detect.stream.progress import read_progress
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.synthetic import Bank
from fincrime_graph.synthetic.cards import card_stream

CUSTOMERS, PARTITIONS = 300_000, 4
# The first messages only warm up Java and fill the rules' state.
WARM_UP, BACKLOG = 300_000, 1_000_000
RATE, SECONDS = 10_000, 20
# Java's optimising compiler would take a core for longer than the benchmark runs.
_JAVA = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_TICK = 0.005
_SETTINGS = Settings()


@dataclass(frozen=True)
class Messages:
    keys: list[bytes]
    values: list[bytes]
    ids: list[str]

    def send(self, producer: Producer, start: int, end: int) -> None:
        for key, value in zip(self.keys[start:end], self.values[start:end], strict=True):
            producer.produce(_SETTINGS.topic, value, key)


def run() -> None:
    listing = [sys.executable, "tests/python/support/java_support.py", "kafka"]
    jars = subprocess.run(listing, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    with tempfile.TemporaryDirectory() as name:
        folder, bank = Path(name), Bank(CUSTOMERS, seed=2, transactions=0)
        dbt_run(folder, bank.land(folder / "landing", 0, tables=["customers", "accounts", "account_holders"]))
        messages, root = _messages(bank), folder / "warehouse"
        (folder / "kafka").mkdir()
        with running([*_JAVA, "-cp", jars], folder / "kafka") as kafka:
            kafka.create(_SETTINGS.topic, PARTITIONS)
            properties = {"bootstrap.servers": kafka.address, "queue.buffering.max.messages": 0}
            producer = Producer(
                properties | {"compression.type": "lz4", "enable.idempotence": True, "log_level": 0}
            )
            messages.send(producer, 0, WARM_UP + BACKLOG)
            producer.flush()
            with _worker(kafka, root) as log:
                rate, broker_seconds = _drain(kafka, root)
            with _worker(kafka, root):
                latencies = _steady(kafka, producer, messages, root)
        totals, stored = read_progress(root).totals, megabytes(root / "stream")
    figures = {"backlog, events/s": f"{rate:,.0f}", f"alerts timed at {RATE:,}/s": f"{len(latencies):,}"}
    figures |= {f"p{share} ms": f"{np.percentile(latencies, share):.0f}" for share in (50, 99, 100)}
    print_markdown(
        [figures | {"all alerts": f"{totals.alerts:,}", "late": totals.late, "store MB": f"{stored:.0f}"}]
    )
    stages = re.findall(r"(\w+) ([\d.]+\d)", "".join(log).partition("CPU seconds:")[2])
    costs = {stage: float(seconds) / (WARM_UP + BACKLOG) for stage, seconds in stages}
    costs["broker"] = broker_seconds / BACKLOG
    costs["all"] = sum(costs.values())
    print_markdown(
        [{"CPU µs an event": "backlog"} | {stage: f"{cost * 1e6:.1f}" for stage, cost in costs.items()}]
    )


def _messages(bank: Bank) -> Messages:
    count = WARM_UP + BACKLOG + RATE * (SECONDS + 2)
    events = card_stream(bank.cards(), count)
    rows = duckdb.from_arrow(events.drop_columns(["is_fraud", "fraud_kind"])).set_alias("event")
    texts = rows.select(
        "encode(account_id), encode(to_json(event)::varchar), transaction_id"
    ).to_arrow_table()
    return Messages(*(column.to_numpy().tolist() for column in texts.columns))


@contextmanager
def _worker(kafka: Kafka, root: Path) -> Iterator[list[str]]:
    """Gives its log, which is filled in when it has stopped."""
    command = [sys.executable, "-m", "fincrime_graph", "stream", "run"]
    env = os.environ | {"FCG_WAREHOUSE": str(root), "FCG_STREAM_BROKERS": kafka.address}
    log: list[str] = []
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            while "Reading partitions" not in (line := process.stderr.readline()):
                if not line:
                    raise SystemExit("".join(log))
                log.append(line)
            yield log
        finally:
            process.send_signal(signal.SIGTERM)
            log += process.stderr
            if process.wait():
                raise SystemExit("".join(log))


def _wait(is_done: Callable[[], bool]) -> float:
    deadline = time.time() + 600
    while not is_done():
        if time.time() > deadline:
            raise SystemExit("The worker did not finish.")
        time.sleep(0.05)
    return time.time()


def _drain(kafka: Kafka, root: Path) -> tuple[float, float]:
    """Events a second, until the last score is committed to its topic, and the broker's CPU seconds meanwhile."""
    started = _wait(lambda: read_progress(root, 0).totals.messages >= WARM_UP)
    before, cpu = read_progress(root, 0).totals.messages, cpu_seconds_of(kafka.process.pid)
    _wait(lambda: read_progress(root, 0).totals.messages >= WARM_UP + BACKLOG)
    ended = _wait(lambda: not read_progress(root, 0).unsent)
    return (WARM_UP + BACKLOG - before) / (ended - started), cpu_seconds_of(kafka.process.pid) - cpu


def _steady(kafka: Kafka, producer: Producer, messages: Messages, root: Path) -> Sequence[float]:
    """Milliseconds from when an alert's later message was due, to when a read_committed consumer has the alert."""
    first, arrivals, is_over = WARM_UP + BACKLOG, list[tuple[float, bytes]](), threading.Event()
    listener = threading.Thread(target=_listen, args=(kafka, arrivals, is_over))
    listener.start()
    started, sent = time.time(), first
    while sent < len(messages.keys):
        due = min(first + int((time.time() - started) * RATE), len(messages.keys))
        messages.send(producer, sent, due)
        producer.poll(0)
        sent = due
        time.sleep(_TICK)
    producer.flush()
    _wait(lambda: (now := read_progress(root, 0)).totals.messages == sent and not now.unsent)
    time.sleep(0.5)
    is_over.set()
    listener.join()
    # Other rules wait for the watermark, whatever the worker's speed. The first two seconds open the connections.
    eager = {rule.name for rule in read_rules(Path()) if rule.is_eager}
    due_at = {each: number / RATE for number, each in enumerate(messages.ids[first:])}
    latencies = []
    for arrived, value in arrivals:
        alert = json.loads(value)
        due_then = max(due_at.get(alert[name], 0) for name in ("transaction_id", "related_transaction_id"))
        if alert["rule"] in eager and due_then >= 2:
            latencies.append((arrived - started - due_then) * 1000)
    return latencies


def _listen(kafka: Kafka, arrivals: list[tuple[float, bytes]], is_over: threading.Event) -> None:
    properties = {"bootstrap.servers": kafka.address, "group.id": "benchmark", "enable.auto.commit": False}
    consumer = Consumer(properties | {"isolation.level": "read_committed", "fetch.wait.max.ms": 100})
    consumer.assign([TopicPartition(_SETTINGS.alerts_topic, each, OFFSET_END) for each in range(PARTITIONS)])
    while not is_over.is_set():
        if (message := consumer.poll(0.1)) is not None and (value := message.value()) and not message.error():
            arrivals.append((time.time(), value))
    consumer.close()
