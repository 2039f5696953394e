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
from fincrime_graph.ingest.relational.postgres import DELETED, Database, connected
from fincrime_graph.ingest.relational.tables import Table, table_of


def add_imports(con: duckdb.DuckDBPyConnection, plans: list[Plan], day: date) -> None:
    """`plans` are those of one source."""
    with connected(plans[0].feed.source) as database:
        for plan in plans:
            for extract in plan.feed.imported:
                _add(plan, table_of(con, extract), database, day)


def _add(plan: Plan, table: Table, database: Database, day: date) -> None:
    extract, is_full = table.extract, table.extract.load_type == "full"
    since, until = (None, None) if is_full else (_since(plan, table), day + timedelta(1))
    rows, today = database.read(table, columns_wanted(extract.columns), since, until)
    # A table has no order, and the same rows must have the same lines and the same hash.
    rows = rows.sort_by([(name, "ascending") for name in rows.column_names])
    sha256, size = _identify(rows)

    attempt = _imports(plan.attempt, extract)
    if attempt and (attempt[-1].sha256, attempt[-1].mapping_hash) == (sha256, table.mapping_hash):
        return
    # A row that has changed again since has left the range, so a further import adds to the one before.
    number = 1 if is_full else len(attempt) + 1
    if is_full:
        plan.load = [delivery for delivery in plan.load if delivery.receipt not in attempt]
    elif extract.load_type == "append":
        plan.appended.add(extract.base_part)
    for suffix, load_type, found in _by_load_type(rows, extract):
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
        columns = {name: found[name] for name in found.column_names if name != DELETED}
        lines = pa.chunked_array([np.arange(1, len(found) + 1, dtype=np.int64)])
        plan.load.append(Delivery(None, extract, receipt, Rows(columns, lines)))


def _imports(receipts: list[Receipt], extract: Extract) -> list[Receipt]:
    return [r for r in receipts if r.extract == extract.extract and r.is_import and r.load_type != "deletion"]


def _since(plan: Plan, table: Table) -> date | None:
    """None for all rows: at first, and after a change that earlier rows must follow."""
    last = _imports(plan.earlier, table.extract)[-1:]
    if last and last[0].watermark and last[0].mapping_hash == table.mapping_hash:
        return last[0].watermark - timedelta(table.lookback_days)
    return None


def _by_load_type(rows: pa.Table, extract: Extract) -> Iterator[tuple[str, str, pa.Table]]:
    is_deleted = pc.equal(rows[DELETED], "t")
    yield "", extract.load_type, rows.filter(pc.invert(is_deleted))
    if extract.load_type != "full" and pc.any(is_deleted).as_py():
        yield DELETIONS, "deletion", rows.filter(is_deleted)


def _identify(rows: pa.Table) -> tuple[str, int]:
    text = pa.BufferOutputStream()
    csv.write_csv(rows, text)
    written = text.getvalue()
    return hashlib.sha256(written).hexdigest(), written.size
