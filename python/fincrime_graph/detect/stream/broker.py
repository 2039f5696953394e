"""What a worker asks of Kafka besides messages: which topics there are, and how far they reach."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from fincrime_graph.detect.stream.passing import Answer, code, patiently, reason
from fincrime_graph.detect.stream.settings import KAFKA_PREFIX, Settings
from fincrime_graph.errors import Refusal

Client = TypeVar("Client")

_DEFAULTS = {
    "client.id": "fincrime-graph",
    # A broker may ask its clients for telemetry.
    "enable.metrics.push": False,
    "reconnect.backoff.max.ms": 1000,
    "socket.keepalive.enable": True,
    # In an outage each client would log every try. FCG_KAFKA_LOG_LEVEL shows more.
    "log_level": 2,
}
_CONSUMER = {"enable.auto.commit": False, "isolation.level": "read_committed"}
_GLANCE_SECONDS = 0.2
CLOSE_SECONDS = 5


def client(kind: Callable[..., Client], settings: Settings, properties: Mapping[str, Any]) -> Client:
    """The user's properties come last. Settings has refused those that must not change."""
    chosen = {**_DEFAULTS, **properties, **settings.kafka, "bootstrap.servers": settings.brokers}
    try:
        return kind(chosen | {"logger": logging.getLogger("kafka")})
    except KafkaException as error:
        raise Refusal(f"{reason(error)}. Check the {KAFKA_PREFIX} variables.") from None


def consumer(settings: Settings, group: str, properties: Mapping[str, Any] | None = None) -> Consumer:
    return client(Consumer, settings, {**_CONSUMER, **(properties or {}), "group.id": group})


def within(seconds: float, ask: Callable[[], Answer]) -> Answer:
    """For a call that librdkafka may never return from. It is then left behind, with its client."""
    answer: Future[Answer] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, name="asking", daemon=True).start()
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None


def close(consumer: Consumer) -> None:
    """librdkafka's close has no timeout, and can wait for as long as the broker is away. Nothing rests on its end."""
    with suppress(KafkaException):
        within(CLOSE_SECONDS, consumer.close)


def checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    """The client raises a request's error, but only notes a partition's."""
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers


@dataclass(frozen=True)
class Topic:
    # Kafka gives a topic that is made again under the same name another id.
    id: str
    partitions: list[int]


class Broker:
    """A request has `seconds` to be answered, and is made again for `patience` seconds after a passing error.

    Its methods then raise KafkaException. A `pause` that raises ends the wait.
    """

    def __init__(
        self,
        settings: Settings,
        seconds: float,
        patience: float = 0,
        pause: Callable[[float], object] = time.sleep,
    ) -> None:
        self._settings, self._seconds, self._patience, self._pause = settings, seconds, patience, pause
        self._causes: dict[int, str] = {}
        self._admin = client(AdminClient, settings, {"error_cb": self._note})
        # It never joins the group.
        self._onlooker = consumer(settings, settings.group)

    def reach(self) -> None:
        """Refuses a wrong password at once, and an address at which nobody answers after `seconds`."""
        deadline = time.monotonic() + self._seconds
        while True:
            with suppress(KafkaException):
                # It waits for the answer to the client's own first request, however slow the line is.
                self._admin.cluster_id(_GLANCE_SECONDS)
                return
            # The wait only times out, while its cause comes by another way.
            self._admin.poll(0)
            if (denial := self._causes.get(KafkaError._AUTHENTICATION)) or time.monotonic() >= deadline:
                cause = denial or next(reversed(self._causes.values()), "it does not answer")
                raise Refusal(
                    f"Kafka at {self._settings.brokers} cannot be used: {cause}. "
                    f"Check the address and the {KAFKA_PREFIX} variables, and start again."
                )
            self._pause(0)

    def topic(self, name: str, seconds: float = 0) -> Topic | None:
        """None if it is still unknown after `seconds`: one that has just been made reaches each broker in turn."""
        deadline = time.monotonic() + seconds
        while not (topic := self._patiently(lambda: self._topic(name))) and time.monotonic() < deadline:
            self._pause(_GLANCE_SECONDS)
        return topic

    def create_outputs(self, partitions: int) -> None:
        for name in self._settings.outputs:
            if not self.topic(name):
                try:
                    self._patiently(partial(self._create, NewTopic(name, partitions)))
                except KafkaException as error:
                    if code(error) != KafkaError.TOPIC_ALREADY_EXISTS:
                        raise Refusal(
                            f"The topic {name} does not exist and cannot be made: {reason(error)}. Create it."
                        ) from None

    def beginnings(self, partitions: Collection[int]) -> dict[int, int]:
        return self._patiently(lambda: self._offsets(partitions, OffsetSpec.earliest()))  # type: ignore[no-untyped-call]

    def endings(self, partitions: Collection[int]) -> dict[int, int]:
        return self._patiently(lambda: self._offsets(partitions, OffsetSpec.latest()))  # type: ignore[no-untyped-call]

    def committed(self, partitions: Collection[int]) -> list[TopicPartition]:
        """The group's offsets, each with the id of the store that it was committed for."""
        self._onlooker.poll(0)
        asked = [TopicPartition(self._settings.topic, partition) for partition in partitions]
        found = self._patiently(lambda: checked(self._onlooker.committed(asked, self._seconds)))
        return [each for each in found if each.offset >= 0]

    def commit(self, offsets: list[TopicPartition]) -> None:
        """Kafka allows it only while the group has no member."""
        self._patiently(lambda: checked(self._onlooker.commit(offsets=offsets, asynchronous=False)))

    def close(self) -> None:
        close(self._onlooker)

    def _patiently(self, ask: Callable[[], Answer]) -> Answer:
        return patiently(ask, self._patience, self._pause)

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._causes[error.code()] = error.str()

    def _topic(self, name: str) -> Topic | None:
        self._admin.poll(0)
        try:
            # librdkafka's mock has no controller to describe a topic, and makes any that it is asked about.
            if self._admin.cluster_id(self._seconds).startswith("mockCluster"):
                if (listed := self._admin.list_topics(name, self._seconds).topics[name]).error:
                    raise KafkaException(listed.error)
                return Topic("", sorted(listed.partitions))
            asked = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._seconds)
            found = asked[name].result()
        except KafkaException as error:
            if code(error) == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        return Topic(str(found.topic_id), sorted(each.id for each in found.partitions))

    def _create(self, topic: NewTopic) -> None:
        self._admin.create_topics([topic], request_timeout=self._seconds)[topic.topic].result()

    def _offsets(self, partitions: Collection[int], spec: OffsetSpec) -> dict[int, int]:
        asked = self._admin.list_offsets(
            {TopicPartition(self._settings.topic, partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=self._seconds,
        )
        return {where.partition: answer.result().offset for where, answer in asked.items()}
