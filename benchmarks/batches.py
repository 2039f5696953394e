"""What a small batch costs the stream's engine when it holds ten minutes of a busy stream."""

import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measure import print_markdown
from fincrime_graph.detect.monitoring.rules import prepare, read_rules
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.messages import EVENTS

ROOT = Path(__file__).parents[1]
RATE, ACCOUNTS, BATCH, BATCHES = 10_000, 2_000_000, 1_000, 100
LATENESS = timedelta(seconds=5)
# Every customer has two accounts.
_HOLDERS = f"""
    insert into published.account_holders by name
        select 'bank:A' || range as account_key, 'bank:C' || range // 2 as customer_key from range({ACCOUNTS});
    insert into published.entity_members by name
        select 'bank:C' || range as record_key, range as entity_id from range({ACCOUNTS // 2});
    insert into published.account_entities by name
        select 'A' || range as account_id, range // 2 as entity from range({ACCOUNTS})"""


def run() -> None:
    rules, con = read_rules(ROOT), duckdb.connect(config={"threads": 1})
    with TemporaryDirectory() as nothing:
        prepare(con, ROOT, Path(nothing), rules)
    con.execute(_HOLDERS)
    held, clock = 600 * RATE, Engine([], con, LATENESS)
    clock.process(_events(held - BATCH, BATCH))
    engine = Engine(rules, con, LATENESS)
    engine.restore(clock.mark(), (_events(start, 100_000) for start in range(0, held, 100_000)))
    costs = []
    for start in range(held, held + BATCH * (BATCHES + 1), BATCH):
        events, started, used = _events(start, BATCH), time.perf_counter(), time.process_time()
        engine.process(events)
        costs.append((time.perf_counter() - started, time.process_time() - used))
    # The first batch builds the indexes of what was restored.
    (first, _), (seconds, cpu_seconds) = costs[0], np.array(costs[1:]).T
    row = {
        "events held": f"{engine.size[0]:,}",
        "GB": f"{engine.size[1] / 1e9:.1f}",
        "first batch, ms": f"{first * 1e3:.0f}",
        "median, ms": f"{np.median(seconds) * 1e3:.0f}",
        "slowest, ms": f"{seconds.max() * 1e3:.0f}",
        "median CPU ms": f"{np.median(cpu_seconds) * 1e3:.0f}",
    }
    print_markdown([row])


def _events(start: int, count: int) -> pa.Table:
    """One in a hundred is away from home."""
    dice, numbers = np.random.default_rng(start), np.arange(start, start + count)
    accounts = pa.array(dice.integers(0, ACCOUNTS, count)).cast(pa.string())
    columns = {
        "ts": np.datetime64("2024-01-01", "us") + numbers * (1_000_000 // RATE),
        "account_id": pc.binary_join_element_wise("A", accounts, ""),
        "transaction_id": numbers,
        "amount": np.full(count, -10, np.int32),
        "lat": 50.0 + (dice.random(count) < 0.01),
        "lon": np.zeros(count),
    }
    return pa.table({name: columns.get(name, pa.nulls(count)) for name in EVENTS.names}).cast(EVENTS)
