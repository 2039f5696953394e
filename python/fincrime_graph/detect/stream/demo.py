"""`fcg stream demo`: an invented bank, a mock broker, the real worker and the workbench."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition

from fincrime_graph import progress
from fincrime_graph.dbt_process import dbt_run
from fincrime_graph.detect.stream.progress import read_progress
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.errors import Refusal
from fincrime_graph.project.layers import check_project
from fincrime_graph.synthetic import Bank
from fincrime_graph.synthetic.traffic import messages

CUSTOMERS = 2_000
STEP_SECONDS, DRAIN_SECONDS, STOP_SECONDS = 0.05, 20, 30
_FCG = [sys.executable, "-m", "fincrime_graph"]


@dataclass(frozen=True)
class _Child:
    name: str
    process: "subprocess.Popen[str]"
    log: Path

    def check(self, stop: threading.Event) -> None:
        """Ctrl-C reaches it too, and then its end is no failure."""
        if self.process.poll() is not None and not stop.wait(0.5):
            raise Refusal(f"The demo's {self.name} has ended:\n{self.log.read_text().strip()}")


def run_demo(project: Path, seconds: float | None, rate: int, port: int, stop: threading.Event) -> None:
    check_project(project)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fcg-stream-demo-")))
        root = _isolate(folder)
        stream = _publish_bank(project, folder, stop)
        if stop.is_set():
            return
        producer, settings = _mock_broker()
        alerts = stack.enter_context(closing(_reader(producer, settings)))
        workbench = stack.enter_context(_started("workbench", folder, "serve", "--port", str(port)))
        worker = stack.enter_context(
            _started("worker", folder, "stream", "run", "--brokers", settings.brokers)
        )

        def is_going() -> bool:
            workbench.check(stop)
            worker.check(stop)
            for message in alerts.consume(1000, STEP_SECONDS):
                if not message.error():
                    print(_line(json.loads(message.value() or b"")), flush=True)
            return not stop.is_set()

        while is_going() and not read_progress(root).workers:
            pass
        print(
            f"Sending {rate:,} invented card payments a second to a mock broker. Ctrl-C ends it.\n",
            flush=True,
        )
        started, sent = time.monotonic(), 0
        while is_going() and (not seconds or sent < round(seconds * rate)):
            due = round(min(time.monotonic() - started, seconds or float("inf")) * rate) - sent
            batch = list(islice(stream, due))
            if due and not batch:
                break
            for key, value in batch:
                producer.produce(settings.topic, value, key)
            producer.flush(STOP_SECONDS)
            sent += len(batch)
        deadline = time.monotonic() + DRAIN_SECONDS
        while is_going() and time.monotonic() < deadline and not _is_drained(root, sent, alerts):
            pass
        totals = read_progress(root).totals
    print(
        f"\n{totals.messages:,} messages: {totals.alerts:,} alerts, {totals.frauds:,} scored as fraud, "
        f"{totals.late:,} late, {totals.duplicates:,} duplicates, {totals.dead_letters:,} dead letters. "
        "The demo's bank is deleted."
    )


def _isolate(folder: Path) -> Path:
    """No setting of the user's may lead this process or its children to their data, broker, key or model."""
    for name in [name for name in os.environ if name.startswith(("FCG_", "DBT_"))]:
        del os.environ[name]
    places = {
        "FCG_LANDING": "landing",
        "FCG_WAREHOUSE": "warehouse",
        "DBT_TARGET_PATH": "target",
        "DBT_LOG_PATH": "logs",
    }
    os.environ.update({variable: str(folder / name) for variable, name in places.items()})
    return folder / "warehouse"


def _publish_bank(project: Path, folder: Path, stop: threading.Event) -> Iterator[tuple[str, str]]:
    """Returns the bank's messages."""
    print(f"Publishing a bank of {CUSTOMERS:,} invented customers in {folder}", flush=True)
    bank = Bank(CUSTOMERS)
    day = bank.land(folder / "landing", 0)
    with progress.shown("fcg stream demo"):
        failures = dbt_run(project, {"business_date": day.isoformat()}, progress.step)
    if failures and not stop.is_set():
        raise Refusal("\n".join([*failures, "The demo's bank was not published."]))
    return messages(bank.cards(), after=day)


def _mock_broker() -> tuple[Producer, Settings]:
    """It listens on loopback for as long as the producer lives, and makes a topic when it is asked about it."""
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 3, "logger": logging.getLogger("kafka")})
    (broker,) = producer.list_topics(timeout=STOP_SECONDS).brokers.values()
    settings = Settings(brokers=f"{broker.host}:{broker.port}")
    for topic in (settings.topic, *settings.outputs):
        producer.list_topics(topic, STOP_SECONDS)
    return producer, settings


def _reader(producer: Producer, settings: Settings) -> Consumer:
    topic = settings.alerts_topic
    properties = {"group.id": "demo", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
    reader = Consumer({"bootstrap.servers": settings.brokers, **properties})
    partitions = producer.list_topics(topic, STOP_SECONDS).topics[topic].partitions
    reader.assign([TopicPartition(topic, partition, 0) for partition in partitions])
    return reader


@contextmanager
def _started(name: str, folder: Path, *arguments: str) -> Iterator[_Child]:
    path = folder / f"{name}.log"
    with (
        path.open("w") as log,
        subprocess.Popen([*_FCG, *arguments], stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        relay = threading.Thread(target=_relay, args=[process], daemon=True)
        relay.start()
        try:
            yield _Child(name, process, path)
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
            # Leaving closes the pipe that it reads.
            relay.join(STOP_SECONDS)


def _relay(process: "subprocess.Popen[str]") -> None:
    for line in process.stdout or []:
        print(line, end="", flush=True)


def _is_drained(root: Path, sent: int, alerts: Consumer) -> bool:
    totals = read_progress(root).totals
    printed = sum(max(each.offset, 0) for each in alerts.position(alerts.assignment()))
    return totals.messages >= sent and printed >= totals.alerts


def _line(alert: dict[str, Any]) -> str:
    evidence = ", ".join(f"{name} {value}" for name, value in (alert["evidence"] or {}).items())
    people = " and ".join(
        ", ".join(filter(None, (each["name"], each["phone"]))) for each in alert["customers"]
    )
    card = " ".join(filter(None, (alert["card_type"], alert["masked_card"])))
    when = alert["ts"][:19].replace("T", " ")
    whose = "; ".join(filter(None, (alert["account_id"], card, people)))
    return f"{when}  {alert['severity']:<6}  {alert['rule']}: {evidence}\n{'':29}{whose}"
