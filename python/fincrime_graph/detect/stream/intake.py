"""Reads batches of messages, from the offsets that the store holds."""

import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition
from numpy.typing import NDArray

from fincrime_graph.detect.stream import broker, offsets
from fincrime_graph.detect.stream.continuity import GONE
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.store import Store
from fincrime_graph.errors import Refusal

_PROPERTIES = {
    "auto.offset.reset": "error",
    # It tells the offset after a transaction's closing marker, which is no message.
    "enable.partition.eof": True,
    "partition.assignment.strategy": "range",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "topic.metadata.refresh.interval.ms": 10_000,
    # Waiting a little for a fuller answer saves the broker a request for each message.
    "fetch.min.bytes": 1 << 18,
    "fetch.wait.max.ms": 25,
    "fetch.queue.backoff.ms": 10,
    # Partitions that take turns in small steps stay close in event time, which keeps the state small.
    "max.partition.fetch.bytes": 1 << 19,
}
# Going on after one of these would skip messages, or wait for ever.
_UNREADABLE = (
    KafkaError._BAD_MSG,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    messages: list[Message] = field(default_factory=list)
    partitions: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    # The offset after the batch, for each partition that has moved.
    positions: dict[int, int] = field(default_factory=dict)


class Intake:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._store_id = store, settings, store.fact("id")
        self.owner = secrets.token_hex(8)
        # Of this worker's partitions, as they were last stored.
        self.positions: offsets.Positions = {}
        self._held: set[int] = set()
        self._has_changed = self._is_closing = False
        self._consumer = broker.consumer(settings, settings.group, _PROPERTIES)
        self._join()

    def read(self, most: int, seconds: float) -> Batch:
        self._has_changed = False
        received = self._consumer.consume(most, seconds)
        if self._has_changed and received:
            # Some may be from before the rebalance, so all are read again.
            if self.positions:
                self._assign()
            return Batch()
        messages = [message for message in received if message.error() is None]
        partitions = np.fromiter(map(Message.partition, messages), np.int32, len(messages))
        numbers, from_end = np.unique(partitions[::-1], return_index=True)
        moved = {
            partition: cast(int, messages[-1 - index].offset()) + 1
            for partition, index in zip(numbers.tolist(), from_end.tolist(), strict=True)
        }
        if len(messages) < len(received):
            self._heed([message for message in received if message.error() is not None], moved)
        return Batch(messages, partitions, {p: at for p, at in moved.items() if at != self.positions[p]})

    def hold_back(self, partitions: Collection[int]) -> None:
        """Read nothing of these until the next call. The worker stays in its group."""
        if (held := self.positions.keys() & partitions) != self._held:
            self._held = held
            # Without partitions it is in a rebalance, which assigns them when it ends.
            if self.positions:
                self._assign()

    def rejoin(self) -> None:
        """Have the group share the partitions anew, since it and the store disagree."""
        self.positions = {}
        self._consumer.unsubscribe()
        self._join()

    def report(self) -> None:
        """For Kafka's tools that show lag, and to mark the group as this store's. No worker starts from these."""
        reached = [
            TopicPartition(self._settings.topic, partition, position, self._store_id)
            for partition, position in self.positions.items()
            if position is not None
        ]
        if reached:
            self._consumer.commit(offsets=reached, asynchronous=True)

    def close(self) -> None:
        self._is_closing = True
        broker.close(self._consumer)

    def _join(self) -> None:
        self._consumer.subscribe([self._settings.topic], on_assign=self._take, on_revoke=self._give_up)

    def _take(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if self._is_closing:
            return
        self.positions = offsets.claim(self._store, self.owner, [each.partition for each in partitions])
        self._has_changed = True
        self._assign()
        _log.info("Reading partitions %s of %s.", sorted(self.positions), self._settings.topic)

    def _give_up(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.positions, self._has_changed = {}, True

    def _assign(self) -> None:
        starts = [
            TopicPartition(self._settings.topic, partition, OFFSET_BEGINNING if at is None else at)
            for partition, at in self.positions.items()
            if partition not in self._held
        ]
        self._consumer.assign(starts)

    def _heed(self, events: list[Message], moved: dict[int, int]) -> None:
        for event in events:
            error, partition = cast(KafkaError, event.error()), cast(int, event.partition())
            if error.code() == KafkaError._PARTITION_EOF:
                if partition in self.positions:
                    reached = moved.get(partition, self.positions[partition] or 0)
                    moved[partition] = max(reached, cast(int, event.offset()))
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise Refusal(
                    f"Partition {partition} of {self._settings.topic} no longer has the offset that is to be "
                    f"read next: messages were deleted, or the topic was made again. {GONE}"
                )
            elif error.fatal() or error.code() in _UNREADABLE:
                raise Refusal(
                    f"{self._settings.topic} cannot be read: {error.str()}. Mend that and start again."
                )
            else:
                _log.warning("Kafka: %s.", error.str())
