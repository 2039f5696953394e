"""The distant-transactions rule on a file, in batches and in Flink SQL. See docs/reference/measurements.md."""

import json
import os
import subprocess
import sys
import time
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from benchmarks.measure import print_markdown
from fincrime_graph.detect.stream.replay import replay
from fincrime_graph.sql import literal
from fincrime_graph.synthetic.bank import Bank
from fincrime_graph.synthetic.cards import card_stream

ROOT = Path(__file__).parents[1]
FLINK = "apache-flink==2.3.0"
# Flink needs an older pyarrow than the project does.
VENV = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fincrime-graph", FLINK.replace("==", "-")
)
CUSTOMERS, LATENESS, WARM_UP = 700_000, 5, 200_000
RULE = "distant_transactions"
BATCHES = (50_000, 10_000)
# PyFlink listens on every address whatever it is told, so it gets a network with nothing but loopback.
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")


def run(events: int = 2_000_000) -> None:
    _install()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_events(folder, events)
        costs = {f"batches of {batch:,}": _ours(folder, events, batch) for batch in BATCHES}
        costs["Flink SQL"] = _flink(folder)
        alerts = _compare(folder)
    rows = [
        {
            "engine": name,
            "events/s": f"{events / seconds:,.0f}",
            "seconds": f"{seconds:.1f}",
            "CPU seconds": f"{cpu_seconds:.1f}",
            "times Flink": f"{costs['Flink SQL'][0] / seconds:.1f}",
        }
        for name, (seconds, cpu_seconds) in costs.items()
    ]
    print_markdown(rows)
    print(f"{events:,} events. Each gave the same {alerts:,} alerts.\n")


def write_events(folder: Path, count: int) -> None:
    """A day of card payments, each delayed by up to four seconds."""
    events = card_stream(Bank(CUSTOMERS).cards(), count, days=1).drop_columns(["is_fraud", "fraud_kind"])
    delays = np.random.default_rng(0).integers(0, (LATENESS - 1) * 1_000_000, count)
    events = events.take(np.argsort(events["ts"].to_numpy().astype(np.int64) + delays))
    rows = duckdb.from_arrow(events).select("* replace (strftime(ts, '%Y-%m-%dT%H:%M:%S.%g') as ts)")
    rows.query("rows", f"copy rows to {literal(folder / 'events.jsonl')} (format json)")
    with (folder / "events.jsonl").open() as lines:
        (folder / "warm_up.jsonl").write_text("".join(islice(lines, WARM_UP)))
    (folder / "nothing.jsonl").touch()


def _ours(folder: Path, events: int, batch: int) -> tuple[float, float]:
    """`fcg stream replay --lateness`, timed as Flink is: after a warm-up, and less an empty file's cost."""
    output, lateness = folder / f"alerts-{batch}.jsonl", timedelta(seconds=LATENESS)
    block = (folder / "events.jsonl").stat().st_size * batch // events
    costs = {}
    for name in ("warm_up", "nothing", "events"):
        started, used = time.perf_counter(), time.process_time()
        replay(folder / f"{name}.jsonl", output, ROOT, folder / "none", [RULE], lateness, block)
        costs[name] = time.perf_counter() - started, time.process_time() - used
    return _net(costs)


def _net(costs: dict[str, tuple[float, float]]) -> tuple[float, float]:
    return costs["events"][0] - costs["nothing"][0], costs["events"][1] - costs["nothing"][1]


def _install() -> None:
    if not (VENV / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/python", "-m", "pip", "install", "--quiet", FLINK], check=True)
        (VENV / "installed").touch()


def _flink(folder: Path) -> tuple[float, float]:
    job = [str(Path(__file__).with_name("flink_job.py")), str(folder), str(LATENESS), str(os.cpu_count())]
    options = {
        "JAVA_TOOL_OPTIONS": "-Xms4g -Xmx4g -XX:+UseParallelGC",
        "PATH": f"{VENV}/bin:{os.environ['PATH']}",
    }
    subprocess.run([*ISOLATED, "python", "-I", *job], env=os.environ | options, check=True, timeout=1800)
    return _net(json.loads((folder / "costs.json").read_text()))


def _compare(folder: Path) -> int:
    """The transactions, time and distance of every alert, with repeats."""
    ids = "account_id, transaction_id, related_transaction_id, ts::timestamp"
    names = "['account_id', 'transaction_id', 'related_transaction_id', 'ts', 'km']"
    files = literal(folder / "events_alerts" / "*")
    theirs = duckdb.sql(f"select {ids}, round(km, 3) from read_csv({files}, header = false, names = {names})")
    expected = sorted(theirs.fetchall())
    for batch in BATCHES:
        ours = duckdb.sql(
            f"select {ids}, evidence.distance_km from {literal(folder / f'alerts-{batch}.jsonl')}"
        )
        if not expected or sorted(ours.fetchall()) != expected:
            raise SystemExit(
                f"The alerts differ: {len(ours):,} in batches of {batch:,}, and {len(expected):,} in Flink."
            )
    return len(expected)
