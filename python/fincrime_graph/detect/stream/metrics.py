"""What a worker tells Prometheus. Labels hold rules' names and partitions' numbers, and nothing of an event."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, start_http_server
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from fincrime_graph.errors import Refusal

PREFIX = "fcg_stream"
RATE_SECONDS = 10

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_SCORES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


class _Histogram(Collector):
    """Takes a batch at once, where the library's own takes a call for each value."""

    def __init__(self, name: str, about: str, bounds: Sequence[float], registry: CollectorRegistry) -> None:
        self._name, self._about, self._bounds = f"{PREFIX}_{name}", about, np.array([*bounds, np.inf])
        self._totals = np.zeros(len(self._bounds), np.int64), 0.0
        registry.register(self)

    def observe(self, values: ArrayLike) -> None:
        numbers = np.asarray(values, float).ravel()
        numbers = numbers[np.isfinite(numbers)]
        counts = np.bincount(np.searchsorted(self._bounds, numbers), minlength=len(self._bounds))
        # One assignment, so that a scrape sees counts and sum of the same moment.
        self._totals = self._totals[0] + counts, self._totals[1] + float(numbers.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._about, buckets, total)


class Metrics:
    """A worker's own. Each method is called once a batch, and costs microseconds."""

    def __init__(self, rules: Iterable[str] = ()) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, PREFIX, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(name, about, labels, PREFIX, registry=registry)

        self._messages = counter("messages", "Messages read.")
        self._events = counter("events", "Events that the rules were applied to.")
        self._late = counter("late_events", "Events too late for the rules, which the daily run catches.")
        self._duplicates = counter("duplicate_events", "Events that had come before.")
        self._dead_letters = counter("dead_letters", "Messages that could not be read.")
        self._alerts = counter("alerts", "Alerts sent.", "rule")
        self._failures = counter(
            "rule_failures", "Accounts for which a rule was left out of a batch.", "rule"
        )
        self._frauds = counter("frauds", "Events scored above the threshold.")
        self._lag = gauge("lag_messages", "Messages that wait in a partition of this worker.", "partition")
        self._state_events = gauge("state_events", "Events that the rules can still look back on.")
        self._state_bytes = gauge("state_bytes", "The memory that those take.")
        self._last_batch = gauge("last_batch_timestamp_seconds", "When the last batch ended.")
        self._customers = gauge(
            "customers_timestamp_seconds", "The date of alerts' customers, or 0 for none."
        )
        gauge("messages_per_second", f"Over the last {RATE_SECONDS} seconds.").set_function(self._rate)
        self._batches = _Histogram("batch_seconds", "The time that a batch took.", _SECONDS, registry)
        self._scores = _Histogram("score", "Fraud scores.", _SCORES, registry)
        self._latencies = _Histogram(
            "alert_latency_seconds", "From a message's timestamp to its alert's sending.", _SECONDS, registry
        )
        # A series that begins at 1 shows no increase, so the first alert of a rule would be missed.
        for rule in rules:
            self._alerts.labels(rule)
            self._failures.labels(rule)
        self._recent: deque[tuple[float, int]] = deque()
        self._partitions: set[int] = set()
        self._lock = threading.Lock()

    def batch(
        self, *, messages: int, events: int, late: int, duplicates: int, dead_letters: int, seconds: float
    ) -> None:
        self._messages.inc(messages)
        self._events.inc(events)
        self._late.inc(late)
        self._duplicates.inc(duplicates)
        self._dead_letters.inc(dead_letters)
        self._batches.observe(seconds)
        self._last_batch.set_to_current_time()
        with self._lock:
            self._recent.append((time.monotonic(), messages))
            self._forget_old_batches()

    def scored(self, scores: ArrayLike, frauds: int) -> None:
        self._scores.observe(scores)
        self._frauds.inc(frauds)

    def alerted(self, alerts: pa.Table, latency_seconds: ArrayLike = ()) -> None:
        for each in alerts["rule"].value_counts().to_pylist():
            self._alerts.labels(each["values"]).inc(each["counts"])
        # The producer's clock can be ahead of this one.
        self._latencies.observe(np.maximum(latency_seconds, 0))

    def failed(self, rule: str, accounts: int) -> None:
        self._failures.labels(rule).inc(accounts)

    def lag(self, partitions: Mapping[int, int]) -> None:
        """All that the worker has now: one that went to another worker must not be counted twice."""
        for gone in self._partitions - partitions.keys():
            self._lag.remove(gone)
        for partition, waiting in partitions.items():
            self._lag.labels(partition).set(waiting)
        self._partitions = set(partitions)

    def state(self, events: int, size: int) -> None:
        self._state_events.set(events)
        self._state_bytes.set(size)

    def customers(self, day: date | None) -> None:
        self._customers.set(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() if day else 0)

    @contextmanager
    def serving(self, port: int, host: str = "127.0.0.1") -> Iterator[int]:
        """Answers at /metrics, and gives the port: 0 takes any that is free."""
        try:
            server, thread = start_http_server(port, host, self.registry)
        except OSError as error:
            raise Refusal(
                f"Metrics cannot be served on {host}:{port}: {error.strerror}. Give each worker a port of its own."
            ) from None
        try:
            yield server.server_port
        finally:
            server.shutdown()
            server.server_close()
            thread.join()

    def _rate(self) -> float:
        with self._lock:
            self._forget_old_batches()
            return sum(count for _, count in self._recent) / RATE_SECONDS

    def _forget_old_batches(self) -> None:
        while self._recent and self._recent[0][0] < time.monotonic() - RATE_SECONDS:
            self._recent.popleft()
