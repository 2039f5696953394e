"""One real Kafka broker on loopback, for the stream's benchmark and its fault tests."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from fincrime_graph.detect.stream.broker import Broker
from fincrime_graph.detect.stream.passing import code, patiently
from fincrime_graph.detect.stream.settings import Settings

START_SECONDS = 180
_CLUSTER = "ZmluY3JpbWUtZ3JhcGgtMQ"
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},SASL_PLAINTEXT://127.0.0.1:{guarded}
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="right";
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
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
metric.reporters=
log.index.size.max.bytes=65536
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
initial.broker.registration.timeout.ms=180000
"""


class Kafka:
    def __init__(self, java: Sequence[str], folder: Path, ports: Sequence[int]) -> None:
        """`java` is the start of a command line, with Kafka's jars."""
        self._java, self._file, self._log = java, folder / "server.properties", folder / "broker.log"
        port, controller, guarded = ports
        # The second asks for a password.
        self.address, self.guarded_address = f"127.0.0.1:{port}", f"127.0.0.1:{guarded}"
        self._file.write_text(
            _PROPERTIES.format(port=port, controller=controller, guarded=guarded, folder=folder)
        )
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
        """Returns when each partition has its leader."""
        topic = NewTopic(name, partitions)
        _once(lambda: self.admin.create_topics([topic])[name].result(), KafkaError.TOPIC_ALREADY_EXISTS)
        with self._broker(name) as broker:
            broker.endings(range(partitions))

    def delete(self, name: str) -> None:
        """Returns when the broker has heard of it from the controller."""
        _once(lambda: self.admin.delete_topics([name])[name].result(), KafkaError.UNKNOWN_TOPIC_OR_PART)
        deadline = time.monotonic() + START_SECONDS
        with self._broker(name) as broker:
            while broker.topic(name) and time.monotonic() < deadline:
                time.sleep(0.05)

    def _broker(self, topic: str) -> closing[Broker]:
        return closing(Broker(Settings(brokers=self.address, topic=topic), START_SECONDS, START_SECONDS))


@contextmanager
def running(java: Sequence[str], folder: Path) -> Iterator[Kafka]:
    with ExitStack() as stack:
        kafka = Kafka(java, folder, [stack.enter_context(reserved_port()) for _ in range(3)])
        try:
            kafka.start()
            yield kafka
        finally:
            kafka.kill()


def _once(ask: Callable[[], object], already: int) -> None:
    """A request whose answer was lost may have been carried out."""

    def attempt() -> None:
        try:
            ask()
        except KafkaException as error:
            if code(error) != already:
                raise

    patiently(attempt, START_SECONDS)


@contextmanager
def reserved_port() -> Iterator[int]:
    """Linux gives it to nobody who asks for a free one, also while a server is down, and lets the server listen."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
