"""`fcg export` in each format, whole and as a delta, on a warehouse or a generated bank's second date."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.daily import dbt_run
from benchmarks.measure import measure, megabytes, print_markdown
from fincrime_graph.explore.export import Format
from fincrime_graph.synthetic import Bank

FCG = Path(sys.executable).parent / "fcg"
CASES = [*Format, "parquet --delta", "neo4j --delta", "parquet --delta --user analyst"]


def run(sizes: Sequence[int], warehouse: Path | None) -> None:
    if warehouse:
        return _measure(warehouse)
    for customers in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder, bank = Path(name), Bank(customers, seed=2)
            for day in range(2):
                dbt_run(folder, bank.land(folder / "landing", day))
            _measure(folder / "warehouse")
    return None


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
