"""Reads a published list without a warehouse, for benchmarks and experiments. No gate applies."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import duckdb
import pyarrow as pa

from fincrime_graph.ingest.landing.values import as_lists
from fincrime_graph.ingest.lists.entries import assemble
from fincrime_graph.ingest.lists.formats import READERS
from fincrime_graph.ingest.lists.records import DETAILS, ENTRIES
from fincrime_graph.screening.parties import LIST_ENTRIES
from fincrime_graph.sql import literal

_LISTS = {field.name for field in ENTRIES if pa.types.is_list(field.type)}


def read_list(source: str, files: Mapping[str, Path]) -> pa.Table:
    """The entries as the screening engine takes them, and their main `name`. `files` is by format."""
    with duckdb.connect() as con:
        tables = {"entries": [ENTRIES.empty_table()], "details": [DETAILS.empty_table()]}
        for file_format, path in files.items():
            rows = READERS[file_format](path, path.name, "utf-8")
            columns = {
                name: as_lists(values, con) if name in _LISTS else values
                for name, values in rows.columns.items()
            }
            tables["details" if "detail_id" in columns else "entries"].append(pa.table(columns))
        for name, key in (("entries", "record_key"), ("details", "entry_key")):
            con.from_arrow(pa.concat_tables(tables[name], promote_options="default")).select(f"""
                *, {literal(f"{source}:")} || entry_id as {key}, {literal(source)} as source,
                source as source_file, 0 as source_line, null::date as date_of_birth""").create(name)
        assemble(con, "entries", "details", warnings.warn).create("assembled")
        return con.sql(f"""
            select listed.*, assembled.name from ({LIST_ENTRIES.format("assembled")}) as listed
            join assembled on record_key = list_key order by list_key""").to_arrow_table()
