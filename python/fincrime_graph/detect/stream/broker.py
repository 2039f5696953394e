"""What a worker asks of Kafka besides messages: which topics there are, and how far they reach."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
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


def client(kind: Callable[..., Client], settings: Settings, properties: Mapping[str, Any]) -> Client:
    """The user's properties come last. Settings has refused those that must not change."""
    chosen = {**_DEFAULTS, **properties, **settings.kafka, "bootstrap.servers": settings.brokers}
    try:
        return kind(chosen | {"logger": logging.getLogger("kafka")})
    except KafkaException as error:
        raise Refusal(f"{reason(error)}. Check the {KAFKA_PREFIX} variables.") from None


def consumer(settings: Settings, group: str, properties: Mapping[str, Any] | None = None) -> Consumer:
    return client(Consumer, settings, {**_CONSUMER, **(properties or {}), "group.id": group})


def reason(error: KafkaException) -> str:
    return str(error.args[0].str()).rstrip(".")


@dataclass(frozen=True)
class Topic:
    # Kafka gives a topic that is made again under the same name another id.
    id: str
    partitions: list[int]


class Broker:
    """Its methods raise KafkaException when no answer comes within `seconds`."""

    def __init__(self, settings: Settings, seconds: float) -> None:
        self._settings, self._seconds = settings, seconds
        self._causes: dict[int, str] = {}
        self._admin = client(AdminClient, settings, {"error_cb": self._note})
        # It never joins the group.
        self._onlooker = consumer(settings, settings.group)

    def explain(self, error: KafkaException) -> str:
        """A request only times out, while the cause, such as a wrong password, comes by another way."""
        self._admin.poll(0)
        return "; ".join([reason(error), *list(self._causes.values())[:1]])

    def topic(self, name: str) -> Topic | None:
        self._admin.poll(0)
        if self._is_mock:
            return Topic("", sorted(self._admin.list_topics(name, self._seconds).topics[name].partitions))
        asked = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._seconds)
        try:
            found = asked[name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        return Topic(str(found.topic_id), sorted(each.id for each in found.partitions))

    def create_outputs(self, partitions: int) -> None:
        missing = [NewTopic(name, partitions) for name in self._settings.outputs if not self.topic(name)]
        asked = self._admin.create_topics(missing, request_timeout=self._seconds) if missing else {}
        for name, answer in asked.items():
            try:
                answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise Refusal(
                        f"The topic {name} does not exist and cannot be made: {reason(error)}. Create it."
                    ) from None

    def beginnings(self, partitions: Collection[int]) -> dict[int, int]:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def endings(self, partitions: Collection[int]) -> dict[int, int]:
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def committed(self, partitions: Collection[int]) -> list[TopicPartition]:
        """The group's offsets, each with the id of the store that it was committed for."""
        self._onlooker.poll(0)
        asked = [TopicPartition(self._settings.topic, partition) for partition in partitions]
        return [each for each in self._onlooker.committed(asked, self._seconds) if each.offset >= 0]

    def commit(self, offsets: list[TopicPartition]) -> None:
        """Kafka allows it only while the group has no member."""
        self._onlooker.commit(offsets=offsets, asynchronous=False)

    def close(self) -> None:
        self._onlooker.close()

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._causes[error.code()] = error.str()

    @cached_property
    def _is_mock(self) -> bool:
        """librdkafka's mock has no controller to describe a topic, and makes any that it is asked about."""
        return str(self._admin.list_topics(timeout=self._seconds).cluster_id).startswith("mockCluster")

    def _offsets(self, partitions: Collection[int], spec: OffsetSpec) -> dict[int, int]:
        asked = self._admin.list_offsets(
            {TopicPartition(self._settings.topic, partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=self._seconds,
        )
        return {where.partition: answer.result().offset for where, answer in asked.items()}
