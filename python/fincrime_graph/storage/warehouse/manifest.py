"""The manifest: which segments make up which table at one moment."""

import json
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from fincrime_graph.digest import digest
from fincrime_graph.storage import format

Kind = Literal["history", "log", "table", "view"]


@dataclass(frozen=True)
class Segment:
    """One Parquet file. Its dates are the business dates that wrote its rows."""

    path: str
    first_date: str
    last_date: str
    rows: int
    layout: str
    # How many of its rows end a version that lies in an unarchived segment.
    closes: int = 0
    # Holds ended versions only, so the current state does not read it.
    archived: bool = False
    # Of the file as it was written, where that was noted.
    sha256: str = ""

    @property
    def key_id(self) -> str:
        """An encrypted segment is called `<name>.<key id>.parquet`."""
        return self.path.rpartition("/")[2].removesuffix(".parquet").partition(".")[2]

    def path_with(self, key_id: str) -> str:
        stem = self.path.removesuffix(".parquet").removesuffix(f".{self.key_id}")
        return f"{stem}.{key_id}.parquet" if key_id else f"{stem}.parquet"


@dataclass(frozen=True)
class Table:
    kind: Kind
    columns: dict[str, str]
    segments: list[Segment] = field(default_factory=list)
    key: list[str] = field(default_factory=list)
    # A view's query, and the tables that it names.
    query: str = ""
    reads: list[str] = field(default_factory=list)
    # What it was built from. A build from the same again can be skipped.
    fingerprint: str = ""
    # The dbt model or seed whose removal removes it.
    owner: str = ""
    # The hash of its owner's file when it was built.
    checksum: str = ""
    # `node` or `edge` for a type of the graph.
    element: str = ""
    # The SQL that last built such a type, for tracing its values.
    sql: str = ""
    # For each date that changed the columns, those that the table had before.
    columns_before: dict[str, dict[str, str]] = field(default_factory=dict)

    def on(self, day: date) -> "Table":
        """The table with the columns that it had on a date. Later ones are there too, and empty."""
        since = [changed for changed in self.columns_before if changed > day.isoformat()]
        return replace(self, columns=self.columns | self.columns_before[min(since)]) if since else self


@dataclass
class Manifest:
    business_date: str = ""
    # Counts publications. A draft carries the number of the publication that it started from.
    serial: int = 0
    run_id: str = ""
    tables: dict[str, Table] = field(default_factory=dict)
    # The digest of the project's files, for each business date.
    configurations: dict[str, str] = field(default_factory=dict)
    # Models that must run before this can be published, and the code that the others ran with.
    pending: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)

    def version(self, name: str) -> str:
        """A value that changes whenever the table's rows may have."""
        table = self.tables[name]
        return digest(
            list(table.columns.items()),
            # A change of key changes no row.
            [segment.path_with("") for segment in table.segments],
            self.inputs_version(table.query, table.reads),
        )

    def inputs_version(self, code: str, reads: list[str]) -> str:
        """A value that changes whenever the result of this code may have."""
        dated = self.business_date if "business_date(" in code.lower() else ""
        return digest(code, dated, [self.version(name) for name in reads if name in self.tables])

    def paths(self) -> set[str]:
        return {segment.path for table in self.tables.values() for segment in table.segments}

    def to_json(self) -> str:
        return json.dumps({"format": format.FORMAT, **vars(self)}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Manifest":
        fields: dict[str, Any] = json.loads(text)
        format.check(fields.pop("format"), "The warehouse")
        tables = {
            name: Table(**{**table, "segments": [Segment(**segment) for segment in table["segments"]]})
            for name, table in fields.pop("tables").items()
        }
        return cls(tables=tables, **fields)


def before(segments: list[Segment], day: date) -> list[Segment]:
    return [segment for segment in segments if segment.last_date < day.isoformat()]
