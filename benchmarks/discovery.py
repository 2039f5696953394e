"""Discovery's speed on plain text, and its precision and recall on generated documents."""

import csv
import random
import time
from collections import Counter
from pathlib import Path

from benchmarks import documents
from benchmarks.measure import print_markdown
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.patterns import Pattern
from fincrime_graph.privacy.discovery.scanner import Scanner

SEEDS = Path(__file__).parents[1] / "seeds" / "discovery"


def shipped_patterns() -> list[Pattern]:
    with (SEEDS / "data_patterns.csv").open(encoding="utf-8", newline="") as file:
        return [
            Pattern(row["data_class"], row["pattern"], row["checksum"], row["label"], line)
            for line, row in enumerate(csv.DictReader(file), 2)
        ]


def run(known: int = 1_000_000) -> None:
    people = documents.people(known)
    started = time.process_time()
    scanner = Scanner(shipped_patterns(), Names(people), "name")
    print(f"{len(people):,} distinct names are prepared in {time.process_time() - started:.1f} CPU s.\n")
    writer = documents.Writer(random.Random(0), people)
    print_markdown(_accuracy(scanner, writer))
    print_markdown(
        [
            _speed(scanner, "a value or look-alike in each 2 kB", writer.prose(20_000_000, 2000), 10**6),
            _speed(scanner, "the same, in files of 10 kB", writer.prose(10_000_000, 2000), 10**4),
            _speed(scanner, "a value or look-alike in each 100 bytes", writer.prose(3_000_000, 100), 10**6),
        ]
    )


def _accuracy(scanner: Scanner, writer: documents.Writer) -> list[dict[str, object]]:
    planted, found, right = Counter[str](), Counter[str](), Counter[str]()
    for _ in range(2000):
        name, data, truth = writer.document()
        findings = Counter((each.data_class, each.value) for each in scanner.scan(name, data).findings)
        for total, values in ((planted, truth), (found, findings), (right, truth & findings)):
            total.update(data_class for data_class, _ in values.elements())
    return [
        {
            "class": data_class,
            "planted": count,
            "precision": f"{right[data_class] / found[data_class]:.3f}",
            "recall": f"{right[data_class] / count:.3f}",
        }
        for data_class, count in sorted(planted.items())
    ]


def _speed(scanner: Scanner, title: str, data: bytes, size: int) -> dict[str, object]:
    started = time.process_time()
    count = sum(len(scanner.scan("a.txt", data[at : at + size]).findings) for at in range(0, len(data), size))
    rate = len(data) / 1e6 / (time.process_time() - started)
    return {"text": title, "findings a MB": round(count * 1e6 / len(data)), "MB a CPU second": f"{rate:.1f}"}
