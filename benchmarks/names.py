"""The name score on OpenSanctions' labelled pairs, on the half used for tuning and the half kept aside."""

import csv
from collections import Counter
from hashlib import sha256
from pathlib import Path

import pyarrow as pa

from benchmarks.datasets import DATA
from benchmarks.measure import print_markdown
from fincrime_graph.names.compare import THRESHOLD, Comparer
from fincrime_graph.names.lexicon import SEEDS, Lexicon

ROOT = Path(__file__).parents[1]
_KINDS = {"Person": "person", "Company": "organisation", "Organization": "organisation", "Vessel": "vessel"}


def shipped_lexicon() -> Lexicon:
    paths = (next(ROOT.glob(f"seeds/*/{seed}.csv")) for seed in SEEDS)
    return Lexicon(*(pa.Table.from_pylist(_rows(path)) for path in paths))


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run() -> None:
    if not DATA.is_dir():
        print("Skipped: the public data sets are not in ../shared/data.")
        return
    comparer = Comparer(shipped_lexicon())
    outcomes: dict[str, Counter[tuple[bool, bool]]] = {
        half: Counter() for half in ("tuning", "kept aside", "all")
    }
    for pair in _rows(DATA / "name_pairs" / "cases.csv"):
        left, right = pair["name1"], pair["name2"]
        matched = comparer.compare(left, right, _KINDS.get(pair["schema"])).score >= THRESHOLD
        half = "kept aside" if sha256(f"{left}|{right}".encode()).digest()[0] % 2 else "tuning"
        for part in (half, "all"):
            outcomes[part][pair["is_match"] == "true", matched] += 1
    rows = []
    for half, counts in outcomes.items():
        right_matches, missed, false = counts[True, True], counts[True, False], counts[False, True]
        rows.append(
            {
                "name pairs": half,
                "pairs": counts.total(),
                "precision": f"{right_matches / (right_matches + false):.3f}",
                "recall": f"{right_matches / (right_matches + missed):.3f}",
                "F1": f"{2 * right_matches / (2 * right_matches + missed + false):.3f}",
            }
        )
    print_markdown(rows)
