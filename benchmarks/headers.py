"""How many columns `fcg profile` maps rightly, on the layouts of headers.toml filled with made-up values."""

import csv
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from benchmarks.measure import print_markdown
from fincrime_graph.ingest.profile.proposal import Answers
from fincrime_graph.ingest.profile.report import Report, profile
from fincrime_graph.ingest.profile.seeds import Seeds

LAYOUTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ROWS = 60


def moment(row: int) -> datetime:
    return datetime(1975, 1, 3, 9) + timedelta(days=211 * row, seconds=433 * row)


def _one_of(*words: str) -> Callable[[int], str]:
    return lambda row: words[row % len(words)]


def _dated(form: str) -> Callable[[int], str]:
    return lambda row: moment(row).strftime(form).upper()


_GIVEN, _FAMILY = (
    _one_of("Anna", "Jürgen", "Inès", "Tom", "Eva"),
    _one_of("Müller", "Okafor", "Peña", "Smith"),
)
_KINDS: dict[str, Callable[[int], object]] = {
    "id customer_id account_id transaction_id event_id case_id entry_id institution_id": lambda n: (
        f"{7 * n + 301:07}"
    ),
    "reference related_customer_id counterparty_account_id": lambda n: f"{n // 3 + 301:07}",
    "national_id": lambda n: f"{n + 123}-45-6789",
    "given_name": _GIVEN,
    "family_name": _FAMILY,
    "full_name name counterparty_name aliases": lambda n: f"{_GIVEN(n)} {_FAMILY(n)}",
    "customer_type": _one_of("I", "I", "C"),
    "gender": _one_of("F", "M"),
    "phone": lambda n: f"0171 55501{n:02}",
    "email": lambda n: f"person{n}@example.org",
    "address": lambda n: f"Mill Lane {n}",
    "city occupation": _one_of("Köln", "Leeds", "Porto"),
    "postcode": lambda n: 50667 + n,
    "country nationality counterparty_country countries": _one_of("DE", "GB", "PT"),
    "currency": _one_of("EUR", "GBP"),
    "bic": _one_of("CHALGB20", "IRONUS21XXX"),
    "card_number": lambda n: 4000123412340000 + n,
    "code account_type channel role relationship event_type purpose status": _one_of("A1", "K7", "Z2"),
    "small ownership_percent score": lambda n: n + 1,
    "granted": _one_of("Y", "N"),
    "lat lon": lambda n: f"{n}.1234",
    "amount": lambda n: f"{n - 20}.25",
    "positive": lambda n: f"{n}.25",
    "comma": lambda n: f"{'-' * (n % 2)}1.{n:03},25",
    "direction": _one_of("C", "D"),
    "debit": lambda n: f"{n}.25" * (n % 2),
    "credit": lambda n: f"{n}.25" * (1 - n % 2),
    "date date_of_birth birth_dates opened_on closed_on": _dated("%Y-%m-%d"),
    "ts updated_at": _dated("%Y-%m-%d %H:%M:%S"),
    "oracle": _dated("%d-%b-%y"),
    "dotted": _dated("%d.%m.%Y"),
    "short": _dated("%d.%m.%y"),
    "slashed": _dated("%d/%m/%Y"),
    "american": _dated("%m/%d/%Y"),
    "compact": _dated("%Y%m%d"),
    "clock": _dated("%H:%M:%S"),
    "serial": lambda n: (moment(n) - datetime(1899, 12, 30)).days,
    "epoch": lambda n: 1_700_000_000 + 977 * n,
}
VALUES = {kind: value for kinds, value in _KINDS.items() for kind in kinds.split()}


def write(path: Path, layout: str) -> list[str]:
    """Returns what each column should load as."""
    headers, targets, kinds = [], [], []
    for column in layout.split(", "):
        named, _, kind = column.partition(":")
        header, _, target = named.partition(">")
        headers.append(header)
        targets.append(target)
        kinds.append(kind or target)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([headers, *([VALUES[kind](row) for kind in kinds] for row in range(ROWS))])
    return targets


def profiles(group: str, folder: Path) -> Iterator[tuple[Report, str, list[str]]]:
    """Each layout's report, with the table and the targets that it should have."""
    with duckdb.connect() as con:
        seeds = Seeds(folder, con)
        for case, layout in LAYOUTS[group].items():
            name, table = case.split()
            targets = write(folder / name, layout)
            yield profile(folder / name, Answers(), seeds), table, targets


def run() -> None:
    rows = []
    for group in LAYOUTS:
        counts: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as folder:
            for report, table, targets in profiles(group, Path(folder)):
                counts.update({"files": 1, "right table": report.tables[:1] == [table], "load": report.loads})
                for column, target in zip(report.columns, targets, strict=True):
                    found = column.loads_as or ""
                    counts.update(
                        {"columns": 1, "to load": bool(target), "mapped right": bool(found == target != "")}
                    )
                    counts.update(
                        {"missed": bool(target and not found), "mapped wrong": found not in ("", target)}
                    )
        rows.append({"layouts": group, **{name: int(count) for name, count in counts.items()}})
    print_markdown(rows)
