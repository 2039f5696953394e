"""Time and memory of the product and of Splink on the generator's customers table."""

from collections.abc import Sequence

from benchmarks import datasets
from benchmarks.contest import SEED, contest
from benchmarks.measure import print_markdown


def run(sizes: Sequence[int]) -> None:
    rows = []
    for customers in sizes:
        result = contest("generated", datasets.generated(customers, SEED))
        ours, peer = result.our_cost, result.peer_cost
        matching = result.our_stages["matching"] + result.our_stages["resolution"]
        rows.append(
            {
                "customers": f"{customers:,}",
                "Splink s": f"{peer.seconds:.1f}",
                "matching and resolution s": f"{matching:.1f} ({matching / peer.seconds:.2f}×)",
                "dbt run s": f"{ours.seconds:.1f} ({ours.seconds / peer.seconds:.2f}×)",
                "Splink µs a record": f"{peer.seconds / customers * 1e6:.1f}",
                "matching and resolution µs a record": f"{matching / customers * 1e6:.1f}",
                "dbt run µs a record": f"{ours.seconds / customers * 1e6:.1f}",
                "Splink peak GB": f"{peer.peak_gb:.2f}",
                "dbt run peak GB": f"{ours.peak_gb:.2f}",
                "Splink F1": f"{result.peer['all'].f1:.4f}",
                "our F1": f"{result.ours['all'].f1:.4f}",
            }
        )
    print_markdown(rows)
