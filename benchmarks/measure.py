"""Times a process from outside, start-up included."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FCG, DBT = (Path(sys.executable).with_name(name) for name in ("fcg", "dbt"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    output: str
    status: int = 0


def measure(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    check: bool = True,
) -> Cost:
    # A process starts with its parent's peak memory as its own, so a small one in between does the starting.
    result = subprocess.run(
        [sys.executable, "-I", __file__, *command],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    if check and result.returncode:
        raise SystemExit(result.stderr)
    seconds, cpu_seconds, peak_gb = map(float, result.stdout.split())
    return Cost(seconds, cpu_seconds, peak_gb, result.stderr, result.returncode)


def _time(command: Sequence[str]) -> int:
    started = time.perf_counter()
    status = subprocess.call(command, stdout=sys.stderr)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Linux counts ru_maxrss in KiB.
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
    return status


def cpu_seconds_of(pid: int) -> float:
    """A running process's so far, which a busy machine changes less than it does the time of an answer."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def print_markdown(rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(c, "")) for c in columns] for row in rows)]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


if __name__ == "__main__":
    sys.exit(_time(sys.argv[1:]))
