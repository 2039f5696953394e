"""Notices when the topic is no longer the one that the store has been following, or messages are gone."""

import logging
import secrets
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field

from confluent_kafka import KafkaException, TopicPartition

from fincrime_graph.detect.stream import offsets
from fincrime_graph.detect.stream.broker import Broker, Topic
from fincrime_graph.detect.stream.passing import reason
from fincrime_graph.detect.stream.settings import PREFIX, Settings
from fincrime_graph.detect.stream.store import Store
from fincrime_graph.errors import Refusal

ASK_SECONDS = 0.5
# For a topic that was made just before the worker started.
NEW_TOPIC_SECONDS = 5
ACCEPT = "stop every worker and start one with --accept-gap"
GONE = f"The daily run still sees their transactions. To go on from the earliest message, {ACCEPT}."

_log = logging.getLogger(__name__)


def begin(store: Store, broker: Broker, settings: Settings, accept_gap: bool) -> Topic:
    """Ties a new store to the topic, and refuses to go on across a gap unless that is accepted."""
    topic = _existing(broker, settings)
    with store.writing():
        is_new = store.fact("id") is None
    starts = broker.endings(topic.partitions) if is_new and settings.start == "latest" else {}
    with store.writing():
        if store.fact("id") is None:
            store.note("id", secrets.token_hex(8))
            store.note("lanes", settings.group)
            _tie(store, settings, topic)
            offsets.reset(store, dict.fromkeys(topic.partitions) | starts)
    if accept_gap:
        _accept(store, broker, settings, topic)
    _check_same(store.fact("topic_id"), topic, settings)
    if (group := store.fact("group")) != settings.group:
        raise Refusal(
            f"This warehouse's workers are the group {group}. Set {PREFIX}GROUP to that, or {ACCEPT}."
        )
    committed = broker.committed(topic.partitions)
    _check_alone(store.fact("id"), committed, settings)
    # Read after the group's offsets, which follow the store's, and before the beginnings, which only rise.
    positions = offsets.positions(store)
    if any(each.metadata and each.offset > (positions.get(each.partition) or 0) for each in committed):
        raise Refusal(
            f"The group {group} has read further than this store, which must be from a backup. "
            f"What came since would be sent again, with the same ids. To do so, {ACCEPT}."
        )
    for partition, beginning in broker.beginnings(topic.partitions).items():
        position = positions.get(partition)
        # Another worker may have moved on meanwhile.
        if position is not None and position < beginning and offsets.positions(store)[partition] == position:
            raise Refusal(
                f"Offsets {position} to {beginning - 1} of partition {partition} of {settings.topic} "
                f"were deleted before they were read. {GONE}"
            )
    return topic


def _existing(broker: Broker, settings: Settings) -> Topic:
    if topic := broker.topic(settings.topic, NEW_TOPIC_SECONDS):
        return topic
    raise Refusal(f"There is no topic {settings.topic}. Create it, or name another with --topic.")


def _tie(store: Store, settings: Settings, topic: Topic) -> None:
    for name, value in {"topic": settings.topic, "topic_id": topic.id, "group": settings.group}.items():
        store.note(name, value)


def _accept(store: Store, broker: Broker, settings: Settings, topic: Topic) -> None:
    beginnings, endings = broker.beginnings(topic.partitions), broker.endings(topic.partitions)
    before = offsets.positions(store) if store.fact("topic_id") == topic.id else {}
    kept = {p: at for p, at in before.items() if at is not None and beginnings[p] <= at <= endings[p]}
    starts = beginnings | kept
    try:
        broker.commit([TopicPartition(settings.topic, p, at, store.fact("id")) for p, at in starts.items()])
    except KafkaException as error:
        raise Refusal(
            f"The group {settings.group} cannot be taken over: {reason(error)}. Stop its other workers first."
        ) from None
    with store.writing():
        store.rows("delete from partitions")
        offsets.reset(store, starts)
        _tie(store, settings, topic)
    _log.warning("Partitions that start at their earliest message: %s.", sorted(starts.keys() - kept.keys()))


def _check_same(topic_id: str, topic: Topic, settings: Settings) -> None:
    if topic.id != topic_id:
        raise Refusal(
            f"{settings.topic} is not the topic that this store has read: it was made again, or is another. "
            f"Messages of the former may be unread. {GONE}"
        )


def _check_alone(store_id: str, committed: list[TopicPartition], settings: Settings) -> None:
    """Two stores that shared a group would each see only some of an account's events."""
    if any(each.metadata and each.metadata != store_id for each in committed):
        raise Refusal(
            f"The group {settings.group} belongs to another warehouse. Point FCG_WAREHOUSE at that one, "
            f"or give this one its own {PREFIX}GROUP and topics. To take the group over, {ACCEPT}."
        )


@dataclass(frozen=True)
class Sight:
    """The topic as the broker last showed it."""

    heard_at: float = 0
    endings: dict[int, int] = field(default_factory=dict)
    # For how many seconds each ending has been seen to stand still. An outage does not count.
    quiet_for: dict[int, float] = field(default_factory=dict)


class Watch(threading.Thread):
    """Keeps asking the broker, so that an outage never holds up the worker's own loop."""

    def __init__(self, broker: Broker, settings: Settings, topic: Topic, store_id: str) -> None:
        super().__init__(name="watch", daemon=True)
        self._broker, self._settings, self._topic_id, self._store_id = broker, settings, topic.id, store_id
        self._sight, self._stopping = Sight(), threading.Event()
        self._failure: Exception | None = None

    def sight(self) -> Sight:
        if self._failure:
            raise self._failure
        return self._sight

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        self.join(seconds)

    def run(self) -> None:
        with closing(self._broker):
            self._keep_looking()

    def _keep_looking(self) -> None:
        was_heard = True
        while not self._stopping.is_set():
            try:
                self._sight, was_heard = self._look(self._sight), True
            except KafkaException as error:
                if was_heard:
                    _log.warning("The broker does not answer: %s. Waiting for it.", reason(error))
                self._sight, was_heard = Sight(self._sight.heard_at), False
            except Exception as error:
                self._failure = error
                return
            self._stopping.wait(ASK_SECONDS)

    def _look(self, last: Sight) -> Sight:
        # A broker that has just started can be without its topics for a moment.
        if not (topic := self._broker.topic(self._settings.topic)):
            if last.endings:
                _log.warning("The topic %s is gone. Waiting for it.", self._settings.topic)
            return Sight(last.heard_at)
        _check_same(self._topic_id, topic, self._settings)
        endings, now = self._broker.endings(topic.partitions), time.time()
        _check_alone(self._store_id, self._broker.committed(topic.partitions), self._settings)
        waited = min(now - last.heard_at, 4 * ASK_SECONDS)
        quiet = {
            p: last.quiet_for[p] + waited if last.endings.get(p) == at else 0 for p, at in endings.items()
        }
        return Sight(now, endings, quiet)
