"""The checks that stop a run before anything is stored, and their overrides."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import pyarrow as pa

from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.mapping import Mapped
from fincrime_graph.ingest.landing.values import expectation

# A few rows are a large share of a small table. A threshold of 0 tolerates none.
TOLERATED_DROP = 3
TOLERATED_REJECTS = 5
TOLERATED_VALUES = 10


def names_of(extract: Extract) -> set[str]:
    """What an override may call an extract."""
    return {f"{extract.source}.{extract.input_table}", f"{extract.source}.{extract.extract}"}


@dataclass
class Gates:
    """Collects every failure, so that one run reports them all."""

    option: Callable[[str], Collection[str]]
    notice: Callable[[str, str], None]
    failures: list[str] = field(default_factory=list)

    def check_size(self, extract: Extract, where: str, rows: int, before: int) -> None:
        lost = before - rows
        if lost > 0 and (rows == 0 or _exceeds(lost, before, extract.max_drop_percent, TOLERATED_DROP)):
            size = f"has {rows:,} rows" if rows else "is empty"
            problem = f"{where} {size}; the last load had {before:,}."
            self._fail(extract, problem, "accept_drop", "Have it sent again or, if the drop is real,")

    def check_first_empty(self, extract: Extract, where: str, displaced: list[str]) -> None:
        if displaced:
            problem = f"{where} is empty, and would replace the rows of {displaced[-1]}."
            self._fail(extract, problem, "accept_drop", "Have it sent again or, if the drop is real,")

    def check_rejects(self, extract: Extract, where: str, mapped: Mapped) -> None:
        bad, read = len(mapped.rejected), mapped.rows_read
        is_void = bad == read and bad >= (1 if extract.load_type == "full" else 2)
        if is_void or _exceeds(bad, read, extract.max_reject_percent, TOLERATED_REJECTS):
            problem = f"{where} has too many rejected rows, {bad:,} of {read:,}: {summary(mapped.rejected)}."
            self._fail(extract, problem, "accept_rejects", "Fix the file or, to load the others,")
        for column in unreadable(extract, mapped):
            problem = f"{where}: too much of column {column.name} is not {expectation(column)}."
            remedy = "Fix the file, declare the format in source_columns.csv or, to leave those values empty,"
            self._fail(extract, problem, "accept_rejects", remedy)

    def check_conflicts(self, extract: Extract, key: list[str], conflicts: pa.Table) -> None:
        if not len(conflicts):
            return
        [first] = conflicts.slice(0, 1).to_pylist()
        other = "" if first["other_file"] == first["source_file"] else f"{first['other_file']} "
        problem = (
            f"{first['source_file']} has conflicting duplicate keys: line {first['source_line']} and {other}"
            f"line {first['other_line']} have the same {', '.join(key)} and different values "
            f"({len(conflicts):,} such rows in all)."
        )
        self._fail(extract, problem, "accept_rejects", "Keep one row for each key or, to reject them all,")

    def _fail(self, extract: Extract, problem: str, override: str, remedy: str) -> None:
        name = f"{extract.source}.{extract.input_table}"
        if names_of(extract) & set(self.option(override)):
            self.notice("override", f"{override}: {name}. {problem}")
        else:
            self.failures.append(f"{problem} {remedy} run again with {override}: {name}")


def unreadable(extract: Extract, mapped: Mapped) -> list[Column]:
    # Distinct values, so that one placeholder on every row is not taken for an unknown format.
    return [
        column
        for column, (bad, good) in mapped.readability.items()
        if _exceeds(bad, bad + good, extract.max_ignored_percent, TOLERATED_VALUES if good else 2)
    ]


def summary(rows: pa.Table, line: str = "source_line") -> str:
    """The commonest reasons, each with its first line."""
    tally = rows.group_by("reason").aggregate([(line, "count"), (line, "min")])
    groups = tally.sort_by([(f"{line}_min", "ascending"), ("reason", "ascending")]).to_pylist()
    counts = Counter({(group[f"{line}_min"], group["reason"]): group[f"{line}_count"] for group in groups})
    return "; ".join(
        f"{reason} (line {first}{f' and {count - 1:,} more' if count > 1 else ''})"
        for (first, reason), count in counts.most_common(3)
    )


def _exceeds(count: int, total: int, percent: float, tolerated: int) -> bool:
    return count * 100 > total * percent and (count > tolerated or percent == 0)
