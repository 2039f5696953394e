"""`fcg export` in each format, whole and as a delta, on a warehouse or a generated bank's second date."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.daily import warehouses
from benchmarks.measure import FCG, measure, megabytes, print_markdown
from fincrime_graph.explore.export import Format

CASES = [*Format, "parquet --delta", "neo4j --delta", "parquet --delta --user analyst"]


def run(sizes: Sequence[int], warehouse: Path | None) -> None:
    for root in warehouses(sizes, warehouse, dates=2):
        _measure(root)


def _measure(root: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "export"
        for case in CASES:
            format, *options = case.split()
            command: list[str | Path] = [FCG, "export", format, out, "--no-metrics", *options]
            cost = measure(command, {"FCG_WAREHOUSE": str(root)})
            rows.append(
                {"export": case, "s": f"{cost.seconds:.1f}", "CPU s": f"{cost.cpu_seconds:.1f}"}
                | {"peak GB": f"{cost.peak_gb:.2f}", "MB": f"{megabytes(out):,.0f}"}
                | {"wrote": cost.output.removeprefix("Wrote ").partition(" edges")[0] + " edges"}
            )
            print(rows[-1], file=sys.stderr)
            shutil.rmtree(out)
    print_markdown(rows)
