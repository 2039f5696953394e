"""The seeds of seeds/sources, as the loader uses them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb

from fincrime_graph.digest import digest
from fincrime_graph.sql import identifier

SQL_TYPES = {
    "text": "varchar",
    "code": "varchar",
    "integer": "bigint",
    "number": "double",
    "money": "decimal(18, 4)",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "list": "varchar[]",
}
SUFFIX = re.compile(r"\.(parquet|(csv|tsv|txt|xml|json)(\.gz)?)$", re.IGNORECASE)
_DELIMITED = ("csv", "tsv", "txt")
# The format of a database's table, and the suffix under which its imports are audited.
IMPORTED = "postgres"
# The format, extract, part and load type of XML and JSON documents.
DOCUMENTS = "documents"
DOCUMENT_TABLES = ("documents", "customers", "customer_details", "consents")
_FILE_TYPES = {
    "table": (*_DELIMITED, "parquet"),
    "un_xml": ("xml",),
    "ftm_json": ("json",),
    **dict.fromkeys([IMPORTED, DOCUMENTS], ()),
}

SeedRow = dict[str, Any]


@dataclass(frozen=True)
class Column:
    name: str
    data_type: str
    is_key: bool = False
    is_required: bool = False
    key_name: str | None = None
    allowed_values: tuple[str, ...] = ()
    default_value: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    file_columns: tuple[str, ...] = ()
    expression: str | None = None
    formats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extract:
    """A row of source_files.csv, with its columns as source_columns.csv maps them."""

    source: str
    extract: str
    pattern: str
    input_table: str
    load_type: str
    load_order: int
    part: str | None
    expected: bool
    max_age_days: int | None
    max_drop_percent: float
    max_reject_percent: float
    max_ignored_percent: float
    on_conflict: str
    encoding: str
    time_zone: str
    format: str
    line: int
    columns: tuple[Column, ...]
    date_formats: tuple[str, ...]

    @cached_property
    def mapping_hash(self) -> str:
        """Changes when the same file would give other rows."""
        settings = self.on_conflict, self.encoding, self.time_zone, self.format
        return digest(self.columns, self.date_formats, *settings)

    def reads(self, name: str) -> bool:
        """Whether a file's suffix fits the format."""
        return name.lower().removesuffix(".gz").rpartition(".")[2] in _FILE_TYPES.get(self.format, _DELIMITED)

    @property
    def base_part(self) -> str:
        # Appended rows share a part, so that any later file can correct them.
        return self.part or (self.input_table if self.load_type == "append" else self.extract)

    def part_of(self, stem: str) -> str | None:
        """The part that a file of this name (without its suffix) describes, if the pattern matches it."""
        pattern = re.escape(SUFFIX.sub("", self.pattern)).replace(r"\*", ".*").replace(r"\?", ".")
        match = re.fullmatch(pattern.replace(r"\{part\}", "(.+)"), stem, re.IGNORECASE)
        return ":".join([self.base_part, *map(str.lower, match.groups())]) if match else None


@dataclass(frozen=True)
class Feed:
    """Everything that one source sends for one input table."""

    source: str
    input_table: str
    refers_to: str
    enabled: bool
    columns: tuple[Column, ...]
    extracts: tuple[Extract, ...]

    @property
    def name(self) -> str:
        return f"{self.source}.{self.input_table}"

    @property
    def history(self) -> str:
        return f"received.{self.source}__{self.input_table}"

    @property
    def documents(self) -> Extract | None:
        return next((extract for extract in self.extracts if extract.format == DOCUMENTS), None)

    @property
    def imported(self) -> list[Extract]:
        return [extract for extract in self.extracts if extract.format == IMPORTED]

    @property
    def key(self) -> list[str]:
        return [column.name for column in self.columns if column.is_key]

    @property
    def identity(self) -> list[str]:
        """The stored columns that identify a record. None may be null, so the optional ones are joined as one."""
        required = [column.name for column in self.columns if column.is_key and column.is_required]
        return required + ["source_variant"] * (len(required) < len(self.key))

    @property
    def variant(self) -> str:
        """SQL to add to a select list, for the part of `identity` that a file lacks."""
        optional = [f"coalesce({identifier(n)}::varchar, '')" for n in self.key if n not in self.identity]
        return f", concat_ws(chr(31), {', '.join(optional)}) as source_variant" if optional else ""

    def rank(self, part: str) -> int:
        """Of two parts that hold one record, the higher rank wins. 0 for a part no longer declared."""
        ranks = {extract.base_part: rank for rank, extract in enumerate(self.extracts, 1)}
        return ranks.get(part.partition(":")[0], 0)


