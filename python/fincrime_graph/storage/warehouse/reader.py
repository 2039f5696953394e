"""The one way to read published data. What is shown to a person goes through `access`, which rests on this."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring import tables as monitoring
from fincrime_graph.detect.stream import scores
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.lineage import sharing
from fincrime_graph.review import overlay
from fincrime_graph.sql import relation
from fincrime_graph.storage.encryption.engine import add_keys
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import configure, create_view, mount
from fincrime_graph.storage.warehouse.queries import qualified_names, tables_named
from fincrime_graph.storage.warehouse.runs import mount_runs

# Ways to reach a table without writing its name as schema.table.
_CATALOG = re.compile(
    r"information_schema|duckdb_|pg_|sqlite_|pragma|query(_table)?\s*\(|\s\.|\.\s", re.IGNORECASE
)
_READS_NOTHING = re.compile(
    r"\s*select\b(?!.*\b(from|table|show|describe|summarize|(un)?pivot)\b).*", re.I | re.S
)
# Tables that lie in no manifest.
_UNPUBLISHED = {scores.TABLE, "audit.runs", "audit.steps", "audit.notices", "audit.access_log"}


@contextmanager
def published(
    con: duckdb.DuckDBPyConnection,
    root: Path,
    as_of: date | None = None,
    query: str = "",
    decisions: bool = True,
) -> Iterator[Manifest]:
    """Show the last published date to a connection, whole and unchanged for as long as this is held.

    Given the query that it is for, only the tables that the query needs are shown, which is quicker.
    With `decisions`, the latest date shows those made since its run too, sharing shows exports, and
    alerts show the stream's.
    """
    with held(con, root, as_of) as (manifest, day):
        show(con, root, manifest, day, query, decisions)
        yield manifest


@contextmanager
def held(
    con: duckdb.DuckDBPyConnection, root: Path, as_of: date | None
) -> Iterator[tuple[Manifest, date | None]]:
    """The last publication, and `as_of` if that is before its date."""
    folder = Folder(root)
    with folder.reading() as manifest, folder.scratch() as scratch:
        if as_of and manifest.business_date:
            if as_of.isoformat() < (first := min(manifest.configurations)):
                raise Refusal(f"Nothing was published on or before {as_of}. The first date is {first}.")
            if as_of.isoformat() >= manifest.business_date:
                as_of = None
        configure(con, scratch)
        add_keys(con, folder.keys().held)
        yield manifest, as_of


def show(
    con: duckdb.DuckDBPyConnection,
    root: Path,
    manifest: Manifest,
    as_of: date | None,
    query: str,
    decisions: bool = True,
) -> None:
    needed = _needed(manifest, query)
    is_affected = decisions and not as_of and overlay.CHANGED & needed
    if is_affected and overlay.is_due(con, root, manifest):
        mount(con, root, _with_only(manifest, needed | overlay.READ))
        overlay.apply(con, root, manifest)
    else:
        mount(con, root, _with_only(manifest, needed), as_of)
    if decisions and sharing.SHARING in needed:
        sharing.show_exports(con, root, as_of)
    if scores.TABLE in qualified_names(query):
        scores.mount_scores(con, root, as_of)
    if decisions and not as_of and monitoring.SHOWN & (needed | qualified_names(query)):
        monitoring.show_streamed(con, root, manifest)
    mount_runs(con, Folder(root))
    _mount_pair_providers(con, manifest, query)


def check_exists(root: Path) -> None:
    if not Folder(root).runs.is_dir():
        raise Refusal(f"There is no warehouse at {root}. Run a business date first, or set FCG_WAREHOUSE.")


@contextmanager
def connect(root: Path, as_of: date | None = None, query: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    check_exists(root)
    with duckdb.connect() as con, published(con, root, as_of, query):
        yield con


def _needed(manifest: Manifest, query: str) -> set[str]:
    names = set(tables_named(query, manifest.tables))
    is_any_named = names or _UNPUBLISHED & qualified_names(query) or _READS_NOTHING.fullmatch(query)
    if not is_any_named or _CATALOG.search(query) or _unknown_types(manifest, query):
        return set(manifest.tables)
    return _with_reads(manifest, names)


def _with_reads(manifest: Manifest, names: set[str]) -> set[str]:
    while more := {read for name in names for read in manifest.tables[name].reads} - names:
        names = names | more
    return names


def _with_only(manifest: Manifest, names: set[str]) -> Manifest:
    return replace(manifest, tables={name: manifest.tables[name] for name in _with_reads(manifest, names)})


def _unknown_types(manifest: Manifest, query: str) -> set[str]:
    return {name for name in qualified_names(query) if name.startswith("graph.")} - manifest.tables.keys()


def _mount_pair_providers(con: duckdb.DuckDBPyConnection, manifest: Manifest, query: str) -> None:
    """The empty providers between every two node types become views only when a query names them."""
    if "graph.providers" in manifest.tables:
        for name in _unknown_types(manifest, query):
            shared = "select table_name from graph.providers where 'graph.' || provider = ?"
            for (table,) in con.execute(shared, [name]).fetchall():
                create_view(con, name, f"from {relation(table)}")
