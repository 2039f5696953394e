"""How far event time has come. Times are microseconds since 1970. See docs/reference/monitoring.md."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Times = NDArray[np.int64]

SECOND = 1_000_000
DAY = 86_400 * SECOND
# Beyond any timestamp, and far enough from the ends of an integer to add a look-back to.
NEVER, FOREVER = -(2**62), 2**62

# A partition's time is the median of this many events, so that fewer than half cannot move it.
WINDOW = 15
IDLE_AFTER = 30 * SECOND


def microseconds(length: timedelta) -> int:
    return length // timedelta(microseconds=1)


@dataclass
class _Partition:
    time: int = NEVER
    recent: list[int] = field(default_factory=lambda: [NEVER] * (WINDOW - 1))
    silence: int = 0

    def advance(self, times: Times, now: int, lateness: int) -> NDArray[np.bool_]:
        """Whether each event is more than `lateness` behind the partition's time just before it."""
        seen = np.concatenate([np.array(self.recent, np.int64), times])
        windows, medians = sliding_window_view(seen, WINDOW), np.full(len(times), NEVER)
        # A median counts only if it can make a later event late, or be the greatest. Few can.
        bars = np.append(times[1:] + lateness, np.sort(windows[-1])[WINDOW // 2])
        counts = np.maximum.accumulate(seen)[WINDOW - 1 :] >= np.minimum.accumulate(bars[::-1])[::-1]
        medians[counts] = np.sort(windows[counts])[:, WINDOW // 2]
        reached = np.maximum.accumulate(np.concatenate([[self.time], np.minimum(medians, now)]))
        self.time, self.recent, self.silence = int(reached[-1]), seen[1 - WINDOW :].tolist(), 0
        return times + lateness < reached[:-1]


class Clock:
    """The watermark is the time of the slowest partition that is not idle, less the lateness."""

    def __init__(self, lateness: int) -> None:
        self.watermark = NEVER
        self._lateness = lateness
        self._partitions: dict[str, _Partition] = {}
        self._last_batch = FOREVER

    def advance(self, times: Times, partitions: NDArray[Any], now: int) -> NDArray[np.bool_]:
        """Takes a batch in the order of its arrival, and says which events are late."""
        self._count_silence(now)
        present = np.flatnonzero(np.bincount(partitions))
        self.expect(present.tolist())
        before = self.times()
        is_late = times < self.watermark
        for number in present:
            own = partitions == number if len(present) > 1 else slice(None)
            others = min((time for name, time in before.items() if name != str(number)), default=FOREVER)
            is_behind = self._partitions[str(number)].advance(times[own], now, self._lateness)
            is_late[own] |= is_behind & (times[own] < others - self._lateness)
        slowest = min(self.times().values(), default=NEVER)
        self.watermark = max(self.watermark, slowest - self._lateness)
        return is_late

    def expect(self, partitions: Iterable[int | str]) -> None:
        for number in partitions:
            self._partitions.setdefault(str(number), _Partition()).silence = 0

    def rest(self, partitions: Iterable[int | str]) -> None:
        for number in partitions:
            self._partitions.setdefault(str(number), _Partition()).silence = IDLE_AFTER

    def times(self) -> dict[str, int]:
        """Of the partitions that hold the watermark back."""
        return {name: each.time for name, each in self._partitions.items() if each.silence < IDLE_AFTER}

    def ceiling(self) -> int:
        """An event dated after this has had its chance to be the start of a jump in time, and was not."""
        latest = (max(each.time, *each.recent) for each in self._partitions.values())
        return max(latest, default=FOREVER) + self._lateness + DAY

    def mark(self) -> dict[str, Any]:
        partitions = {name: asdict(each) for name, each in self._partitions.items()}
        return {"watermark": self.watermark, "partitions": partitions}

    def restore(self, mark: dict[str, Any]) -> None:
        self.watermark = mark["watermark"]
        self._partitions = {name: _Partition(**each) for name, each in mark["partitions"].items()}

    def _count_silence(self, now: int) -> None:
        # Only while others deliver: after an outage, the first partition to speak must not find the rest idle.
        passed = min(max(now - self._last_batch, 0), SECOND)
        self._last_batch = now
        for each in self._partitions.values():
            each.silence = min(each.silence + passed, IDLE_AFTER)
