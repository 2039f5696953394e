"""Where a thread's CPU time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """For one thread. A stage's seconds leave out those of the stages within it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = self._uncounted()
        yield
        self.seconds[stage] += self._uncounted() - started

    def _uncounted(self) -> float:
        return time.thread_time() - sum(self.seconds.values())
