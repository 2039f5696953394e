"""Errors (1 − pairwise F1) of the product with its default seeds, and of a peer tuned to each set."""

import math
from collections.abc import Sequence

from benchmarks import datasets
from benchmarks.contest import SEED, Contest, contest
from benchmarks.measure import print_markdown
from benchmarks.peers import PEERS
from fincrime_graph.resolve.evaluation.accuracy import Accuracy


def errors(accuracy: Accuracy) -> float:
    """At least what one wrong pair would give: a perfect score must not decide a geometric mean alone."""
    return max(1 - accuracy.f1, 1 / (2 * accuracy.true + 1))


def table(contests: dict[str, Contest], part: str) -> list[dict[str, str]]:
    rows, ratios = [], []
    for name, result in contests.items():
        ours, peer = result.ours[part], result.peer[part]
        ratios.append(errors(ours) / errors(peer))
        rows.append(
            {
                "set": name,
                "our precision": f"{ours.precision or 0:.4f}",
                "our recall": f"{ours.recall or 0:.4f}",
                "our F1": f"{ours.f1:.4f}",
                "peer": type(PEERS[name]).__name__,
                "peer F1": f"{peer.f1:.4f}",
                "our errors": f"{1 - ours.f1:.4f}",
                "peer errors": f"{1 - peer.f1:.4f}",
                "ratio": f"{ratios[-1]:.2f}",
            }
        )
    return [*rows, {"set": "geometric mean", "ratio": f"{math.prod(ratios) ** (1 / len(ratios)):.2f}"}]


def run(names: Sequence[str]) -> None:
    contests = {name: contest(name, datasets.labelled(name, SEED)) for name in datasets.available(names)}
    if contests:
        for part in ("all", "held out"):
            print(f"Parties: {part}\n")
            print_markdown(table(contests, part))
