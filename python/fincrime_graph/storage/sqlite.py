"""The one way to open a SQLite file of the warehouse: the ledgers and the stream's store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fincrime_graph.errors import DISK_FULL, Refusal, Unavailable
from fincrime_graph.storage import format
from fincrime_graph.storage.warehouse.folder import Folder

WAIT_SECONDS = 120
# SQLite's application id: "FCG", and then one byte for the format.
_APPLICATION = int.from_bytes(b"FCG\0")


def remedy(file: Path) -> str:
    return f"Restore the warehouse's {file.parent.name} folder from a backup."


def advice(error: sqlite3.OperationalError) -> str:
    return DISK_FULL if error.sqlite_errorcode == sqlite3.SQLITE_FULL else "Try again."


@contextmanager
def open_database(folder: Folder, file: Path, create: bool) -> Iterator[sqlite3.Connection]:
    """Without `create`, one that does not exist is empty, and in memory."""
    path = folder.root / file
    if create:
        folder.create()
        path.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        with closing(
            sqlite3.connect(_address(path, create), WAIT_SECONDS, isolation_level=None, uri=True)
        ) as db:
            ((application,),) = db.execute("pragma application_id").fetchall()
            format.check(application & 0xFF, path)
            yield db
    except sqlite3.OperationalError as error:
        raise Unavailable(
            f"{path} cannot be used: {error}. Nothing was added to it, or lost. {advice(error)}"
        ) from None
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{path} is damaged: {error}. {remedy(file)}") from None


def note_format(db: sqlite3.Connection) -> None:
    """For a writer."""
    if db.execute("pragma application_id").fetchall() == [(0,)]:
        db.execute(f"pragma application_id = {_APPLICATION + format.FORMAT}")


def _address(path: Path, create: bool) -> str:
    if not path.exists():
        return path.resolve().as_uri() if create else ":memory:"
    # The stream's store has a write-ahead log, which SQLite cannot start in a folder that it may not write to.
    is_frozen = path.parent.name == "stream" and not (
        os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists()
    )
    return path.resolve().as_uri() + ("?immutable=1" if is_frozen else "")
