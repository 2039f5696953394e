"""A first load's matching on two Spark workers: what is shuffled and how evenly, from Spark's own event log."""

import json
import os
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import product
from pathlib import Path

import duckdb
import psutil

from benchmarks.daily import dbt_run
from benchmarks.measure import print_markdown
from fincrime_graph.resolve.matching.buckets import Runner
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.rulesets import Seeds
from fincrime_graph.resolve.matching.run import SCORED, score_pairs
from fincrime_graph.resolve.resolution.run import resolve
from fincrime_graph.resolve.spark.runner import on_spark
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.runs import RunRecord
from fincrime_graph.synthetic import Bank

# At these sizes, most steps would otherwise fit one bucket.
BUCKETS = 8
_RESULTS = (SCORED, "matching.learned_pairs", "resolution.groups")
_SKEWED = """
    select * replace (
        if(hash(customer_id, 1) % 10 < 4, '+44 20 7946 0958', phone) as phone,
        if(hash(customer_id, 2) % 10 < 3, '1 Harbour Road', address) as address,
        if(hash(customer_id, 2) % 10 < 3, 'E14 5AB', postcode) as postcode,
        if(hash(customer_id, 3) % 10 < 2, 'Wei', given_name) as given_name,
        if(hash(customer_id, 3) % 10 < 2, 'Wang', family_name) as family_name,
        if(hash(customer_id, 3) % 10 < 2, 'Wei Wang', full_name) as full_name
    )
    from customers"""
Row = dict[str, object]


def run(sizes: Sequence[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        log = {"enabled": "true", "dir": root, "compress": "false", "rolling.enabled": "false"}
        (root / "spark-defaults.conf").write_text(
            "".join(f"spark.eventLog.{k} {v}\n" for k, v in log.items())
        )
        banks = [
            (size, shape, root / f"{shape}{size}") for size, shape in product(sizes, ("plain", "skewed"))
        ]
        days = [_load(*bank) for bank in banks]
        os.environ.update(FCG_SPARK="local-cluster[2,1,1024]", FCG_CHUNKS=str(BUCKETS), SPARK_CONF_DIR=name)
        costs: list[Row] = []
        starts: dict[float, Row] = {}
        with on_spark(must_encrypt=False, say=print) as runner:
            assert runner
            runner.start()
            for (size, shape, folder), day in zip(banks, days, strict=True):
                head: Row = {"customers": f"{size:,}", "bank": shape}
                starts[time.time() * 1000] = head
                costs.append(head | _compared(folder, day, runner))
        print_markdown(costs)
        (events,) = root.glob("app-*")
        print_markdown(list(_shuffles(events, starts)))


def match(folder: Path, day: date, runner: Runner | None) -> tuple[float, list[object]]:
    """Matches a loaded date anew. Returns this process's CPU seconds, and a digest of each result."""
    with duckdb.connect() as con, open_draft(con, folder / "warehouse", day) as draft:
        state = Run(draft, None, RunRecord(str(day)), folder, {}, True, lambda _: None, runner)  # type: ignore[arg-type]
        seeds, started = Seeds.stored(con), time.process_time()
        score_pairs(state, seeds.enabled(), Normaliser.read(con), "")
        resolve(state, seeds, "")
        seconds = time.process_time() - started
        return seconds, [con.sql(f"select sum(hash(t)) from {name} as t").fetchall() for name in _RESULTS]


def _load(size: int, shape: str, folder: Path) -> date:
    day = Bank(size, seed=2, transactions=size).land(folder / "landing", 0, ".parquet")
    if shape == "skewed":
        file = str(folder / "landing" / "bank" / str(day) / "customers.parquet")
        customers = duckdb.from_arrow(duckdb.read_parquet(file).to_arrow_table())
        customers.query("customers", _SKEWED).write_parquet(file)
    dbt_run(folder, day)
    return day


def _compared(folder: Path, day: date, runner: Runner) -> Row:
    alone, expected = match(folder, day, None)
    before = _cpu_ms()
    driver, found = match(folder, day, runner)
    spent = _cpu_ms() - before
    workers = [each for each in psutil.Process().children(recursive=True) if each.name() != "java"]
    return {
        "same results": found == expected,
        "one machine CPU s": f"{alone:.1f}",
        "driver CPU s": f"{driver:.1f}",
        "workers' Python CPU s": f"{spent[False] / 1000:.1f}",
        "JVMs CPU s": f"{spent[True] / 1000:.1f}",
        "largest Python worker GB": f"{max(each.memory_info().rss for each in workers) / 1e9:.2f}",
    }


def _cpu_ms() -> Counter[bool]:
    """Of Spark's processes, by whether they are JVMs."""
    spent: Counter[bool] = Counter()
    for each in psutil.Process().children(recursive=True):
        spent[each.name() == "java"] += round(sum(each.cpu_times()[:2]) * 1000)
    return spent


def _shuffles(events: Path, starts: dict[float, Row]) -> Iterator[Row]:
    """A row for each bank and kernel. A task that reads the shuffle has one bucket."""
    stages: dict[int, tuple[float, str]] = {}
    read: dict[int, list[int]] = defaultdict(list)
    for event in map(json.loads, events.read_text().splitlines()):
        if event["Event"] == "SparkListenerJobStart":
            if kernel := re.search(r"([a-z]+)_kernel", event["Properties"]["spark.job.tags"]):
                start = max(each for each in starts if each <= event["Submission Time"])
                stages[max(event["Stage IDs"])] = start, kernel[1]
        elif event["Event"] == "SparkListenerTaskEnd":
            metrics = event["Task Metrics"]["Shuffle Read Metrics"]
            read[event["Stage ID"]].append(metrics["Remote Bytes Read"] + metrics["Local Bytes Read"])
    for start, name in dict.fromkeys(stages.values()):
        jobs = [read[stage] for stage, step in stages.items() if step == (start, name)]
        largest = max(jobs, key=sum)
        yield starts[start] | {
            "kernel": name,
            "buckets": sum(map(len, jobs)),
            "shuffled MB": f"{sum(map(sum, jobs)) / 1e6:.1f}",
            "largest bucket MB": f"{max(map(max, jobs)) / 1e6:.2f}",
            "largest ÷ mean in the largest job": f"{max(largest) * len(largest) / sum(largest):.2f}",
        }
