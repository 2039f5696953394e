"""The one way to read published data."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.warehouse.folder import Folder
from fincrime_graph.warehouse.manifest import Manifest
from fincrime_graph.warehouse.mount import configure, mount
from fincrime_graph.warehouse.runs import mount_runs


@contextmanager
def published(con: duckdb.DuckDBPyConnection, root: Path, as_of: date | None = None) -> Iterator[Manifest]:
    """Show the last published date to a connection, whole and unchanged for as long as this is held."""
    folder = Folder(root)
    with folder.reading() as manifest, folder.scratch() as scratch:
        if as_of and manifest.business_date:
            if as_of.isoformat() < (first := min(manifest.configurations)):
                raise Refusal(f"Nothing was published on or before {as_of}. The first date is {first}.")
            if as_of.isoformat() >= manifest.business_date:
                as_of = None
        configure(con, scratch)
        mount(con, root, manifest, as_of)
        mount_runs(con, folder)
        yield manifest


@contextmanager
def connect(root: Path, as_of: date | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    if not Folder(root).runs.is_dir():
        raise Refusal(f"There is no warehouse at {root}. Run a business date first, or set FCG_WAREHOUSE.")
    with duckdb.connect() as con, published(con, root, as_of):
        yield con
