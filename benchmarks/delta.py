"""Dates on which 1% of a full customers extract changed: the whole `dbt run`, beside two ways to use Splink."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from benchmarks.contest import SEED, our_clusters, run_peer
from benchmarks.daily import dbt_run
from benchmarks.measure import Cost, measure, megabytes, print_markdown
from benchmarks.scoring import score
from fincrime_graph.synthetic import Bank

TINY = 100


def run(sizes: Sequence[int], dates: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        tiny = [dbt_run(Path(name), day)[0] for day in _land(Bank(TINY, SEED), Path(name), dates)]
    for customers in sizes:
        with tempfile.TemporaryDirectory() as name:
            print_markdown(list(_rows(customers, Path(name), tiny)))


def run_incremental(customers: Path, folder: Path) -> tuple[Cost, pa.Table]:
    clusters = folder / "clusters.parquet"
    cost = measure(
        [sys.executable, "-m", "benchmarks.peers.incremental", customers, folder / "splink", clusters]
    )
    return cost, parquet.read_table(clusters)


def _land(bank: Bank, folder: Path, dates: int) -> Iterator[date]:
    for offset in range(dates + 1):
        yield bank.land(folder / "landing", offset, tables=["customers"])
        shutil.rmtree(folder / "landing")


def _rows(customers: int, folder: Path, tiny: Sequence[Cost]) -> Iterator[dict[str, object]]:
    bank = Bank(customers, SEED)
    for offset, day in enumerate(_land(bank, folder, len(tiny) - 1)):
        extract = folder / "landing" / "bank" / str(day) / "customers.csv"
        ours, _ = dbt_run(folder, day)
        ways = {
            "dbt run": (ours, our_clusters(folder), "warehouse"),
            "Splink incremental": (*run_incremental(extract, folder), "splink"),
            "Splink rerun": (*run_peer("generated", extract, folder / "clusters.parquet"), None),
        }
        for way, (cost, clusters, stored) in ways.items():
            yield {
                "customers": f"{customers:,}",
                "date": offset or "first load",
                "way": way,
                "s": f"{cost.seconds:.1f}",
                "CPU s": f"{cost.cpu_seconds:.1f}",
                "s over a tiny bank": f"{cost.seconds - tiny[offset].seconds:.1f}" if cost is ours else "",
                "dbt run ÷ this": f"{ours.seconds / cost.seconds:.2f}",
                "peak GB": f"{cost.peak_gb:.2f}",
                "stored MB": f"{megabytes(folder / stored):,.1f}" if stored else "",
                "F1": f"{score(labelled(bank.truth(offset)), clusters)['all'].f1:.4f}",
            }


def labelled(truth: pa.Table) -> pa.Table:
    columns = "replace(record_key, 'bank:', '') as customer_id, party_id, false as held_out"
    return duckdb.from_arrow(truth).select(columns).to_arrow_table()
