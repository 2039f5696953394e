"""One real Kafka broker on loopback, for the stream's benchmark and its fault tests."""

import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

START_SECONDS = 180
_CLUSTER = "ZmluY3JpbWUtZ3JhcGgtMQ"
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
controller.listener.names=CONTROLLER
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.enable=false
num.network.threads=1
num.io.threads=2
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
"""


class Kafka:
    def __init__(self, java: Sequence[str], folder: Path) -> None:
        """`java` is the start of a command line, with Kafka's jars."""
        self._java, self._file, self._log = java, folder / "server.properties", folder / "broker.log"
        port, controller = _free_ports(2)
        self.address = f"127.0.0.1:{port}"
        self._file.write_text(_PROPERTIES.format(port=port, controller=controller, folder=folder))
        # All that Kafka's own tool would write, which would cost a second start of Java.
        (folder / "data").mkdir()
        (folder / "data" / "meta.properties").write_text(f"version=1\nnode.id=1\ncluster.id={_CLUSTER}\n")
        self.admin = AdminClient(
            {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 200, "log_level": 0}
        )

    def start(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", self._file], stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if self.admin.list_topics(timeout=1).brokers:
                    return
            except KafkaException:
                continue
        raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def create(self, name: str, partitions: int) -> None:
        self.admin.create_topics([NewTopic(name, partitions)])[name].result()


@contextmanager
def running(java: Sequence[str], folder: Path) -> Iterator[Kafka]:
    kafka = Kafka(java, folder)
    try:
        kafka.start()
        yield kafka
    finally:
        kafka.kill()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]
