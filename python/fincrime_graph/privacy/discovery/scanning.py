"""Scans files and loads logs into temporary tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from fincrime_graph.errors import Refusal, listed, refuse_all
from fincrime_graph.privacy.discovery import customers
from fincrime_graph.privacy.discovery.files import File
from fincrime_graph.privacy.discovery.logs import Logs
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.patterns import Pattern, Patterns
from fincrime_graph.privacy.discovery.scanner import Finding, Scan
from fincrime_graph.privacy.discovery.tables import FILE_COLUMNS, FOUND_COLUMNS
from fincrime_graph.privacy.discovery.workers import Setup, scan_files
from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.phrases import renamed
from fincrime_graph.privacy.rights.withholding import erased_digests
from fincrime_graph.sql import literal, registered
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows

_BATCH = 100_000


def scan(draft: Draft, files: Sequence[File], rules: str) -> tuple[str, str]:
    """SQL for the files' rows, and for their findings."""
    con, logs = draft.con, Logs(draft.con)
    con.execute(f"create or replace temporary table new_files as {no_rows(FILE_COLUMNS)}")
    con.execute(f"create or replace temporary table new_findings as {no_rows(FOUND_COLUMNS)}")
    mappings = [(file, logs.mapping(file.path)) for file in files]
    outcomes = [
        *((file, _load(draft, logs, file, columns)) for file, columns in mappings if columns),
        *_scan(con, [file for file, columns in mappings if not columns]),
    ]
    rows = [
        dict.fromkeys(FILE_COLUMNS)
        | file.properties()
        | {
            "file_type": outcome.file_type,
            "scanned_on": draft.business_date,
            "status": "unreadable" if not outcome.is_read else "partial" if outcome.problems else "scanned",
            "reason": "; ".join(listed(outcome.problems)) or None,
            # With no stamp, a file is tried again on the next date.
            "stamp": file.stamp(rules) if outcome.is_settled else None,
        }
        for file, outcome in outcomes
    ]
    _insert(con, "new_files", pa.Table.from_pylist(rows))
    # A scan leaves the file's properties to be joined on. A log gives its own.
    about = ", ".join(
        f"if(found.file is null, files.{name}, found.{name}) as {name}"
        for name in FOUND_COLUMNS
        if name in FILE_COLUMNS
    )
    found = f"""
        select found.* replace ({about})
        from new_findings as found join new_files as files on files.file = found.landed_file"""
    return "from new_files", found


def _load(draft: Draft, logs: Logs, file: File, columns: dict[str, str]) -> Scan:
    try:
        found, problems = logs.read(file.path, columns)
    except Refusal as error:
        return Scan("log", problems=[str(error)])
    except OSError as error:
        return Scan.not_opened(error)
    if erased := erased_digests(draft, Mark.phrase):
        paths = found["file"].combine_chunks().dictionary_encode()
        names = pa.array([renamed(path, erased) for path in paths.dictionary.to_pylist()], pa.string())
        found = found.drop_columns("file").append_column("file", names.take(paths.indices))
    _insert(draft.con, "new_findings", found, f", {literal(file.name)} as landed_file")
    return Scan("log", problems=problems, is_read=True)


def _scan(con: duckdb.DuckDBPyConnection, files: Sequence[File]) -> Iterator[tuple[File, Scan]]:
    if not files:
        return
    rows: list[tuple[Any, ...]] = []
    for file, outcome in zip(files, scan_files(_setup(con), [file.path for file in files]), strict=True):
        rows += ((file.name, number, *finding) for number, finding in enumerate(outcome.findings, 1))
        outcome.findings = []
        yield file, outcome
        if rows and (len(rows) >= _BATCH or file is files[-1]):
            columns = [pa.array(column) for column in zip(*rows, strict=True)]
            _insert(
                con, "new_findings", pa.table(columns, names=["landed_file", "finding", *Finding._fields])
            )
            rows = []


def _insert(con: duckdb.DuckDBPyConnection, table: str, rows: pa.Table, more: str = "") -> None:
    with registered(con, batch=rows):
        con.execute(f"insert into {table} by name select *{more} from batch")


def read_patterns(con: duckdb.DuckDBPyConnection) -> tuple[list[Pattern], dict[str, str]]:
    """With what each class is compared with."""
    kinds = dict(
        con.execute("select data_class, compared_with from config.data_classes order by line").fetchall()
    )
    rows = con.execute(f"select {', '.join(Pattern._fields)} from config.data_patterns order by line")
    patterns = [Pattern(*row) for row in rows.fetchall()]
    refuse_all(
        [
            f"data_patterns.csv line {each.line}: add {each.data_class} to data_classes.csv, or correct it."
            for each in patterns
            if each.data_class not in kinds
        ]
    )
    # A bad pattern is refused here, where the message reaches the operator.
    Patterns(patterns)
    return patterns, kinds


def _setup(con: duckdb.DuckDBPyConnection) -> Setup:
    patterns, kinds = read_patterns(con)
    name_class = next((name for name, kind in kinds.items() if kind == "name"), None)
    names = con.sql(f"select name from ({customers.names(con)}) where {name_class is not None}")
    return Setup(patterns, Names(names.to_arrow_table()["name"].to_pylist()), name_class)
