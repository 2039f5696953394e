"""Gives one customers file to the product and to its peer, each in a process of its own."""

import sys
import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from benchmarks.daily import dbt_run
from benchmarks.datasets import write_customers
from benchmarks.measure import Cost, measure
from benchmarks.scoring import score
from fincrime_graph.resolve.evaluation.accuracy import Accuracy
from fincrime_graph.storage.warehouse.reader import connect

DAY = date(2024, 1, 1)
# The generated bank that is scored. Tune on other seeds.
SEED = 101


@dataclass(frozen=True)
class Contest:
    ours: dict[str, Accuracy]
    our_cost: Cost
    our_stages: dict[str, float]
    peer: dict[str, Accuracy]
    peer_cost: Cost


def run_peer(name: str, customers: Path, clusters: Path) -> tuple[Cost, pa.Table]:
    cost = measure([sys.executable, "-m", "benchmarks.peers", name, customers, clusters])
    return cost, parquet.read_table(clusters)


def our_clusters(folder: Path) -> pa.Table:
    members = (
        "select replace(record_key, 'bank:', '') as customer_id, entity_id from resolution.entity_members"
    )
    with connect(folder / "warehouse") as con:
        return con.sql(members).to_arrow_table()


def contest(name: str, labelled: pa.Table) -> Contest:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        customers = folder / "landing" / "bank" / str(DAY) / "customers.csv"
        write_customers(labelled, customers)
        # Leaves the memory to the processes that are timed.
        labelled = labelled.select(["customer_id", "party_id", "held_out"])
        peer_cost, theirs = run_peer(name, customers, folder / "clusters.parquet")
        our_cost, stages = dbt_run(folder, DAY)
        ours = our_clusters(folder)
    return Contest(score(labelled, ours), our_cost, stages, score(labelled, theirs), peer_cost)
