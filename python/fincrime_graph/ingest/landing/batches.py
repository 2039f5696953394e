"""Reads a plan's files and puts them through the gates. Nothing is stored yet."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import groupby

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import duplicates, lines
from fincrime_graph.ingest.landing.audit import Audit, Receipt, settled_formats, spelled_formats
from fincrime_graph.ingest.landing.config import Extract
from fincrime_graph.ingest.landing.deliveries import Delivery
from fincrime_graph.ingest.landing.gates import Gates, summary, unreadable
from fincrime_graph.ingest.landing.lines import Lines
from fincrime_graph.ingest.landing.mapping import Mapped, depends_on_line_alone, map_file, map_rows
from fincrime_graph.ingest.landing.plan import Plan
from fincrime_graph.ingest.landing.sieve import NOTHING, Digests, Known, Sieve
from fincrime_graph.privacy.rights.withholding import Withholding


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
    # The digests of the lines that were passed over, and the keys and digests of the clean ones that were not.
    passed: Digests = field(default_factory=lambda: np.zeros(0, np.uint64))
    lines: pa.Table | None = None
    # A full extract that is the last one again. It has no rows, and the stored ones stand.
    is_repeat: bool = False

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


def _has_amounts(extract: Extract) -> bool:
    types = {column.name: column.data_type for column in extract.columns}
    return "currency" in types and types.get("amount") == "money"


def _sieve(
    extract: Extract, known: Known, settled: defaultdict[str, set[str]], header_only: bool = False
) -> Sieve:
    return Sieve(
        known, lambda: (lines.reader_version(), extract.mapping_hash, spelled_formats(settled)), header_only
    )


@dataclass
class BatchReader:
    plan: Plan
    gates: Gates
    audit: Audit
    con: duckdb.DuckDBPyConnection
    lines: Lines
    withholding: Withholding
    # By extract and column, the date order or decimal mark that files have shown so far.
    settled: dict[str, defaultdict[str, set[str]]] = field(default_factory=dict)

    def read(self, deliveries: list[Delivery]) -> Batch:
        extract, key = deliveries[0].extract, self.plan.feed.key
        headers = self._map_repeat(deliveries)
        files, sieves = (headers, []) if headers else self._map_all(deliveries)
        if deliveries[0].load_type != "deletion":
            files = [self.withholding.sift(extract.source, extract.input_table, file) for file in files]
        rows = pa.concat_tables(file.good for file in files)

        repeats = duplicates.repeats(rows, key, self.con)
        clean = lines.clean_lines(deliveries, files, sieves, repeats, key) if sieves else None
        if extract.on_conflict == "keep_one":
            repeats = repeats.filter(pc.field("is_copy") | ~pc.field("is_least"))
        else:
            conflicts = repeats.filter(pc.field("is_conflict") & ~pc.field("is_copy"))
            self.gates.check_conflicts(extract, key, conflicts)
        rows = duplicates.without(rows, repeats["_row"])

        rejected = [file.rejected for file in files] + [repeats.filter(pc.field("is_conflict"))]
        held = pa.concat_tables(table.select(key) for table in rejected)
        loose_fields = set[str]().union(*(file.loose_fields for file in files))
        batch = Batch(deliveries, deliveries[0].load_type, rows, held, loose_fields, lines=clean)
        batch.is_repeat = bool(headers)
        batch.passed = np.concatenate([batch.passed, *(sieve.passed for sieve in sieves)])
        if _has_amounts(extract) and batch.load_type != "deletion":
            query = amounts_query("batch", "source_file, currency")
            batch.amounts = self.con.from_arrow(rows).query("batch", query).to_arrow_table()
        for delivery, file in zip(deliveries, files, strict=True):
            self._record(delivery.receipt, file, repeats, batch)
        return batch

    def _map_repeat(self, deliveries: list[Delivery]) -> list[Mapped]:
        """The files' headers, if all the rows under them are stored already. Otherwise nothing."""
        if not ((last := self.plan.repeated(deliveries)) and self._can_sieve(deliveries)):
            return []
        extract, files = deliveries[0].extract, []
        settled = self._settled(extract)
        sieves = [_sieve(extract, NOTHING, settled, header_only=True) for _ in deliveries]
        for delivery, sieve, receipt in zip(deliveries, sieves, last, strict=True):
            files.append(replace(self._map(delivery, settled, sieve), unchanged=receipt.rows_read))
        return files if self.lines.count(last[0].part, sieves) == sum(r.rows_read for r in last) else []

    def _map_all(self, deliveries: list[Delivery]) -> tuple[list[Mapped], list[Sieve]]:
        extract, part = deliveries[0].extract, deliveries[0].receipt.part
        if not self._can_sieve(deliveries):
            return [self._checked(d, self._map(d, self._settled(d.extract), None)) for d in deliveries], []
        known, settled = self.lines.known(part), self._settled(extract)
        while len(known) and (changed := self._map_changed(deliveries, known)):
            files, sieves = changed
            passed = np.concatenate([sieve.passed for sieve in sieves])
            repeated = self.lines.forget_repeated(part, passed, pa.concat_tables(file.good for file in files))
            if not len(repeated):
                return list(map(self._checked, deliveries, files)), sieves
            known = known.without(repeated)
        sieves = [_sieve(delivery.extract, NOTHING, settled) for delivery in deliveries]
        mapped = zip(deliveries, sieves, strict=True)
        return [self._checked(d, self._map(d, settled, sieve)) for d, sieve in mapped], sieves

    def _can_sieve(self, deliveries: list[Delivery]) -> bool:
        """Only a full extract that nothing follows, and whose amounts need no total."""
        first = deliveries[0]
        return (
            first.load_type == "full"
            and sum(d.receipt.part == first.receipt.part for d in self.plan.load) == len(deliveries)
            and sum(d.receipt.bytes for d in deliveries) >= lines.LEAST_BYTES
            and all(
                d.path and d.extract == first.extract and depends_on_line_alone(d.path, d.extract)
                for d in deliveries
            )
            and not _has_amounts(first.extract)
        )

    def _map_changed(
        self, deliveries: list[Delivery], known: Known
    ) -> tuple[list[Mapped], list[Sieve]] | None:
        """None if the changed lines raise a doubt about a format, which only a whole column can settle."""
        extract = deliveries[0].extract
        settled = deepcopy(self._settled(extract))
        files, sieves = [], [_sieve(extract, known, settled) for _ in deliveries]
        for delivery, sieve in zip(deliveries, sieves, strict=True):
            try:
                files.append(self._map(delivery, settled, sieve))
            except Refusal:
                return None
            if spelled_formats(settled) != spelled_formats(self._settled(extract)) or unreadable(
                extract, files[-1]
            ):
                return None
        return files, sieves

    def _map(self, delivery: Delivery, settled: defaultdict[str, set[str]], sieve: Sieve | None) -> Mapped:
        extract, receipt = delivery.extract, delivery.receipt
        columns = [column for column in extract.columns if column.is_key or delivery.load_type != "deletion"]
        if delivery.rows:
            mapped = map_rows(delivery.rows, delivery.name, extract, columns, settled, self.con)
            # As a file's is, its text is let go once it is mapped.
            delivery.rows.columns.clear()
            return mapped
        if delivery.path is None:
            raise Refusal(
                f"{delivery.name} has left landing, and the rest of its extract changed. Put it back."
            )
        mapped = map_file(delivery.path, delivery.name, extract, columns, settled, self.con, sieve)

        stat = delivery.path.stat()
        if (stat.st_size, stat.st_mtime_ns) != (receipt.bytes, receipt.modified_ns):
            raise Refusal(f"{delivery.name} changed while it was read. Run again when it has fully arrived.")
        receipt.settled_formats = spelled_formats(settled)
        return mapped

    def _checked(self, delivery: Delivery, mapped: Mapped) -> Mapped:
        self.gates.check_rejects(delivery.extract, delivery.name, mapped)
        return mapped

    def _settled(self, extract: Extract) -> defaultdict[str, set[str]]:
        if extract.extract not in self.settled:
            own = [r for r in self.plan.earlier if (r.extract, r.status) == (extract.extract, "loaded")]
            self.settled[extract.extract] = settled_formats(own)
        return self.settled[extract.extract]

    def _record(self, receipt: Receipt, file: Mapped, repeats: pa.Table, batch: Batch) -> None:
        is_own = pc.field("source_file") == receipt.file
        query = """
            select source_line, is_copy, concat(
                if(is_copy, 'duplicate of ', 'same key and other values as '),
                if(other_file = source_file, '', other_file || ' '), 'line ', other_line
            ) as reason from repeats"""
        repeated = self.con.from_arrow(repeats.filter(is_own)).query("repeats", query).to_arrow_table()

        receipt.rows_read = file.rows_read
        receipt.rows_loaded = pc.sum(pc.equal(batch.rows["source_file"], receipt.file), min_count=0).as_py()
        receipt.rows_loaded += file.unchanged
        receipt.rows_rejected = len(file.rejected) + len(repeated) + len(file.withheld)
        receipt.rows_duplicate = pc.sum(repeated["is_copy"], min_count=0).as_py()
        receipt.values_ignored = len(file.ignored)
        self.audit.add_receipt(receipt)
        self.audit.add("ignored_values", receipt, file.ignored)
        for rejected in (file.rejected, repeated, file.withheld):
            self.audit.add("rejected_rows", receipt, rejected.rename_columns({"source_line": "line"}))
        if batch.amounts is not None:
            self.audit.add("file_amounts", receipt, batch.amounts.filter(is_own))

        warnings = list(file.warnings)
        if faulty := receipt.rows_rejected - len(file.withheld):
            reasons = [summary(file.rejected), f"{len(repeated):,} repeat a key" if len(repeated) else ""]
            warnings.append(
                f"{receipt.file}: {faulty:,} of {receipt.rows_read:,} rows were rejected: "
                f"{'; '.join(filter(None, reasons))}. See audit.rejected_rows."
            )
        if receipt.values_ignored:
            warnings.append(
                f"{receipt.file}: values were left empty: {summary(file.ignored, 'line')}. "
                "See audit.ignored_values."
            )
        for warning in warnings:
            self.gates.notice("warning", warning)
