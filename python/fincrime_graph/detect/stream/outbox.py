"""Sends stored batches to their topics, each once for a consumer that reads only what is committed.

A batch lies in a lane: that of a partition which its worker had, and whose owner sends it. A Kafka transaction holds
the messages together with the number of the last batch, as an offset of a group that nobody joins. So whoever takes
up a lane learns from Kafka itself what was sent.
"""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException, Producer, TopicPartition

from fincrime_graph.detect.stream import broker
from fincrime_graph.detect.stream.letters import Letters, Parcel
from fincrime_graph.detect.stream.passing import reason
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.stopwatch import Stopwatch
from fincrime_graph.detect.stream.store import Kind, Store, joined, open_store

TIMEOUT_SECONDS = 15
RETRY_SECONDS = 0.5
# For one transaction.
MOST_ROWS = 100_000
_PROPERTIES = {
    "transaction.timeout.ms": 30_000,
    # As Java's producers do, so that a key has the same partition whoever writes it.
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    # A commit sends what is waiting at once.
    "linger.ms": 100,
    "retry.backoff.ms": 10,
    "delivery.report.only.error": True,
    "queue.buffering.max.messages": 0,
    # Otherwise librdkafka 2.16 drops its brokers in an outage, but goes on waiting for one as the group's coordinator.
    # A lane that fails starts from the given addresses anyway.
    "metadata.recovery.strategy": "none",
}
_SENT_KINDS = (Kind.alerts, Kind.scores, Kind.dead_letters)
_UNSENT = """
    select lane, sequence, received_at
    from outbox inner join partitions on lane % (select count(*) from partitions) = partition
    where owner = ? order by sequence"""

_log = logging.getLogger(__name__)


class _Lane:
    """Its methods raise KafkaException. Every failure has the same cure as a kill: to open the lane anew."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._topic = settings.alerts_topic
        self._producer = broker.client(Producer, settings, {**_PROPERTIES, "transactional.id": name})
        self._bookmarks = broker.consumer(settings, name)

    def take_over(self) -> int:
        """Kafka fences the former producer and settles its transaction. Returns the last batch that was sent."""
        self._producer.init_transactions(TIMEOUT_SECONDS)
        (last,) = broker.checked(self._bookmarks.committed([TopicPartition(self._topic, 0)], TIMEOUT_SECONDS))
        return last.offset

    def send(self, letters: Letters, parcel: Parcel, last: int) -> None:
        self._producer.begin_transaction()
        letters.post(self._producer, parcel)
        bookmark, group = [TopicPartition(self._topic, 0, last)], self._bookmarks.consumer_group_metadata()
        # Its own timeout is not kept once the group's coordinator has left the cluster.
        broker.within(
            TIMEOUT_SECONDS,
            lambda: self._producer.send_offsets_to_transaction(bookmark, group, TIMEOUT_SECONDS),
        )
        self._producer.commit_transaction(TIMEOUT_SECONDS)
        # It takes the client's log lines, which would pile up.
        self._bookmarks.poll(0)

    def close(self) -> None:
        self._producer.purge(blocking=False)
        broker.close(self._bookmarks)


class Sender(threading.Thread):
    """Works beside the worker's loop, which goes on to the next batch while the broker answers."""

    def __init__(
        self, root: Path, settings: Settings, owner: str, letters: Letters, on_sent: Callable[[Parcel], None]
    ) -> None:
        super().__init__(name="sender", daemon=True)
        self._root, self._settings, self._owner = root, settings, owner
        self._letters, self._on_sent = letters, on_sent
        self._lanes: dict[int, _Lane] = {}
        # By lane, the last batch that is known to be sent. The worker's next transaction clears the outbox of it.
        self._sent: dict[int, int] = {}
        self._due, self._is_stopping = threading.Event(), False
        self._failure: Exception | None = None
        self.timed = Stopwatch()

    def wake(self) -> None:
        if self._failure:
            raise self._failure
        self._due.set()

    def clear_sent(self, store: Store) -> None:
        store.db.executemany("delete from outbox where lane = ? and sequence <= ?", list(self._sent.items()))

    def stop(self, seconds: float) -> None:
        """Sends what is left, if the broker takes it in that time."""
        if not self._is_stopping:
            self._is_stopping = True
            self._due.set()
            self.join(seconds)

    def run(self) -> None:
        try:
            with open_store(self._root) as store:
                self._serve(store)
        except Exception as error:
            self._failure = error
        finally:
            for lane in self._lanes.values():
                lane.close()

    def _serve(self, store: Store) -> None:
        while True:
            self._due.clear()
            is_last = self._is_stopping
            lanes = self._unsent(store)
            if is_last and not lanes:
                return
            for lane, batches in lanes.items():
                try:
                    if lane in self._lanes:
                        self._send(store, lane, batches)
                    else:
                        self._open(store, lane)
                except KafkaException as error:
                    _log.warning("Messages wait in the store: %s. Trying again.", reason(error))
                    self._lanes.pop(lane).close()
                    time.sleep(RETRY_SECONDS)
            if not lanes:
                self._due.wait()

    def _unsent(self, store: Store) -> dict[int, dict[int, Any]]:
        lanes: dict[int, dict[int, Any]] = {}
        for lane, sequence, received_at in store.rows(_UNSENT, self._owner):
            if sequence > self._sent.get(lane, 0):
                lanes.setdefault(lane, {})[sequence] = received_at
        return lanes

    def _open(self, store: Store, lane: int) -> None:
        # The store keeps its first name for the lanes, or a change of group would hide what was sent.
        self._lanes[lane] = _Lane(self._settings, f"{store.fact('lanes')}.outbox.{lane}")
        last = self._lanes[lane].take_over()
        if store.rows("select 1 from outbox where lane = ? and sequence = ?", lane, last):
            self._sent[lane] = last

    def _send(self, store: Store, lane: int, batches: dict[int, Any]) -> None:
        with self.timed("send"):
            parcel, last = _gathered(store, batches)
            self._lanes[lane].send(self._letters, parcel, last)
        self._sent[lane] = last
        self._on_sent(parcel)


def _gathered(store: Store, batches: dict[int, Any]) -> tuple[Parcel, int]:
    """The first of the batches, and the number of the last of those."""
    found: dict[Kind, list[Any]] = {}
    received, rows = [], 0
    with store.reading():
        for sequence, received_at in batches.items():
            for kind in _SENT_KINDS:
                if (table := store.get(kind, sequence)) is not None:
                    found.setdefault(kind, []).append(table)
                    rows += len(table)
                    if kind == Kind.alerts and received_at:
                        received += [received_at] * len(table)
            if rows >= MOST_ROWS:
                break
    return Parcel({kind: joined(tables) for kind, tables in found.items()}, received), sequence
