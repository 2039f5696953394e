"""A worker's settings. Each is read from FCG_STREAM_<NAME>, and Kafka's own from FCG_KAFKA_<PROPERTY>."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fincrime_graph.errors import Refusal, refuse_all

PREFIX, KAFKA_PREFIX = "FCG_STREAM_", "FCG_KAFKA_"
# The guarantees rest on these. librdkafka has two names for the last two.
RESERVED = (
    *("group.id", "group.protocol", "partition.assignment.strategy", "enable.auto.commit", "auto.offset.reset"),
    *("enable.partition.eof", "isolation.level", "transactional.id", "enable.idempotence", "acks"),
    *("request.required.acks", "bootstrap.servers", "metadata.broker.list"),
)  # fmt: skip
_TOPIC = re.compile(r"[a-zA-Z0-9._-]{1,249}")


@dataclass(frozen=True)
class Settings:
    # There is no default, so that no worker ever joins a broker that nobody chose.
    brokers: str = ""
    group: str = "fincrime-graph"
    topic: str = "transactions"
    scored_topic: str = "transactions.scored"
    fraud_topic: str = "transactions.fraud"
    alerts_topic: str = "transactions.alerts"
    dead_letter_topic: str = "transactions.dead-letters"
    # Where a new store begins: `earliest` or `latest`.
    start: str = "earliest"
    registry_url: str = field(default="", repr=False)
    # An ONNX file or a service's URL. By default, the shipped model.
    model: str = field(default="", repr=False)
    # 0 takes the model's own.
    fraud_threshold: float = 0
    model_timeout_seconds: float = 2
    model_retries: int = 2
    # The ONNX file that scores what the model cannot, or `none` to stop instead.
    fallback_model: str = ""
    # Whose sight the customers in alerts follow.
    user: str = "stream"
    lateness_seconds: float = 60
    idle_seconds: float = 30
    batch_seconds: float = 0.1
    largest_batch: int = 50_000
    retention_days: float = 7
    most_scores: int = 10_000_000
    # 0 serves none.
    metrics_port: int = 0
    metrics_host: str = "127.0.0.1"
    kafka: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def from_environment(cls, **given: Any) -> "Settings":
        """What is `given`, unless it is None, comes first."""
        found: dict[str, Any] = {}
        for each in fields(cls):
            if each.name != "kafka" and (text := os.environ.get(_variable(each.name), "").strip()):
                found[each.name] = _parsed(each.name, text, each.type)
        kafka = {
            _property(name): value for name, value in os.environ.items() if name.startswith(KAFKA_PREFIX)
        }
        return cls(**found | {name: value for name, value in given.items() if value is not None}, kafka=kafka)

    @property
    def outputs(self) -> list[str]:
        return [self.scored_topic, self.fraud_topic, self.alerts_topic, self.dead_letter_topic]

    def check(self) -> None:
        """Refuses what no worker can run with."""
        topics, problems = [self.topic, *self.outputs], []
        if not self.brokers:
            problems.append(
                f"No broker is configured. Give --brokers HOST:PORT or set {_variable('brokers')}. "
                "To try the stream without one, run fcg stream demo."
            )
        if not all(map(_TOPIC.fullmatch, topics)):
            problems.append("A topic's name may have only letters, digits, dots, dashes and underscores.")
        if len(set(topics)) < len(topics):
            problems.append(f"Two of the topics are the same: {', '.join(topics)}. Give each its own name.")
        if self.start not in ("earliest", "latest"):
            problems.append(f"{_variable('start')} is {self.start}. Give earliest or latest.")
        problems += [
            f"{_variable(name)} is 0. Give a number above 0."
            for name in ("idle_seconds", "batch_seconds", "largest_batch")
            if not getattr(self, name)
        ]
        problems += [
            f"Kafka's {name} is the worker's own to set. Unset {KAFKA_PREFIX}{name.upper().replace('.', '_')}."
            for name in RESERVED
            if name in self.kafka
        ]
        refuse_all(problems)


def _variable(name: str) -> str:
    return PREFIX + name.upper()


def _property(variable: str) -> str:
    name = variable.removeprefix(KAFKA_PREFIX).lower()
    # The one property of librdkafka's that takes text and has an underscore in its name.
    return name if name == "log_level" else name.replace("_", ".")


def _parsed(name: str, text: str, kind: Any) -> Any:
    try:
        value = kind(text)
        if kind is str or (math.isfinite(value) and value >= 0):
            return value
    except ValueError:
        pass
    number = "a whole number" if kind is int else "a number"
    raise Refusal(f"{_variable(name)} is {text}. Give {number} that is not negative, or leave it unset.")
