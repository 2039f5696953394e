"""The one way to read published data."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.sql import relation
from fincrime_graph.warehouse.folder import Folder
from fincrime_graph.warehouse.manifest import Manifest
from fincrime_graph.warehouse.mount import configure, create_view, mount
from fincrime_graph.warehouse.queries import qualified_names, tables_named
from fincrime_graph.warehouse.runs import mount_runs

# Ways to reach a table without writing its name as schema.table.
_CATALOG = re.compile(
    r"information_schema|duckdb_|pg_|sqlite_|pragma|query(_table)?\s*\(|\s\.|\.\s", re.IGNORECASE
)


@contextmanager
def published(
    con: duckdb.DuckDBPyConnection, root: Path, as_of: date | None = None, query: str = ""
) -> Iterator[Manifest]:
    """Show the last published date to a connection, whole and unchanged for as long as this is held.

    Given the query that it is for, only the tables that the query needs are shown, which is quicker.
    """
    folder = Folder(root)
    with folder.reading() as manifest, folder.scratch() as scratch:
        if as_of and manifest.business_date:
            if as_of.isoformat() < (first := min(manifest.configurations)):
                raise Refusal(f"Nothing was published on or before {as_of}. The first date is {first}.")
            if as_of.isoformat() >= manifest.business_date:
                as_of = None
        configure(con, scratch)
        mount(con, root, _needed(manifest, query), as_of)
        mount_runs(con, folder)
        _mount_pair_providers(con, manifest, query)
        yield manifest


@contextmanager
def connect(root: Path, as_of: date | None = None, query: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    if not Folder(root).runs.is_dir():
        raise Refusal(f"There is no warehouse at {root}. Run a business date first, or set FCG_WAREHOUSE.")
    with duckdb.connect() as con, published(con, root, as_of, query):
        yield con


def _needed(manifest: Manifest, query: str) -> Manifest:
    names = set(tables_named(query, manifest.tables))
    if not names or _CATALOG.search(query) or _unknown_types(manifest, query):
        return manifest
    while more := {read for name in names for read in manifest.tables[name].reads} - names:
        names |= more
    return replace(manifest, tables={name: manifest.tables[name] for name in names})


def _unknown_types(manifest: Manifest, query: str) -> set[str]:
    return {name for name in qualified_names(query) if name.startswith("graph.")} - manifest.tables.keys()


def _mount_pair_providers(con: duckdb.DuckDBPyConnection, manifest: Manifest, query: str) -> None:
    """The empty providers between every two node types become views only when a query names them."""
    if "graph.providers" in manifest.tables:
        for name in _unknown_types(manifest, query):
            shared = "select table_name from graph.providers where 'graph.' || provider = ?"
            for (table,) in con.execute(shared, [name]).fetchall():
                create_view(con, name, f"from {relation(table)}")
