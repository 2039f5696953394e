"""Runs one query in a process of its own, which can be stopped and cannot take its caller down."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from fincrime_graph import tuning
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import worker

# Cypher, and the rows that it calls $rows.
Statement = tuple[str, pa.Table | None]

_NARROW = "Start it from a key, name its types and the properties to return, or shorten its paths"


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    started: float = field(default_factory=time.monotonic)

    def check(self, held: int) -> None:
        if time.monotonic() - self.started > self.seconds:
            raise self.too_long()
        if held > self.memory:
            raise self.too_large()

    def too_long(self) -> Refusal:
        return Refusal(f"The query took more than {self.seconds:g} seconds. {_NARROW}, or raise the timeout.")

    def too_large(self) -> Refusal:
        return Refusal(
            f"The query needs more than {self.memory / 1e9:.2g} GB. {_NARROW}, or raise FCG_MEMORY_LIMIT."
        )


class Engine:
    def __init__(self, process: "subprocess.Popen[bytes]", limits: Limits) -> None:
        self._process, self._limits = process, limits

    def answer(self, statements: Iterable[Statement], query: str, parameters: Mapping[str, Any]) -> pa.Table:
        orders, answers = self._process.stdin, self._process.stdout
        assert orders and answers
        # A worker that has stopped listening says why below.
        with suppress(BrokenPipeError):
            for text, rows in statements:
                if rows is None or len(rows):
                    pickle.dump((text, rows), orders, protocol=5)
                    orders.flush()
            pickle.dump((query, dict(parameters)), orders)
            orders.flush()
        answer = answers.read()
        status = self._process.wait()
        if status == 0:
            return pa.ipc.open_stream(answer).read_all()
        if status == -signal.SIGALRM:
            raise self._limits.too_long()
        if status == worker.TOO_LARGE:
            raise self._limits.too_large()
        if status == worker.FAILED:
            raise Refusal(answer.decode(errors="replace"))
        raise Refusal(f"Ladybug stopped with status {status}, as it can when memory runs out. {_NARROW}.")


@contextmanager
def started(limits: Limits) -> Iterator[Engine]:
    """It starts up while the caller reads the graph."""
    # Neither the warehouse's key nor any other secret of the environment goes with it.
    inherited = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
    arguments = (limits.seconds, limits.memory, tuning.threads() or os.cpu_count() or 1)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=inherited | {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"},
    )
    with suppress(BrokenPipeError), process:
        try:
            yield Engine(process, limits)
        finally:
            process.kill()
