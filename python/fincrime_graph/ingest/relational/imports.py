"""Adds to a source's plans what its database holds, as if each import were a landed file.

The watermark is in the receipt of the last earlier date's import, so it is published and withdrawn with it.
"""

import hashlib
from collections.abc import Iterator
from datetime import date, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fincrime_graph.ingest.landing.audit import Receipt
from fincrime_graph.ingest.landing.config import IMPORTED, Extract
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.deliveries import DELETED as DELETIONS
from fincrime_graph.ingest.landing.deliveries import Delivery
from fincrime_graph.ingest.landing.mapping import columns_wanted
from fincrime_graph.ingest.landing.plan import Plan
from fincrime_graph.ingest.relational.postgres import DELETED, Columns, Database, connected
from fincrime_graph.ingest.relational.tables import Table, table_of

_BATCH_ROWS = 2**15


def add_imports(con: duckdb.DuckDBPyConnection, plans: list[Plan], day: date) -> None:
    """`plans` are those of one source."""
    with connected(plans[0].feed.source) as database:
        for plan in plans:
            for extract in plan.feed.imported:
                _add(plan, table_of(con, extract), database, day)


def _add(plan: Plan, table: Table, database: Database, day: date) -> None:
    extract, is_full = table.extract, table.extract.load_type == "full"
    since, until = (None, None) if is_full else (_since(plan, table), day + timedelta(1))
    columns, today = database.read(table, columns_wanted(extract.columns), since, until)
    # A table has no order, and the same rows must have the same lines and the same hash.
    _sort(columns)
    sha256, size = _identify(columns)

    attempt = _imports(plan.attempt, extract)
    if attempt and (attempt[-1].sha256, attempt[-1].mapping_hash) == (sha256, table.mapping_hash):
        return
    # A row that has changed again since has left the range, so a further import adds to the one before.
    number = 1 if is_full else len(attempt) + 1
    if is_full:
        plan.load = [delivery for delivery in plan.load if delivery.receipt not in attempt]
    elif extract.load_type == "append":
        plan.appended.add(extract.base_part)
    for suffix, load_type, rows in _by_load_type(columns, extract):
        receipt = Receipt(
            business_date=day,
            source=extract.source,
            input_table=extract.input_table,
            file=f"{extract.source}/{day}/{extract.extract}.{number:03}{suffix}.{IMPORTED}",
            folder_date=day,
            extract=extract.extract,
            part=extract.base_part,
            load_type=load_type,
            status="loaded",
            sha256=sha256,
            bytes=size,
            modified_ns=0,
            mapping_hash=table.mapping_hash,
            imported_from=since,
            # A date that is run before it ends has more rows to come.
            watermark=until and min(until, today),
        )
        plan.load.append(Delivery(None, extract, receipt, rows))


def _imports(receipts: list[Receipt], extract: Extract) -> list[Receipt]:
    return [r for r in receipts if r.extract == extract.extract and r.is_import and r.load_type != "deletion"]


def _since(plan: Plan, table: Table) -> date | None:
    """None for all rows: at first, and after a change that earlier rows must follow."""
    last = _imports(plan.earlier, table.extract)[-1:]
    if last and last[0].watermark and last[0].mapping_hash == table.mapping_hash:
        return last[0].watermark - timedelta(table.lookback_days)
    return None


def _sort(columns: Columns) -> None:
    """In place and a column at a time, so that the rows are never held twice."""
    order = pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns])
    parts = [order.slice(start, _BATCH_ROWS) for start in range(0, len(order), _BATCH_ROWS)]
    for name in columns:
        # One array of plain strings ends at 2 GB.
        whole = columns[name].cast(pa.large_string()).combine_chunks()
        columns[name] = pa.chunked_array([whole.take(part).cast(pa.string()) for part in parts], pa.string())
        pa.default_memory_pool().release_unused()


def _identify(columns: Columns) -> tuple[str, int]:
    """The hash and size of the rows as a CSV file."""
    rows, sha256, size = pa.table(columns), hashlib.sha256(), 0
    for start in range(0, len(rows) or 1, _BATCH_ROWS):
        text = pa.BufferOutputStream()
        csv.write_csv(rows.slice(start, _BATCH_ROWS), text, csv.WriteOptions(include_header=not start))
        size += text.tell()
        sha256.update(text.getvalue())
    return sha256.hexdigest(), size


def _by_load_type(columns: Columns, extract: Extract) -> Iterator[tuple[str, str, Rows]]:
    """It empties `columns`."""
    is_deleted = pc.equal(columns.pop(DELETED), "t")
    is_kept, count = pc.invert(is_deleted), pc.sum(is_deleted, min_count=0).as_py()
    deleted = {name: values.filter(is_deleted) for name, values in columns.items()}
    kept = {name: columns.pop(name).filter(is_kept) for name in deleted}
    yield "", extract.load_type, _numbered(kept, len(is_kept) - count)
    if extract.load_type != "full" and count:
        yield DELETIONS, "deletion", _numbered(deleted, count)


def _numbered(columns: Columns, count: int) -> Rows:
    return Rows(columns, pa.chunked_array([np.arange(1, count + 1, dtype=np.int64)]))
