"""`fcg serve` over HTTP, one request at a time, for each endpoint and kind of user."""

import ctypes
import http.client
import json
import math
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
from benchmarks.workbench_calls import ENDPOINTS, USUAL, Call
from fincrime_graph.privacy.access import reading
from fincrime_graph.review.desk import position
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.synthetic import Bank
from fincrime_graph.workbench.credentials import Credentials

FCG = Path(sys.executable).parent / "fcg"
# A slow endpoint gets fewer requests.
MOST_REQUESTS, MOST_SECONDS = 200, 4


def run(customers: int, warehouse: Path | None, endpoints: Sequence[str] | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _copy(warehouse, folder / "warehouse") if warehouse else _generate(folder, customers)
        root = folder / "warehouse"
        drawn = {user: _draw(root, user, endpoints or USUAL) for user in _users(root)}
        with _serving(folder) as (port, server):
            rows = [
                {"endpoint": endpoint, "user": user} | figures
                for user, of_user in drawn.items()
                for endpoint, calls in of_user.items()
                if (figures := _time(port, server.pid, root, user, calls))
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
            port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])
            ready = next(line for line in server.stdout if line.startswith("The indexes are ready"))
            print(f"{ready.strip()} They took {_cpu_seconds(server.pid):.0f} CPU s.\n", flush=True)
            yield port, server
        finally:
            server.terminate()


def _draw(warehouse: Path, user: str, endpoints: Sequence[str]) -> dict[str, list[Call]]:
    with reading(warehouse, user, "benchmark") as read:
        return {
            name: list(ENDPOINTS[name](read.con, Random(user + name), MOST_REQUESTS + 1))
            for name in endpoints
        }


def _time(port: int, pid: int, warehouse: Path, user: str, calls: list[Call]) -> dict[str, str]:
    token, seconds, cpu = Credentials(warehouse).issue_token(user, 1), list[float](), list[float]()
    refused, deadline = list[int](), math.inf
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for call in calls:
            if call.after:
                _send(connection, token, _looked_at(warehouse, call.after))
            call = _looked_at(warehouse, call)
            spent, started = _cpu_seconds(pid), time.perf_counter()
            status, answer = _send(connection, token, call)
            ended, spent = time.perf_counter(), _cpu_seconds(pid) - spent
            if status >= 400:
                refused.append(status)
            elif call.counts(answer):
                seconds.append(ended - started)
                cpu.append(spent)
            deadline = min(deadline, ended + MOST_SECONDS)
            if status == 403 or ended > deadline:
                break
    figures = {}
    if len(seconds) > 1:
        p50, p95 = np.percentile(seconds[1:], [50, 95]) * 1000
        figures = {
            "requests": str(len(seconds) - 1),
            "first s": f"{seconds[0]:.2f}",
            "p50 ms": f"{p50:.1f}",
            "p95 ms": f"{p95:.1f}",
            "p95 CPU ms": f"{np.percentile(cpu[1:], 95) * 1000:.1f}",
        }
    return figures | ({"refused": f"{len(refused)} ({refused[0]})"} if refused else {})


def _looked_at(warehouse: Path, call: Call) -> Call:
    if not call.is_decision:
        return call
    assert isinstance(call.body, dict)
    return call._replace(body=call.body | {"reason": "Timed", "looked_at": position(warehouse)})


def _cpu_seconds(pid: int) -> float:
    """The server's, which a busy machine changes less than it does the time of an answer."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def _send(connection: http.client.HTTPConnection, token: str, call: Call) -> tuple[int, bytes]:
    connection.request(
        call.method,
        f"{call.path}?{urlencode(call.params or {}, doseq=True)}",
        None if call.body is None else json.dumps(call.body).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    response = connection.getresponse()
    return response.status, response.read()
