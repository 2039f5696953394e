"""Giving alerts their customers, on a warehouse or, without one, on a generated bank."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.daily import warehouses
from benchmarks.measure import print_markdown
from fincrime_graph.detect.stream.enrich import Enricher
from fincrime_graph.storage.warehouse.reader import connect

_ALERTS = """
    select account_id as alert_id, 'velocity' as rule, account_id, 'T2' as transaction_id,
        'T1' as related_transaction_id, timestamp '2024-01-01' as ts, 'high' as severity, '{"payments":10}' as evidence
    from graph.account"""
BATCHES = 100


def run(sizes: Sequence[int], warehouse: Path | None) -> None:
    for root in warehouses(sizes, warehouse):
        _measure(root)


def _measure(root: Path) -> None:
    with connect(root, query="graph.account") as con:
        accounts = con.sql(_ALERTS).to_arrow_table().combine_chunks()
    dice, rows = np.random.default_rng(0), []
    for user in ("admin", "analyst"):
        started, cpu, memory = time.perf_counter(), time.process_time(), pa.total_allocated_bytes()
        with Enricher(root, user) as enricher:
            row = {
                "user": user,
                "accounts": f"{len(accounts):,}",
                "reading a date, s": f"{time.perf_counter() - started:.1f}",
                "CPU s": f"{time.process_time() - cpu:.1f}",
                "MB": f"{(pa.total_allocated_bytes() - memory) / 1e6:.0f}",
            }
            for size in (1, 100, 1000):
                times = []
                for _ in range(BATCHES):
                    alerts = accounts.take(dice.integers(len(accounts), size=size))
                    started = time.perf_counter()
                    enricher.enrich(alerts)
                    times.append(time.perf_counter() - started)
                row[f"median ms for {size:,}"] = f"{np.median(times) * 1000:.1f}"
        rows.append(row)
    print_markdown(rows)
