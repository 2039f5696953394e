"""The logs of what became of each file, which the models in models/audit publish."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import pyarrow as pa

from fincrime_graph.ingest.landing.config import IMPORTED
from fincrime_graph.sql import literal, literals
from fincrime_graph.storage.warehouse.draft import Draft


@dataclass
class Receipt:
    """A row of `landing.files`: what one run did with one file for one input table."""

    business_date: date
    source: str
    input_table: str
    file: str
    folder_date: date
    extract: str
    part: str
    load_type: str
    status: str
    sha256: str
    bytes: int
    modified_ns: int
    mapping_hash: str
    rows_read: int = 0
    rows_loaded: int = 0
    rows_rejected: int = 0
    rows_duplicate: int = 0
    values_ignored: int = 0
    settled_formats: list[str] = field(default_factory=list)
    run_id: str | None = None
    # Of an import by date range: its first date, and the first that it may not have read whole.
    imported_from: date | None = None
    watermark: date | None = None

    @property
    def is_import(self) -> bool:
        return self.file.endswith(f".{IMPORTED}")

    def as_superseded(self) -> "Receipt":
        """The same file, with nothing read from it."""
        return replace(
            self,
            status="superseded",
            rows_read=0,
            rows_loaded=0,
            rows_rejected=0,
            rows_duplicate=0,
            values_ignored=0,
        )


def settled_formats(receipts: Sequence[Receipt]) -> defaultdict[str, set[str]]:
    """By column, the date order or decimal mark that files had shown by the last of these."""
    settled = defaultdict(set)
    for entry in receipts[-1].settled_formats if receipts else []:
        name, _, form = entry.partition("=")
        settled[name].add(form)
    return settled


def spelled_formats(settled: defaultdict[str, set[str]]) -> list[str]:
    return sorted(f"{name}={form}" for name, forms in settled.items() for form in forms)


def _schema(**columns: pa.DataType) -> pa.Schema:
    common = {"business_date": pa.date32(), "source": _TEXT, "input_table": _TEXT, "file": _TEXT}
    return pa.schema(common | columns)


_TEXT, _COUNT = pa.string(), pa.int64()
SCHEMAS = {
    "files": _schema(
        folder_date=pa.date32(),
        **dict.fromkeys(["extract", "part", "load_type", "status", "sha256"], _TEXT),
        bytes=_COUNT,
        modified_ns=_COUNT,
        mapping_hash=_TEXT,
        **dict.fromkeys(["rows_read", "rows_loaded", "rows_rejected", "rows_duplicate"], _COUNT),
        values_ignored=_COUNT,
        settled_formats=pa.list_(_TEXT),
        run_id=_TEXT,
        imported_from=pa.date32(),
        watermark=pa.date32(),
    ),
    "rejected_rows": _schema(line=_COUNT, reason=_TEXT),
    "ignored_values": _schema(line=_COUNT, column_name=_TEXT, reason=_TEXT),
    "file_amounts": _schema(currency=_TEXT, rows=_COUNT, amount=pa.decimal128(38, 4)),
}


def read_receipts(draft: Draft, where: str = "true") -> list[Receipt]:
    if "landing.files" not in draft.tables:
        return []
    rows = draft.con.sql(f"from landing.files where {where} order by business_date, folder_date, file")
    return [Receipt(**row) for row in rows.to_arrow_table().to_pylist()]


class Audit:
    """This date's new rows of each log."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._rows = {name: [schema.empty_table()] for name, schema in SCHEMAS.items()}

    def add_receipt(self, *receipts: Receipt) -> None:
        rows = [vars(receipt) | {"run_id": self._run_id} for receipt in receipts]
        self._rows["files"].append(pa.Table.from_pylist(rows, SCHEMAS["files"]))

    def add(self, log: str, receipt: Receipt, rows: pa.Table) -> None:
        """The receipt gives what the rows do not say themselves."""
        schema = SCHEMAS[log]
        common = {name: pa.repeat(getattr(receipt, name), len(rows)) for name in _schema().names}
        own = {name: rows[name] for name in schema.names if name in rows.column_names}
        self._rows[log].append(pa.table(common | own).cast(schema))

    @property
    def files(self) -> pa.Table:
        return pa.concat_tables(self._rows["files"])

    def write(self, draft: Draft, kept: Collection[Receipt]) -> None:
        """Replace this date's rows, except those of the `kept` receipts of an earlier attempt."""
        files = literals([f"{receipt.input_table} {receipt.file}" for receipt in kept] or [None])
        for log, tables in self._rows.items():
            draft.con.register("_logged", pa.concat_tables(tables))
            query = "from _logged"
            if f"landing.{log}" in draft.tables:
                query += f"""
                    union all by name from landing.{log}
                    where business_date = {literal(draft.business_date)}
                        and input_table || ' ' || file in ({files})"""
            draft.write_log(f"landing.{log}", query)
            draft.con.unregister("_logged")
