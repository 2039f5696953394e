"""Each peer's F1 at its threshold and around it, to check that the peer is at its best."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyarrow import parquet

from benchmarks import datasets
from benchmarks.contest import SEED
from benchmarks.measure import print_markdown
from benchmarks.peers import PEERS
from benchmarks.scoring import score


def run(names: Sequence[str]) -> None:
    rows = []
    for name in datasets.available(names):
        peer, labelled = PEERS[name], datasets.labelled(name, SEED)
        row: dict[str, object] = {"set": name, "threshold": peer.threshold, "step": peer.STEP}
        with tempfile.TemporaryDirectory() as folder:
            customers, clusters = Path(folder, "customers.csv"), Path(folder, "clusters.parquet")
            datasets.write_customers(labelled, customers)
            for steps in range(-2, 3):
                replace(peer, threshold=peer.threshold + steps * peer.STEP).resolve(customers, clusters)
                row[f"{steps:+}"] = f"{score(labelled, parquet.read_table(clusters))['all'].f1:.4f}"
        rows.append(row)
    print_markdown(rows)
