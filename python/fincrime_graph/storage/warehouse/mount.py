"""Shows a manifest's tables to DuckDB as views."""

import os
from contextlib import suppress
from datetime import date
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb

from fincrime_graph import tuning
from fincrime_graph.sql import identifier, literal, relation
from fincrime_graph.storage.encryption import engine
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest, Table

DEFAULT_MEMORY_LIMIT = "5GB"


def configure(con: duckdb.DuckDBPyConnection, scratch: Path | None, key: Key | None = None) -> None:
    """With a key, by default the environment's, the connection can use segments and encrypts what it spills."""
    settings = {
        "TimeZone": "UTC",
        "memory_limit": os.environ.get("FCG_MEMORY_LIMIT") or DEFAULT_MEMORY_LIMIT,
        "temp_directory": str(scratch / "spill") if scratch else "",
        "autoinstall_known_extensions": "false",
        # Safe because segments never change.
        "parquet_metadata_cache": "true",
        "enable_external_file_cache": "false",
    }
    if threads := tuning.threads():
        import pyarrow

        pyarrow.set_cpu_count(threads)
        settings["threads"] = str(threads)
    for name, value in settings.items():
        con.execute(f"set global {name} = {literal(value)}")
    if key := key or Key.from_environment():
        engine.protect(con)
        engine.add_keys(con, [key])


def create_view(con: duckdb.DuckDBPyConnection, name: str, query: str) -> None:
    con.execute(f"create schema if not exists {identifier(name.partition('.')[0])}")
    con.execute(f"create or replace view {relation(name)} as {query}")


def set_business_date(con: duckdb.DuckDBPyConnection, day: date) -> None:
    con.execute(f"create or replace macro business_date() as {literal(day)}")


def mount_table(
    con: duckdb.DuckDBPyConnection, root: Path, name: str, table: Table, as_of: date | None = None
) -> None:
    create_view(con, name, queries.current(root, table, as_of))
    if table.kind == "history":
        create_view(con, queries.history_name(name), queries.versions(root, table, as_of))


def mount(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest, as_of: date | None = None) -> None:
    """With `as_of`, a table that keeps no history is left out, and so is every view of it."""
    if not manifest.business_date:
        return
    day = as_of or date.fromisoformat(manifest.business_date)
    set_business_date(con, day)
    order = TopologicalSorter({name: table.reads for name, table in manifest.tables.items()})
    for name in order.static_order():
        table = manifest.tables.get(name)
        if table is None or (as_of and table.kind == "table"):
            continue
        if table.kind != "view":
            mount_table(con, root, name, table.on(day), as_of)
            continue
        # In a draft, a view can also be out of step with a table that was rebuilt; its model is then pending.
        with suppress(duckdb.CatalogException, duckdb.BinderException):
            mount_table(con, root, name, table, as_of)
