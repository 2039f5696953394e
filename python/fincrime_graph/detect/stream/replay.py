"""Applies rules to a file of transactions, and stores nothing. See docs/reference/monitoring.md."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import duckdb
import numpy as np
import pyarrow as pa

from fincrime_graph import progress
from fincrime_graph.detect.monitoring.rules import ALERTS, WRITTEN_TS, Rule, alerts_query, prepare, read_rules
from fincrime_graph.detect.stream.admission import repeats
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.evaluation import blaming
from fincrime_graph.detect.stream.lines import BLOCK_BYTES, Lines, read_lines
from fincrime_graph.detect.stream.messages import EVENTS, Decoder
from fincrime_graph.detect.stream.publication import logged_tables
from fincrime_graph.detect.stream.recent import Events
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.sql import registered
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.mount import configure

MOST_NAMED = 1_000
_WRITTEN_AT_ONCE = 100_000
_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_AS_JSON = f"* replace ({WRITTEN_TS} as ts, evidence::json as evidence)"


@dataclass
class Summary:
    events: int = 0
    duplicates: int = 0
    # Duplicates whose values are not the first's. Only a file that is read as history is searched for them.
    conflicts: int = 0
    late: int = 0
    ahead: int = 0
    crowded: int = 0
    bad_lines: int = 0
    # The first of those, each with its number and reason.
    faults: list[tuple[int, str]] = field(default_factory=list)
    alerts: Counter[str] = field(default_factory=Counter)
    # Rules that join tables of which nothing is published.
    without_tables: list[str] = field(default_factory=list)


def replay(
    file: Path,
    output: Path,
    project: Path,
    root: Path,
    names: Sequence[str] = (),
    lateness: timedelta | None = None,
    block_bytes: int = BLOCK_BYTES,
) -> Summary:
    """Without `lateness` the file is history, in any order. With it, its lines come as a stream's messages do."""
    rules = _chosen(read_rules(project), names)
    summary = Summary(alerts=Counter(dict.fromkeys((rule.name for rule in rules), 0)))
    with ExitStack() as held:
        out = held.enter_context(_whole_or_absent(output, file))
        con = held.enter_context(duckdb.connect())
        configure(con, None)
        if not Folder(root).serial():
            summary.without_tables = [rule.name for rule in rules if rule.key == "entity"]
        held.enter_context(logged_tables(root, "stream replay", rules))
        prepare(con, project, root, rules)
        batches = _counted(read_lines(file, Decoder(project=project), block_bytes), summary, file)
        if lateness is None:
            found = _as_history(batches, rules, con, summary)
        else:
            found = _as_stream(batches, Engine(rules, con, lateness), summary)
            # A batch is too small to share out, and another core is reading the next.
            con.execute("set threads = 1")
        try:
            for alerts in _gathered(found):
                _write(alerts, con, out, summary)
        except duckdb.OutOfMemoryException:
            raise Refusal(f"{file} needs more memory. Raise FCG_MEMORY_LIMIT, or give --lateness.") from None
        except duckdb.Error as error:
            raise Refusal(f"A rule failed, and nothing was written: {describe_failure(error)}") from None
    return summary


def _chosen(rules: list[Rule], names: Sequence[str]) -> list[Rule]:
    known = [rule.name for rule in rules]
    if not rules:
        raise Refusal("There is no rule. Add one to models/monitoring/.")
    if unknown := [name for name in names if name not in known]:
        raise Refusal(f"There is no rule {', '.join(unknown)}. Choose from {', '.join(known)}.")
    return [rule for rule in rules if rule.name in names or not names]


def _counted(batches: Iterable[Lines], summary: Summary, file: Path) -> Iterator[pa.Table]:
    for batch in batches:
        summary.events += len(batch.events)
        summary.bad_lines += len(batch.faults)
        summary.faults += batch.faults[: MOST_NAMED - len(summary.faults)]
        progress.step(f"{summary.events:,} transactions read")
        yield batch.events
    if summary.bad_lines and not summary.events:
        line, reason = summary.faults[0]
        raise Refusal(
            f"{file} has no transaction. On line {line:,}, {reason}. Nothing was written. "
            "Give one JSON object a line, with ts, account_id, transaction_id and amount."
        )


def _as_history(
    batches: Iterable[pa.Table], rules: Sequence[Rule], con: duckdb.DuckDBPyConnection, summary: Summary
) -> Iterator[pa.Table]:
    events = Events.of(pa.concat_tables([EVENTS.empty_table(), *batches]), con)
    is_repeat = repeats(events.take(np.arange(0)), events)
    with registered(con, _events=events.where(~is_repeat).table, _repeats=events.where(is_repeat).table):
        if is_repeat.any():
            summary.duplicates = int(is_repeat.sum())
            firsts = "from _events semi join _repeats using (account_id, transaction_id)"
            summary.conflicts = len(con.sql(f"from _repeats except {firsts}"))
        found = []
        for rule in rules:
            with blaming(rule):
                found.append(con.sql(alerts_query(rule, rule.over("_events"))).to_arrow_table())
    yield pa.concat_tables([ALERTS.empty_table(), *found])


def _as_stream(batches: Iterable[pa.Table], engine: Engine, summary: Summary) -> Iterator[pa.Table]:
    for events in batches:
        outcome = engine.process(events)
        summary.duplicates += outcome.duplicates
        summary.late += outcome.late
        summary.ahead += outcome.ahead
        summary.crowded += outcome.crowded
        yield outcome.alerts
    yield engine.flush()


def _gathered(found: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each write is a query, so small batches wait for others."""
    waiting, rows = [], 0
    for alerts in filter(len, found):
        waiting.append(alerts)
        if (rows := rows + len(alerts)) >= _WRITTEN_AT_ONCE:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _write(alerts: pa.Table, con: duckdb.DuckDBPyConnection, out: TextIO, summary: Summary) -> None:
    summary.alerts.update(
        {each["values"]: each["counts"] for each in alerts["rule"].value_counts().to_pylist()}
    )
    rows = con.from_arrow(alerts).order("ts, alert_id").select(_AS_JSON).set_alias("alert")
    for batch in rows.select("to_json(alert) || chr(10)").to_arrow_reader(_WRITTEN_AT_ONCE):
        out.writelines(batch[0].to_pylist())


@contextmanager
def _whole_or_absent(path: Path, source: Path) -> Iterator[TextIO]:
    # Where the shell sends it to a log, /dev/stdout is that file, and would be replaced.
    if path.exists() and (not path.is_file() or path.absolute().parent in _DESCRIPTORS):
        raise Refusal(f"{path} is not a file. Give --output a file's name.")
    if path.exists() and source.exists() and path.samefile(source):
        raise Refusal(f"{path} is the input. Give --output another name.")
    path = path.resolve()
    if not os.access(path.parent, os.W_OK):
        raise Refusal(f"{path.parent} is not a folder that can be written. Give --output another place.")
    with TemporaryDirectory(prefix=".replay-", dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with partial.open("w", encoding="utf-8") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(path)
