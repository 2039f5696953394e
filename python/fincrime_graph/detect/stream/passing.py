"""Tells Kafka's passing errors from its lasting ones, and waits for the former to pass."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException

Answer = TypeVar("Answer")

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1

# librdkafka's own retriable() is set only within transactions, so these are from the protocol's table of errors.
_RETRIABLE = """
    INVALID_MSG UNKNOWN_TOPIC_OR_PART LEADER_NOT_AVAILABLE NOT_LEADER_FOR_PARTITION REQUEST_TIMED_OUT
    REPLICA_NOT_AVAILABLE NETWORK_EXCEPTION COORDINATOR_LOAD_IN_PROGRESS COORDINATOR_NOT_AVAILABLE NOT_COORDINATOR
    NOT_ENOUGH_REPLICAS NOT_ENOUGH_REPLICAS_AFTER_APPEND NOT_CONTROLLER CONCURRENT_TRANSACTIONS KAFKA_STORAGE_ERROR
    LISTENER_NOT_FOUND FENCED_LEADER_EPOCH UNKNOWN_LEADER_EPOCH OFFSET_NOT_AVAILABLE PREFERRED_LEADER_NOT_AVAILABLE
    ELIGIBLE_LEADERS_NOT_AVAILABLE UNSTABLE_OFFSET_COMMIT THROTTLING_QUOTA_EXCEEDED UNKNOWN_TOPIC_ID
    INCONSISTENT_TOPIC_ID"""
# A cluster gives these while some of its brokers have yet to join.
_STARTING = "BROKER_NOT_AVAILABLE INVALID_REPLICATION_FACTOR"
_PASSING = {getattr(KafkaError, name) for name in f"{_RETRIABLE} {_STARTING}".split()}
# The client's own errors have no such table. Most tell of a cluster that it has yet to learn about, so all others pass.
_OWN_LASTING = "_AUTHENTICATION _SSL _INVALID_ARG _UNSUPPORTED_FEATURE _FATAL"
_LASTING = {getattr(KafkaError, name) for name in _OWN_LASTING.split()}

_log = logging.getLogger(__name__)


def reason(error: KafkaException) -> str:
    return str(error.args[0].str()).rstrip(".")


def code(error: KafkaException) -> int:
    return int(error.args[0].code())


def _is_passing(number: int) -> bool:
    return number not in _LASTING if number < KafkaError.UNKNOWN else number in _PASSING


def patiently(
    ask: Callable[[], Answer], seconds: float, pause: Callable[[float], object] = time.sleep
) -> Answer:
    """Raises a lasting error at once, and a passing one that is still there after `seconds`."""
    deadline, rest, told = time.monotonic() + seconds, FIRST_PAUSE, None
    while True:
        try:
            return ask()
        except KafkaException as error:
            if not _is_passing(code(error)) or time.monotonic() >= deadline:
                raise
            if code(error) != told:
                told = code(error)
                _log.info("Kafka is not ready: %s. Trying again for up to %g s.", reason(error), seconds)
        pause(rest)
        rest = min(2 * rest, LONGEST_PAUSE)
