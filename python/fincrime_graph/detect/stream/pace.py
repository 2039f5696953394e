"""How much a worker reads at a time, and of which partitions."""

from collections.abc import Mapping

from fincrime_graph.detect.stream.continuity import Sight
from fincrime_graph.detect.stream.offsets import Positions
from fincrime_graph.detect.stream.settings import Settings

SMALLEST = 1000
# In seconds. Other workers wait for a batch, and so does a rebalance.
QUICK, SLOW = 0.5, 2
# With more events in memory, partitions that are ahead by more than LEAD microseconds wait for the others.
MANY_EVENTS, LEAD = 1_000_000, 60_000_000


class Pace:
    """A batch is what has come since the last one began, so batches grow with the rate and with a backlog."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.most = min(SMALLEST, settings.largest_batch)
        self.wait = settings.batch_seconds

    def note(self, messages: int, seconds: float) -> None:
        # With no time at all, librdkafka would not hand over what it already holds.
        self.wait = max(self._settings.batch_seconds - seconds, 0.001)
        if seconds > SLOW:
            self.most = max(self.most // 2, SMALLEST)
        elif seconds < QUICK and 2 * messages > self.most:
            self.most *= 2
        self.most = min(self.most, self._settings.largest_batch)


def idle(sight: Sight, positions: Positions, seconds: float) -> set[int]:
    """Those that are read to their end and have stayed so. One whose worker has died is not."""
    return {
        partition
        for partition, ending in sight.endings.items()
        if (positions.get(partition) or 0) >= ending and sight.quiet_for[partition] >= seconds
    }


def ahead(sight: Sight, positions: Positions, times: Mapping[int, int], held: int) -> set[int]:
    """In a backlog a thin partition would run days ahead, and all its events would have to be kept."""
    behind = [
        times[p] for p, ending in sight.endings.items() if p in times and (positions.get(p) or 0) < ending
    ]
    if held < MANY_EVENTS or not behind:
        return set()
    return {partition for partition, time in times.items() if time > min(behind) + LEAD}
