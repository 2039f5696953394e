"""How far the stream has come: offsets and counts, which are no personal data."""

import time
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from fincrime_graph.detect.stream.store import Store, open_store

KEPT_SECONDS = 3600
RATE_SECONDS = 10


@dataclass(frozen=True)
class Counts:
    messages: int = 0
    # Those that the rules were applied to.
    events: int = 0
    late: int = 0
    duplicates: int = 0
    dead_letters: int = 0
    alerts: int = 0
    frauds: int = 0


_NAMES = [field.name for field in fields(Counts)]
_SUMS = ", ".join(f"coalesce(sum({name}), 0)" for name in _NAMES)


@dataclass(frozen=True)
class Progress:
    topic: str | None
    totals: Counts
    # By Unix second, oldest first. A second in which nothing came is left out.
    seconds: dict[int, Counts]
    # By partition, the messages that waited when a worker last asked the broker.
    lag: dict[int, int]
    # Those that have been heard from lately.
    workers: int
    # Batches whose messages the broker has yet to take.
    unsent: int
    # When a worker last heard from the broker, in Unix seconds.
    heard_at: float | None

    @property
    def messages_per_second(self) -> float:
        now = int(time.time())
        recent = (self.seconds.get(second, Counts()) for second in range(now - RATE_SECONDS, now))
        return sum(counts.messages for counts in recent) / RATE_SECONDS


def count(store: Store, counts: Counts, second: int | None = None) -> None:
    added = ", ".join(f"{name} = {name} + excluded.{name}" for name in _NAMES)
    query = f"insert into counts values (?{', ?' * len(_NAMES)}) on conflict do update set {added}"
    store.rows(query, int(time.time()) if second is None else second, *astuple(counts))


def note_lag(store: Store) -> None:
    now = int(time.time())
    store.rows(
        "replace into lags select ?, coalesce(sum(max(ending - coalesce(position, 0), 0)), 0) from partitions",
        now,
    )
    store.rows("delete from lags where second < ?", now - KEPT_SECONDS)


def fold_counts(store: Store) -> None:
    """Second 0 holds the sums of all that are too old to be kept apart."""
    old = f"from counts where second between 1 and {int(time.time()) - KEPT_SECONDS}"
    count(store, Counts(*store.rows(f"select {_SUMS} {old}")[0]), 0)
    store.rows(f"delete {old}")


def read_progress(root: Path, seconds: int = 300) -> Progress:
    """With the counts of the last `seconds`, up to an hour."""
    with open_store(root) as store, store.reading():
        now = time.time()
        recent = store.rows("select * from counts where second >= ? order by second", int(now) - seconds)
        alive = "select count(*) from facts where name like 'worker %' and value > ?"
        return Progress(
            topic=store.fact("topic"),
            totals=Counts(*store.rows(f"select {_SUMS} from counts")[0]),
            seconds={second: Counts(*counts) for second, *counts in recent},
            lag=dict(store.rows("select partition, max(ending - coalesce(position, 0), 0) from partitions")),
            workers=store.rows(alive, now - RATE_SECONDS)[0][0],
            unsent=store.rows("select count(*) from outbox")[0][0],
            heard_at=store.fact("heard_at"),
        )
