"""The alerts that the stream has raised, before any rule of access."""

from pathlib import Path

import pyarrow as pa

from fincrime_graph.detect.stream.store import SEQUENCE, Kind, joined, open_store


def read_alerts(root: Path, after: int = 0) -> pa.Table | None:
    """The alerts of later batches, oldest first, or None if there are none.

    Each has its batch's `sequence`, which is the microsecond at which it was stored.
    """
    with open_store(root) as store, store.reading():
        tables = list(store.tables(Kind.alerts, after))
    return joined(tables).sort_by(SEQUENCE) if tables else None
