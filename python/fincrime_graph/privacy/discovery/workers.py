"""Scans files in other processes, so that one which hangs or crashes a parser costs that file alone."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue
from typing import NamedTuple

from fincrime_graph import tuning
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.discovery.formats import MOST_BYTES, TOO_LARGE
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.patterns import Pattern
from fincrime_graph.privacy.discovery.scanner import Scan, Scanner

MOST_MEMORY = 4_000_000_000


class Setup(NamedTuple):
    patterns: Sequence[Pattern]
    names: Names
    name_class: str | None
    # Of processor time, so that a busy machine gives the same result.
    most_seconds: float = 120


def scan_files(setup: Setup, paths: Sequence[Path]) -> Iterator[Scan]:
    """In the order of `paths`."""
    workers = [_Worker(setup) for _ in range(tuning.threads() or min(os.cpu_count() or 1, 8))]
    idle: LifoQueue[_Worker] = LifoQueue()
    for worker in workers:
        idle.put(worker)

    def scan(path: Path) -> Scan:
        worker = idle.get()
        try:
            return worker.scan(path)
        finally:
            idle.put(worker)

    try:
        with ThreadPoolExecutor(len(workers)) as pool:
            started: deque[Future[Scan]] = deque()
            for path in paths:
                started.append(pool.submit(scan, path))
                if len(started) > 4 * len(workers):
                    yield started.popleft().result()
            yield from (future.result() for future in started)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None

    def scan(self, path: Path) -> Scan:
        if not self._process:
            # multiprocessing would import dbt again in each process. A parser's warnings may quote a file.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            if self._ask(self._setup) is None:
                raise Refusal(
                    f"The process that scans documents ended with status {self.stop()} as it began."
                )
        if scan := self._ask(path):
            return scan
        if self.stop() == -signal.SIGPROF:
            return Scan(problems=[f"over the limit of {self._setup.most_seconds:g} seconds"])
        return Scan(problems=["damaged, or over the limit of memory"])

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process:
            process.communicate()
        return process.returncode if process else None

    def _ask(self, question: object) -> Scan | None:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            pickle.dump(question, self._process.stdin)
            self._process.stdin.flush()
            answer: Scan = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return None
        return answer


def serve() -> None:
    """A worker's life. It ends when its input does."""
    questions, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    setup: Setup = pickle.load(questions)
    scanner, answer = Scanner(setup.patterns, setup.names, setup.name_class), Scan()
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        try:
            path = pickle.load(questions)
        except EOFError:
            return
        # The signal ends the process even inside a parser's compiled code.
        signal.setitimer(signal.ITIMER_PROF, setup.most_seconds)
        answer = _scanned(scanner, path)
        signal.setitimer(signal.ITIMER_PROF, 0)


def _scanned(scanner: Scanner, path: Path) -> Scan:
    try:
        # A folder comes here when it could not be listed, and opening it gives the reason.
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            return Scan(problems=["a link or special file, which is not followed"])
        if path.stat().st_size > MOST_BYTES:
            return Scan(problems=[TOO_LARGE])
        data = path.read_bytes()
    except OSError as error:
        return Scan.not_opened(error)
    return scanner.scan(path.name, data)
