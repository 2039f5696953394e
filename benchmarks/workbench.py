"""`fcg serve` over HTTP, one request at a time, for each endpoint and kind of user."""

import ctypes
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from urllib.parse import urlencode

import numpy as np

from benchmarks.daily import dbt_run
from benchmarks.measure import print_markdown
from benchmarks.screening import land_sanctions
from benchmarks.workbench_calls import ENDPOINTS, Call, Calls
from fincrime_graph.access import reading
from fincrime_graph.synthetic import Bank
from fincrime_graph.warehouse.reader import connect
from fincrime_graph.workbench.credentials import Credentials

FCG = Path(sys.executable).parent / "fcg"
# A slow endpoint gets fewer requests.
MOST_REQUESTS, MOST_SECONDS = 200, 15


def run(customers: int, warehouse: Path | None, endpoints: Sequence[str] | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _copy(warehouse, folder / "warehouse") if warehouse else _generate(folder, customers)
        with _serving(folder) as (port, server):
            rows = [
                {"endpoint": endpoint, "user": user} | figures
                for user in _users(folder / "warehouse")
                for endpoint in endpoints or ENDPOINTS
                if (figures := _time(port, server.pid, folder / "warehouse", user, ENDPOINTS[endpoint]))
            ]
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    print_markdown(sorted(rows, key=lambda row: list(ENDPOINTS).index(str(row["endpoint"]))))
    print(f"The server's peak memory was {int(peak) * 1024 / 1e9:.2f} GB.\n")


def _copy(warehouse: Path, copy: Path) -> None:
    """Decisions and documents are really stored, so they go to a copy. Segments never change, and are linked."""

    def place(source: str, target: str) -> None:
        (os.symlink if source.endswith(".parquet") else shutil.copy)(source, target)

    shutil.copytree(warehouse.resolve(), copy, copy_function=place)


def _generate(folder: Path, customers: int) -> None:
    day = Bank(customers, seed=2).land(folder / "landing", 0)
    land_sanctions(folder / "landing", day)
    project = folder / "project"
    for name in ("models", "seeds", "macros"):
        shutil.copytree(name, project / name)
    for name in ("dbt_project.yml", "profiles.yml"):
        shutil.copy(name, project)
    with (project / "seeds/access/users.csv").open("a") as users:
        users.write("limited,investigator,GB,*\n")
    dbt_run(folder, day, project)


def _users(warehouse: Path) -> list[str]:
    """One for each role of people."""
    with connect(warehouse) as con:
        query = """
            select arg_min(user_name, line) from config.users where role <> 'fraud_desk'
            group by lower(role) order by min(line)"""
        return [name for (name,) in con.execute(query).fetchall()]


@contextmanager
def _serving(folder: Path) -> Iterator[tuple[int, subprocess.Popen[str]]]:
    env = os.environ | {"FCG_WAREHOUSE": str(folder / "warehouse"), "FCG_LANDING": str(folder / "landing")}
    with subprocess.Popen(
        [FCG, "serve", "--port", "0"], env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        try:
            yield int(re.findall(r":(\d+)/", server.stdout.readline())[0]), server
        finally:
            server.terminate()


def _time(port: int, pid: int, warehouse: Path, user: str, calls_of: Calls) -> dict[str, str]:
    with reading(warehouse, user, "benchmark") as read:
        calls = list(calls_of(read.con, Random(user), MOST_REQUESTS + 1))
    token, seconds, cpu = Credentials(warehouse).issue_token(user, 1), list[float](), list[float]()
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for call in calls:
            if call.after:
                _send(connection, token, call.after)
            spent, started = _cpu_seconds(pid), time.perf_counter()
            status = _send(connection, token, call)
            if status >= 400:
                return {"refused": str(status)}
            seconds.append(time.perf_counter() - started)
            cpu.append(_cpu_seconds(pid) - spent)
            if sum(seconds[1:]) > MOST_SECONDS:
                break
    if len(seconds) < 2:
        return {}
    p50, p95 = np.percentile(seconds[1:], [50, 95]) * 1000
    timed = {"requests": str(len(seconds) - 1), "first s": f"{seconds[0]:.2f}"}
    return timed | {
        "p50 ms": f"{p50:.1f}",
        "p95 ms": f"{p95:.1f}",
        "p95 CPU ms": f"{np.percentile(cpu[1:], 95) * 1000:.1f}",
    }


def _cpu_seconds(pid: int) -> float:
    """The server's, which a busy machine changes less than it does the time of an answer."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def _send(connection: http.client.HTTPConnection, token: str, call: Call) -> int:
    connection.request(
        call.method,
        f"{call.path}?{urlencode(call.params or {}, doseq=True)}",
        None if call.body is None else json.dumps(call.body).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    response = connection.getresponse()
    response.read()
    return response.status
