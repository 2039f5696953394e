"""Applies rules to a stream in batches, by event time. It reads and writes nothing."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from fincrime_graph.detect.monitoring.rules import ALERTS, Rule
from fincrime_graph.detect.stream.admission import Mask, excess, repeats
from fincrime_graph.detect.stream.clock import DAY, FOREVER, NEVER, SECOND, Clock, microseconds
from fincrime_graph.detect.stream.evaluation import Evaluator, OnFailure
from fincrime_graph.detect.stream.messages import EVENTS
from fincrime_graph.detect.stream.recent import Events, Recent, distinct


@dataclass(frozen=True)
class Outcome:
    """Each event is accepted, a duplicate, late, ahead or crowded. The last three are left to the daily run."""

    alerts: pa.Table
    accepted: pa.Table
    # What was held of the batch's accounts before it, in the order of arrival.
    history: pa.Table
    # For each event of the batch.
    is_accepted: Mask
    is_duplicate: Mask
    late: int
    # Dated more than a day after this machine's time.
    ahead: int
    # Past the limit for one account.
    crowded: int

    @property
    def duplicates(self) -> int:
        return int(self.is_duplicate.sum())

    @property
    def left_out(self) -> int:
        return self.late + self.ahead + self.crowded


class Engine:
    """One engine must see all events of an account, and for a rule over entities, of all linked accounts.

    `con` has been given what the rules read. `history` is how far back `Outcome.history` must reach.
    To save the engine, store each batch's `accepted` and the latest `mark()`.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        con: duckdb.DuckDBPyConnection,
        lateness: timedelta,
        history: timedelta = timedelta(0),
        now: Callable[[], float] = time.time,
        on_failure: OnFailure | None = None,
    ) -> None:
        self._rules, self._now, self._on_failure = rules, now, on_failure
        self._period = max([60 * SECOND, *(microseconds(rule.look_back) for rule in rules)])
        self._reach = max(self._period, microseconds(history))
        self._clock, self._recent = Clock(microseconds(lateness)), Recent(EVENTS)
        # The earliest event that no flush has seen, and the times of the alerts that flushes sent early.
        self._unflushed = FOREVER
        self._sent: dict[str, int] = {}
        self.use(con)

    def use(self, con: duckdb.DuckDBPyConnection) -> None:
        """Read published tables from this connection from now on."""
        self._con, self._evaluator = con, Evaluator(self._rules, con, self._on_failure)

    def process(self, events: pa.Table, partition: ArrayLike = 0) -> Outcome:
        """`events` are in the order of arrival. `partition` is one number for all, or one for each."""
        batch, before = Events.of(events, self._con), self._clock.watermark
        now = int(self._now() * SECOND)
        is_ahead, is_late = batch.times > now + DAY, np.zeros(len(batch), bool)
        partitions = np.broadcast_to(np.asarray(partition, np.intp), len(batch))
        is_late[~is_ahead] = self._clock.advance(batch.times[~is_ahead], partitions[~is_ahead], now)

        held = self._recent.of(distinct(batch.accounts))
        is_duplicate = repeats(held, batch)
        is_wanted = ~(is_duplicate | is_late | is_ahead)
        is_crowded = excess(held, batch, is_wanted, self._period)
        is_accepted = is_wanted & ~is_crowded
        accepted = batch.where(is_accepted)

        alerts = self._evaluator.completed(accepted, held, self._recent)
        self._recent.add(accepted)
        self._unflushed = int(accepted.times.min(initial=self._unflushed))
        alerts += self._unsent(self._evaluator.due(before, self._clock.watermark - 1, self._recent))
        self._forget()
        late, ahead = (int((each & ~is_duplicate).sum()) for each in (is_late, is_ahead))
        crowded = int(is_crowded.sum())
        return Outcome(
            _joined(alerts), accepted.table, held.table, is_accepted, is_duplicate, late, ahead, crowded
        )

    def flush(self) -> pa.Table:
        """The alerts that wait for the watermark. It stays, so a pause makes no event late."""
        start, self._unflushed = max(self._unflushed, self._clock.watermark), FOREVER
        alerts = _joined(self._unsent(self._evaluator.due(start, FOREVER, self._recent)))
        times = alerts["ts"].cast(pa.int64()).to_pylist()
        self._sent.update(zip(alerts["alert_id"].to_pylist(), times, strict=True))
        return alerts

    def expect(self, partitions: Iterable[int]) -> None:
        """These have events still to be read, and hold the watermark back even if none has come yet."""
        self._clock.expect(partitions)

    def rest(self, partitions: Iterable[int]) -> None:
        """These are read to their end, or gone, and hold nothing back until they deliver again."""
        self._clock.rest(partitions)

    @property
    def watermark(self) -> int | None:
        """In microseconds since 1970. An earlier event is late."""
        return None if self._clock.watermark == NEVER else self._clock.watermark

    @property
    def partition_times(self) -> dict[int, int]:
        """In microseconds since 1970, for those that hold the watermark back."""
        return {int(name): time for name, time in self._clock.times().items()}

    @property
    def horizon(self) -> int:
        """In microseconds since 1970. `restore` needs no earlier event."""
        return self._clock.watermark - self._reach

    @property
    def size(self) -> tuple[int, int]:
        """The events that are held, and their bytes."""
        return len(self._recent), self._recent.nbytes

    def held(self, alerts: pa.Table) -> pa.Table:
        """The events that are held of these alerts' accounts."""
        return self._recent.of(distinct(Events.of(alerts, self._con).accounts)).table

    def mark(self) -> dict[str, Any]:
        """For JSON. It holds times and alerts' ids, and nothing else of an event."""
        return {**self._clock.mark(), "unflushed": self._unflushed, "sent": dict(self._sent)}

    def restore(self, mark: dict[str, Any], accepted: Iterable[pa.Table]) -> None:
        """`accepted` is what this engine has not seen: all for a new one, or what a twin took in meanwhile.

        It may hold events that are no longer needed, and other columns.
        """
        self._clock.restore(mark)
        self._unflushed, self._sent = mark["unflushed"], dict(mark["sent"])
        self._recent.keep(self.horizon, FOREVER)
        for table in accepted:
            self._recent.add(Events.of(table.select(EVENTS.names), self._con))
        self._forget()

    def _unsent(self, tables: list[pa.Table]) -> list[pa.Table]:
        if not self._sent:
            return tables
        return [
            alerts.filter(np.array([each not in self._sent for each in alerts["alert_id"].to_pylist()], bool))
            for alerts in tables
        ]

    def _forget(self) -> None:
        start, end = self._clock.watermark, self._clock.ceiling()
        self._recent.keep(self.horizon, end)
        self._sent = {alert: ts for alert, ts in self._sent.items() if start <= ts <= end}


def _joined(alerts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(alerts) if alerts else ALERTS.empty_table()
