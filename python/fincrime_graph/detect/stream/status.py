"""The stream's workers and figures, as the workbench shows them."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from fincrime_graph.detect.stream.progress import RATE_SECONDS, Counts, Progress, read_progress
from fincrime_graph.detect.stream.store import open_store

POINTS = 100


@dataclass(frozen=True)
class Worker:
    name: str
    is_alive: bool
    seen_at: datetime
    partitions: list[int]
    lag: int | None


@dataclass(frozen=True)
class Point:
    """One step, from `at`. Rate and lag are null where no worker ran."""

    at: datetime
    messages_per_second: float | None
    lag: int | None
    alerts: int


@dataclass(frozen=True)
class Figures:
    messages_per_second: float
    # Null unless a worker has just heard from the broker.
    lag: int | None
    totals: Counts
    step_seconds: int
    points: list[Point]


@dataclass(frozen=True)
class Status:
    now: datetime
    has_run: bool
    topic: str | None
    is_broker_reached: bool
    workers: list[Worker]
    figures: Figures | None


def read_status(root: Path, minutes: int, with_figures: bool) -> Status:
    """Figures count every account's events, so they are for those who see every account."""
    now, step = time.time(), -(-minutes * 60 // POINTS)
    seconds = (POINTS + 1) * step
    progress = read_progress(root, seconds)
    with open_store(root) as store, store.reading():
        seen = store.rows("select substr(name, 8), value from facts where name like 'worker %' order by name")
        owners = dict(store.rows("select partition, owner from partitions order by partition"))
        lags = dict(store.rows("select second, lag from lags where second >= ?", now - seconds))
    is_reached = now - (progress.heard_at or 0) < RATE_SECONDS
    workers = []
    for name, at in seen:
        own = [partition for partition, owner in owners.items() if owner == name]
        is_known = with_figures and is_reached and own
        lag = sum(progress.lag.get(partition) or 0 for partition in own) if is_known else None
        workers.append(Worker(name, now - at < RATE_SECONDS, _moment(at), own, lag))
    lag = sum(filter(None, progress.lag.values())) if is_reached else None
    points = _points(progress, lags, int(now) // step * step, step)
    return Status(
        now=_moment(now),
        has_run=progress.topic is not None,
        topic=progress.topic,
        is_broker_reached=is_reached,
        workers=sorted(workers, key=lambda worker: not worker.is_alive),
        figures=Figures(progress.messages_per_second, lag, progress.totals, step, points)
        if with_figures
        else None,
    )


def _points(progress: Progress, lags: dict[int, int], end: int, step: int) -> list[Point]:
    """The step that is still going is left out, or every rate would end in a fall."""
    counts, waiting = defaultdict(list), defaultdict(list)
    for second, counted in progress.seconds.items():
        counts[second // step * step].append(counted)
    for second, lag in lags.items():
        waiting[second // step * step].append(lag)
    return [
        Point(
            at=_moment(start),
            messages_per_second=sum(each.messages for each in counts[start]) / step
            if counts[start] or waiting[start]
            else None,
            lag=max(waiting[start], default=None),
            alerts=sum(each.alerts for each in counts[start]),
        )
        for start in range(end - POINTS * step, end, step)
    ]


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
