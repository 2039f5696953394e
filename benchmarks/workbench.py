"""`fcg serve` over HTTP, one request at a time, for each endpoint and kind of user, and its pages in Chromium."""

import http.client
import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from random import Random
from urllib.parse import urlencode

import numpy as np

from benchmarks import pages
from benchmarks.measure import FCG, cpu_seconds_of, print_markdown
from benchmarks.private import places, private_bank, users
from benchmarks.workbench_calls import ENDPOINTS, USUAL, Call
from fincrime_graph.privacy.access import reading
from fincrime_graph.review.desk import position
from fincrime_graph.workbench.credentials import Credentials

# A slow endpoint gets fewer requests.
MOST_REQUESTS = 200
NAMES = [*ENDPOINTS, *pages.PAGES]


def run(
    customers: int,
    warehouse: Path | None,
    chosen: Sequence[str] | None,
    only_users: Sequence[str] | None,
    seconds: float,
) -> None:
    """`chosen` holds some of `NAMES`, or `all` for every endpoint and `pages` for every page."""
    given = {*(chosen or USUAL)}
    endpoints = [name for name in ENDPOINTS if {name, "all"} & given]
    page_names = [name for name in pages.PAGES if {name, "pages"} & given]
    with private_bank(customers, warehouse) as folder:
        root, rows = folder / "warehouse", []
        drawn = {user: _draw(root, user, endpoints, page_names) for user in only_users or users(root)}
        tokens = {user: Credentials(root).issue_token(user, 1) for user in drawn}
        with _serving(folder) as (port, server):
            for user, (calls, addresses) in drawn.items():
                token = tokens[user]
                for name, figures in chain(
                    ((name, _time(port, server.pid, root, token, calls[name], seconds)) for name in calls),
                    ((name, _spread(times)) for name, times in pages.loads(port, token, addresses)),
                ):
                    rows.append({"endpoint": name, "user": user} | figures)
                    print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    print_markdown(sorted(rows, key=lambda row: NAMES.index(str(row["endpoint"]))))
    print(f"The server's peak memory was {int(peak) * 1024 / 1e9:.2f} GB.\n")


@contextmanager
def _serving(folder: Path) -> Iterator[tuple[int, subprocess.Popen[str]]]:
    with subprocess.Popen(
        [FCG, "serve", "--port", "0"],
        cwd=folder / "project",
        env=os.environ | places(folder),
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout
        try:
            port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])
            ready = next(line for line in server.stdout if line.startswith("The indexes are ready"))
            print(f"{ready.strip()} They took {cpu_seconds_of(server.pid):.0f} CPU s.\n", flush=True)
            yield port, server
        finally:
            server.terminate()


def _draw(
    warehouse: Path, user: str, endpoints: Sequence[str], page_names: Sequence[str]
) -> tuple[dict[str, list[Call]], dict[str, list[str]]]:
    with reading(warehouse, user, "benchmark") as read:
        return (
            {
                name: list(ENDPOINTS[name](read.con, Random(user + name), MOST_REQUESTS + 1))
                for name in endpoints
            },
            {name: pages.addresses(read.con, name, Random(user + name)) for name in page_names},
        )


def _time(
    port: int, pid: int, warehouse: Path, token: str, calls: list[Call], most_seconds: float
) -> dict[str, str]:
    seconds, cpu = list[float](), list[float]()
    refused, deadline = list[int](), math.inf
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for call in calls:
            if call.after:
                status, answer = _send(connection, token, _looked_at(warehouse, call.after))
                call = call.following(call, json.loads(answer)) if status < 400 else call
            call = _looked_at(warehouse, call)
            spent, started = cpu_seconds_of(pid), time.perf_counter()
            status, answer = _send(connection, token, call)
            ended, spent = time.perf_counter(), cpu_seconds_of(pid) - spent
            if status >= 400:
                refused.append(status)
            elif call.counts(answer):
                seconds.append(ended - started)
                cpu.append(spent)
            deadline = min(deadline, ended + most_seconds)
            if status == 403 or ended > deadline:
                break
    figures = _spread(seconds) | (
        {"p95 CPU ms": f"{np.percentile(cpu[1:], 95) * 1000:.1f}"} if cpu[1:] else {}
    )
    return figures | ({"refused": f"{len(refused)} ({refused[0]})"} if refused else {})


def _spread(seconds: list[float]) -> dict[str, str]:
    """The first is apart, since it may build an index."""
    if not seconds[1:]:
        return {"first s": f"{seconds[0]:.2f}"} if seconds else {}
    p50, p95 = np.percentile(seconds[1:], [50, 95]) * 1000
    return {
        "requests": str(len(seconds) - 1),
        "first s": f"{seconds[0]:.2f}",
        "p50 ms": f"{p50:.1f}",
        "p95 ms": f"{p95:.1f}",
    }


def _looked_at(warehouse: Path, call: Call) -> Call:
    if not call.is_decision:
        return call
    assert isinstance(call.body, dict)
    return call._replace(body=call.body | {"reason": "Timed", "looked_at": position(warehouse)})


def _send(connection: http.client.HTTPConnection, token: str, call: Call) -> tuple[int, bytes]:
    connection.request(
        call.method,
        f"{call.path}?{urlencode(call.params or {}, doseq=True)}",
        None if call.body is None else json.dumps(call.body).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    response = connection.getresponse()
    return response.status, response.read()
