"""Reads a plan's files and puts them through the gates. Nothing is stored yet."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.landing import duplicates
from fincrime_graph.landing.audit import Audit, Receipt
from fincrime_graph.landing.config import Extract
from fincrime_graph.landing.deliveries import Delivery
from fincrime_graph.landing.gates import Gates, summary
from fincrime_graph.landing.mapping import Mapped, map_file
from fincrime_graph.landing.plan import Plan


@dataclass
class Batch:
    """Rows that apply together, unique on their key: one file, or all the files of one full extract."""

    deliveries: list[Delivery]
    load_type: str
    rows: pa.Table
    # Rejected rows whose records keep their previous version, and fields that may be the ids of more.
    held: pa.Table
    loose_fields: set[str] = field(default_factory=set)
    # Rows and money by file and currency.
    amounts: pa.Table | None = None

    @property
    def part(self) -> str:
        return self.deliveries[0].receipt.part


def amounts_query(rows: str, by: str) -> str:
    return f'select {by}, count(*) as "rows", sum(amount) as amount from {rows} group by all'


def groups(plan: Plan) -> list[list[Delivery]]:
    def batch_of(delivery: Delivery) -> tuple[object, ...]:
        return (
            delivery.receipt.part,
            delivery.receipt.folder_date,
            delivery.load_type == "full" or delivery.name,
        )

    return [list(group) for _, group in groupby(plan.load, batch_of)]


@dataclass
class BatchReader:
    plan: Plan
    gates: Gates
    audit: Audit
    con: duckdb.DuckDBPyConnection
    # By extract and column, the date order or decimal mark that files have shown so far.
    settled: dict[str, defaultdict[str, set[str]]] = field(default_factory=dict)

    def read(self, deliveries: list[Delivery]) -> Batch:
        extract, key = deliveries[0].extract, self.plan.feed.key
        files = [self._map(delivery) for delivery in deliveries]
        rows = pa.concat_tables(file.good for file in files)

        repeats = duplicates.repeats(rows, key, self.con)
        if extract.on_conflict == "keep_one":
            repeats = repeats.filter(pc.field("is_copy") | ~pc.field("is_least"))
        else:
            conflicts = repeats.filter(pc.field("is_conflict") & ~pc.field("is_copy"))
            self.gates.check_conflicts(extract, key, conflicts)
        rows = duplicates.without(rows, repeats["_row"])

        rejected = [file.rejected for file in files] + [repeats.filter(pc.field("is_conflict"))]
        held = pa.concat_tables(table.select(key) for table in rejected)
        loose_fields = set[str]().union(*(file.loose_fields for file in files))
        batch = Batch(deliveries, deliveries[0].load_type, rows, held, loose_fields)
        if {"amount", "currency"} <= set(rows.column_names) and pa.types.is_decimal(rows["amount"].type):
            query = amounts_query("batch", "source_file, currency")
            batch.amounts = self.con.from_arrow(rows).query("batch", query).to_arrow_table()
        for delivery, file in zip(deliveries, files, strict=True):
            self._record(delivery.receipt, file, repeats, batch)
        return batch

    def _map(self, delivery: Delivery) -> Mapped:
        if delivery.path is None:
            raise Refusal(
                f"{delivery.name} has left landing, and the rest of its extract changed. Put it back."
            )
        extract, receipt = delivery.extract, delivery.receipt
        columns = [column for column in extract.columns if column.is_key or delivery.load_type != "deletion"]
        settled = self._settled(extract)
        mapped = map_file(delivery.path, delivery.name, extract, columns, settled, self.con)

        stat = delivery.path.stat()
        if (stat.st_size, stat.st_mtime_ns) != (receipt.bytes, receipt.modified_ns):
            raise Refusal(f"{delivery.name} changed while it was read. Run again when it has fully arrived.")
        receipt.settled_formats = sorted(
            f"{name}={form}" for name, forms in settled.items() for form in forms
        )
        self.gates.check_rejects(extract, delivery.name, mapped)
        return mapped

    def _settled(self, extract: Extract) -> defaultdict[str, set[str]]:
        if extract.extract not in self.settled:
            settled = self.settled[extract.extract] = defaultdict(set)
            own = [r for r in self.plan.earlier if (r.extract, r.status) == (extract.extract, "loaded")]
            for entry in own[-1].settled_formats if own else []:
                name, _, form = entry.partition("=")
                settled[name].add(form)
        return self.settled[extract.extract]

    def _record(self, receipt: Receipt, file: Mapped, repeats: pa.Table, batch: Batch) -> None:
        is_own = pc.field("source_file") == receipt.file
        query = """
            select source_line, is_copy, concat(
                if(is_copy, 'duplicate of ', 'same key and other values as '),
                if(other_file = source_file, '', other_file || ' '), 'line ', other_line
            ) as reason from repeats"""
        repeated = self.con.from_arrow(repeats.filter(is_own)).query("repeats", query).to_arrow_table()

        receipt.rows_read = len(file.good) + len(file.rejected)
        receipt.rows_loaded = pc.sum(pc.equal(batch.rows["source_file"], receipt.file), min_count=0).as_py()
        receipt.rows_rejected = len(file.rejected) + len(repeated)
        receipt.rows_duplicate = pc.sum(repeated["is_copy"], min_count=0).as_py()
        receipt.values_ignored = len(file.ignored)
        self.audit.add_receipt(receipt)
        self.audit.add("ignored_values", receipt, file.ignored)
        for rejected in (file.rejected, repeated):
            self.audit.add("rejected_rows", receipt, rejected.rename_columns({"source_line": "line"}))
        if batch.amounts is not None:
            self.audit.add("file_amounts", receipt, batch.amounts.filter(is_own))

        warnings = list(file.warnings)
        if receipt.rows_rejected:
            reasons = [summary(file.rejected), f"{len(repeated):,} repeat a key" if len(repeated) else ""]
            warnings.append(
                f"{receipt.file}: {receipt.rows_rejected:,} of {receipt.rows_read:,} rows were rejected: "
                f"{'; '.join(filter(None, reasons))}. See audit.rejected_rows."
            )
        if receipt.values_ignored:
            warnings.append(
                f"{receipt.file}: values were left empty: {summary(file.ignored, 'line')}. "
                "See audit.ignored_values."
            )
        for warning in warnings:
            self.gates.notice("warning", warning)