@dataclass(frozen=True)
class Config:
    sources: frozenset[str]
    contract: dict[str, tuple[Column, ...]]
    feeds: tuple[Feed, ...]


def read_seed(con: duckdb.DuckDBPyConnection, name: str) -> list[SeedRow]:
    return list(con.sql(f"from config.{name} order by line").to_arrow_table().to_pylist())


def split(text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in (text or "").split("|") if item.strip())


def read_contract(con: duckdb.DuckDBPyConnection) -> dict[str, tuple[Column, ...]]:
    contract: dict[str, tuple[Column, ...]] = {}
    for row in read_seed(con, "input_columns"):
        table, name, allowed = row.pop("input_table"), row.pop("column_name"), row.pop("allowed_values")
        del row["line"]
        contract[table] = (*contract.get(table, ()), Column(name, allowed_values=split(allowed), **row))
    return contract


def read_config(con: duckdb.DuckDBPyConnection) -> Config:
    contract = read_contract(con)
    sources = {row["source"]: row for row in read_seed(con, "sources")}
    formats = tuple(row["format"].upper() for row in read_seed(con, "date_formats"))
    files = sorted(read_seed(con, "source_files"), key=lambda row: (row["load_order"], row["extract"]))
    for row in read_seed(con, "source_documents"):
        sources.setdefault(row["source"], {"enabled": True, "refers_to": None})
        files[:0] = (_document_extract(row, table) for table in DOCUMENT_TABLES)
    mappings = read_seed(con, "source_columns")

    feeds = []
    for source, table in sorted({(row["source"], row["input_table"]) for row in files}):
        own = [row for row in mappings if (row["source"], row["input_table"]) == (source, table)]
        columns = with_extras(contract[table], own)
        extracts = tuple(
            Extract(**row, columns=_mapped(columns, own, row["extract"]), date_formats=formats)
            for row in files
            if (row["source"], row["input_table"]) == (source, table)
        )
        refers_to = sources[source]["refers_to"] or source
        feeds.append(Feed(source, table, refers_to, sources[source]["enabled"], columns, extracts))
    return Config(frozenset(sources), contract, tuple(feeds))


def _document_extract(row: SeedRow, table: str) -> SeedRow:
    """A row of source_documents.csv, as source_files.csv would have it for one table."""
    return dict.fromkeys(["extract", "load_type", "format"], DOCUMENTS) | {
        **{
            name: row[name]
            for name in ("source", "line", "time_zone", "max_reject_percent", "max_ignored_percent")
        },
        "input_table": table,
        "max_age_days": row["max_age_days"] if table == "documents" else None,
        "pattern": "*",
        "load_order": 0,
        "part": None,
        "expected": False,
        "max_drop_percent": 100,
        "on_conflict": "stop",
        "encoding": "utf-8",
    }


def with_extras(contract: tuple[Column, ...], mappings: list[SeedRow]) -> tuple[Column, ...]:
    names = {column.name for column in contract}
    extras = {row["column_name"]: row["data_type"] for row in mappings if row["column_name"] not in names}
    return contract + tuple(Column(name, data_type) for name, data_type in sorted(extras.items()))


def _mapped(columns: tuple[Column, ...], mappings: list[SeedRow], extract: str) -> tuple[Column, ...]:
    rows = {row["column_name"]: row for row in mappings if not row["extract"]}
    rows |= {row["column_name"]: row for row in mappings if extract in split(row["extract"])}
    return tuple(
        replace(
            column,
            file_columns=split(row["file_column"]),
            expression=row["expression"],
            formats=split((row["format"] or "").upper()),
        )
        if (row := rows.get(column.name))
        else column
        for column in columns
    )
