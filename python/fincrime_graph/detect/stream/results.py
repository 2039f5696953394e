"""What the stream has found, before any rule of access."""

from pathlib import Path

import pyarrow as pa

from fincrime_graph.detect.stream.store import SEQUENCE, Kind, joined, open_store


def read_alerts(root: Path, after: int = 0) -> pa.Table | None:
    """The alerts of later batches, oldest first, or None if there are none.

    Each has its batch's `sequence`, which is the microsecond at which it was stored.
    """
    return _read(root, Kind.alerts, after)


def read_scores(root: Path, after: int = 0) -> pa.Table | None:
    return _read(root, Kind.scores, after)


def _read(root: Path, kind: Kind, after: int) -> pa.Table | None:
    with open_store(root) as store, store.reading():
        tables = list(store.tables(kind, after))
    return joined(tables).sort_by(SEQUENCE) if tables else None
