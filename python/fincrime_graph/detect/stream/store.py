"""The stream's file in the warehouse: Arrow tables by batch, and what the workers must agree on.

Every worker of a warehouse writes to it, one at a time. A batch's number is the microsecond at which it was stored.
"""

import fcntl
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.encryption.keys import Altered, Key
from fincrime_graph.storage.files import locked
from fincrime_graph.storage.sqlite import note_format, open_database, remedy
from fincrime_graph.storage.warehouse.folder import Folder

FILE = Path("stream", "store.sqlite")
RESTORE = remedy(FILE)
# The column that every stored table gains: its batch's number.
SEQUENCE = "sequence"

# A commit must be on the disk before its messages leave, or a power cut would send them twice.
_SETTINGS = """
    pragma synchronous = full; pragma secure_delete = fast; pragma temp_store = memory;
    pragma journal_size_limit = 67108864"""
_SCHEMA = """
    pragma page_size = 16384;
    pragma journal_mode = wal;
    create table if not exists facts (name text primary key, value) without rowid;
    create table if not exists parts (
        kind text not null, sequence integer not null, rows integer not null, newest integer,
        key_id text not null, checksum integer not null, data blob not null, primary key (kind, sequence)
    );
    create index if not exists sizes on parts (kind, sequence, rows, newest);
    create table if not exists outbox (sequence integer primary key, lane integer not null, received_at real);
    create table if not exists partitions (partition integer primary key, owner text, position integer, ending integer);
    create table if not exists lags (second integer primary key, lag integer not null);
    create table if not exists counts (
        second integer primary key, messages integer, events integer, late integer, duplicates integer,
        dead_letters integer, alerts integer, frauds integer
    )"""
# A file that lacks a table of this version gains it.
_VERSION = zlib.crc32(_SCHEMA.encode()) >> 1


class Kind(StrEnum):
    # The engine's state: the events within the rules' reach, and its mark.
    events = "events"
    mark = "mark"
    scores = "scores"
    alerts = "alerts"
    # Kept only until they are sent.
    dead_letters = "dead_letters"


@contextmanager
def open_store(root: Path, create: bool = False, key: Key | None = None) -> Iterator["Store"]:
    """Without `create`, one that does not exist reads as empty."""
    folder = Folder(root.resolve(), key)
    with open_database(folder, FILE, create) as db:
        store = Store(db, folder)
        if store.rows("pragma user_version") != [(_VERSION,)]:
            # Of two that change the journal's mode at once, SQLite fails one without waiting.
            with store.alone() if (folder.root / FILE).exists() else nullcontext():
                db.executescript(f"{_SCHEMA}; pragma user_version = {_VERSION}")
                note_format(db)
        db.executescript(_SETTINGS)
        yield store


class Store:
    def __init__(self, db: sqlite3.Connection, folder: Folder) -> None:
        self.db, self.folder, self._keys = db, folder, folder.keys()

    def alone(self) -> AbstractContextManager[None]:
        """SQLite's own wait is a series of ever longer sleeps, in which a busy worker would starve the others."""
        return locked(self.folder.root / FILE.parent, fcntl.LOCK_EX)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. What is written within is stored as a whole at the end, or not at all."""
        with self.alone(), self.db:
            self.db.execute("begin immediate")
            # Asked under the lock, so that nothing is written with a key that a rotation has finished with.
            self._keys = self.folder.keys()
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """See the store as it is at one moment."""
        self.db.execute("begin")
        with self.db:
            yield

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.db.execute(query, values).fetchall()

    def fact(self, name: str) -> Any:
        found = self.rows("select value from facts where name = ?", name)
        return found[0][0] if found else None

    def note(self, name: str, value: object) -> None:
        self.rows("replace into facts values (?, ?)", name, value)

    def next_sequence(self) -> int:
        sequence = max(time.time_ns() // 1000, int(self.fact(SEQUENCE) or 0) + 1)
        self.note(SEQUENCE, sequence)
        return sequence

    def append(self, kind: Kind, sequence: int, table: pa.Table) -> None:
        if len(table):
            numbers = pa.repeat(pa.scalar(sequence, pa.int64()), len(table))
            self.put(kind, sequence, table.append_column(SEQUENCE, numbers))

    def put(self, kind: Kind, sequence: int, table: pa.Table) -> None:
        """Replace a part. One without rows is removed."""
        if not len(table):
            self.rows("delete from parts where kind = ? and sequence = ?", kind, sequence)
            return
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table.combine_chunks())
        newest = pc.max(table["ts"]).value if "ts" in table.column_names else None
        self.put_bytes(kind, sequence, sink.getvalue().to_pybytes(), len(table), newest)

    def put_bytes(
        self, kind: Kind, sequence: int, data: bytes, rows: int = 0, newest: int | None = None
    ) -> None:
        if key := self._keys.current:
            data = key.encrypt(data, f"{kind} {sequence}")
        row = (kind, sequence, rows, newest, key.id, zlib.crc32(data), data)
        self.rows("replace into parts values (?, ?, ?, ?, ?, ?, ?)", *row)

    def get_bytes(self, kind: Kind, sequence: int) -> bytes | None:
        query = "select key_id, checksum, cast(data as blob) from parts where kind = ? and sequence = ?"
        for key_id, checksum, data in self.rows(query, kind, sequence):
            key = self._keys.named(key_id)
            try:
                if zlib.crc32(data) != checksum:
                    raise Altered
                return key.decrypt(data, f"{kind} {sequence}") if key else bytes(data)
            except Altered:
                raise Refusal(
                    f"The {kind} of batch {sequence} in {FILE} were changed after they were written. {RESTORE}"
                ) from None
        return None

    def get(self, kind: Kind, sequence: int) -> pa.Table | None:
        data = self.get_bytes(kind, sequence)
        return None if data is None else pa.ipc.open_stream(data).read_all()

    def sequences(self, kind: Kind, after: int = 0) -> list[int]:
        query = "select sequence from parts where kind = ? and sequence > ? order by sequence"
        return [sequence for (sequence,) in self.rows(query, kind, after)]

    def tables(self, kind: Kind, after: int = 0) -> Iterator[pa.Table]:
        """The rows of later batches, by part. Small batches are merged, so a part can hold earlier ones too."""
        for sequence in self.sequences(kind, after):
            if (table := self.get(kind, sequence)) is not None:
                is_later = pc.min(table[SEQUENCE]).as_py() > after
                yield table if is_later else table.filter(pc.field(SEQUENCE) > after)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """A column that a later version added is empty in what was stored before."""
    return pa.concat_tables(tables, promote_options="permissive")
