"""The ledger's file. It has a lock of its own, so it is written while a run holds the warehouse's."""

import json
import sqlite3
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.encryption.keys import Altered, Key
from fincrime_graph.storage.ledger import encrypted
from fincrime_graph.storage.ledger.chain import (
    START,
    Entry,
    NewEntry,
    Position,
    Row,
    fault,
    seal,
    tag,
    unseal,
)
from fincrime_graph.storage.sqlite import note_format, open_database, remedy
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.runs import now

FILE = Path("ledger", "ledger.sqlite")
# The log of reads, which is a ledger of its own.
ACCESS_FILE = Path("ledger", "access.sqlite")
TEXT_ERASED = "text erased"
RESTORE = remedy(FILE)
# A writer's commit waits for the statement that a reader is in, so no statement reads more.
BATCH = 10_000

# A rollback journal, since a write-ahead log would keep erased text and need write access to be read.
# Without spilling, readers are held only for the commit itself.
_SETTINGS = """
    pragma synchronous = extra; pragma secure_delete = on; pragma temp_store = memory; pragma cache_spill = off
"""
_SCHEMA = (
    """create table if not exists entries (
        sequence integer primary key, kind text not null, recorded_at text not null, body blob not null,
        tags blob not null, salted_text blob, text_hash text not null, hash text not null
    )""",
    "create table if not exists subjects (tag blob, sequence integer, primary key (tag, sequence)) without rowid",
)
# SQLite lets a column hold any type, and an edit by hand leaves text where bytes were.
_ROWS = """
    select sequence, cast(kind as text), cast(recorded_at as text), cast(body as blob), cast(tags as blob),
        cast(salted_text as blob), cast(text_hash as text), cast(hash as text)
    from entries"""


@contextmanager
def open_ledger(
    root: Path, create: bool = False, file: Path = FILE, key: Key | None = None
) -> Iterator["Ledger"]:
    """The ledger of the warehouse at `root`. Without `create`, one that does not exist reads as empty."""
    folder = Folder(root, key)
    with open_database(folder, file, create) as db:
        ledger = Ledger(db, folder)
        db.executescript(_SETTINGS)
        for statement in _SCHEMA:
            db.execute(statement)
        if create:
            note_format(db)
        yield ledger


class Ledger:
    def __init__(self, db: sqlite3.Connection, folder: Folder) -> None:
        self._db, self._folder, self._keys = db, folder, folder.keys()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. What is appended within is stored as a whole at the end, or not at all."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("begin immediate")
        with self._db:
            yield

    def append(self, entries: Iterable[NewEntry]) -> Position:
        with self.writing():
            last, recorded_at, remaining = self.position(), now(), iter(entries)
            key = self._key()
            while batch := list(islice(remaining, BATCH)):
                rows = []
                for entry in batch:
                    rows.append(seal(entry, last, recorded_at))
                    last = rows[-1].position
                self._store(rows, key)
        return last

    def position(self, until: int | None = None) -> Position:
        """That of the last entry, or of the last one up to a number."""
        query = f"{_ROWS} where sequence <= ? order by sequence desc limit 1"
        rows = self._db.execute(query, [sys.maxsize if until is None else until]).fetchall()
        return self._row(rows[0]).position if rows else START

    def holds(self, position: Position) -> bool:
        return self.position(position.sequence) == position

    def entries(self, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        return map(unseal, self._rows(after, until))

    def about(self, subject: str, after: int = 0) -> list[Entry]:
        """The entries that named a subject, oldest first."""
        named = "select sequence from subjects where tag = ? and sequence > ?"
        query = f"{_ROWS} where sequence in ({named}) order by sequence"
        key = self._key()
        rows = self._db.execute(query, [key.blind(tag(subject)), after]).fetchall()
        # A change of key between the two statements would make the subject seem unknown.
        return [unseal(self._row(row)) for row in rows] if key == self._key() else self.about(subject, after)

    def erase_text(self, sequences: Collection[int], user: str) -> None:
        """Remove these entries' free text from every byte of the file, and record that it was removed."""
        with self.writing():
            erase = "update entries set salted_text = null where sequence = ?"
            self._db.executemany(erase, [(sequence,) for sequence in sequences])
            self.append([NewEntry(TEXT_ERASED, json.dumps({"entries": sorted(sequences), "user": user}))])
        # secure_delete clears the row itself, but not every copy that splitting a page has left.
        self._db.execute("vacuum")

    def change_key(self, key: Key) -> None:
        """Encrypt every entry with a key, all at once, and leave no byte of what was there before."""
        with self.writing():
            if self._key() != key:
                self._db.execute("delete from subjects")
                rows = self._rows()
                while batch := list(islice(rows, BATCH)):
                    self._store(batch, key)
        self._db.execute("vacuum")

    def copy_to(self, other: "Ledger") -> None:
        """Replace another ledger with this one as it is at one moment."""
        self._db.backup(other._db)

    def faults(self, after: int = 0, until: int | None = None) -> list[str]:
        """Where the chain is broken between two entries."""
        found, last = [], self.position(after)
        for row in self._rows(after, until):
            if message := fault(last, row):
                found.append(message)
            last = row.position
        return found

    def losses(self, seen: Iterable[Position]) -> list[str]:
        """A cut-off end, or a chain made anew, shows only against a position that was noted elsewhere."""
        return [
            f"The ledger no longer holds entry {position.sequence} as a published date read it."
            for position in sorted(set(seen))
            if not self.holds(position)
        ]

    def problems(self, seen: Iterable[Position] = ()) -> list[str]:
        """All that is wrong with the ledger, given the positions that published dates have read."""
        return self.faults() + self.losses(seen) + self._unchained_problems()

    def _unchained_problems(self) -> list[str]:
        """The hash covers neither the absence of a text nor the index."""
        textless, erased, last = set(), set(), START
        tags: set[tuple[bytes, int]] = set()
        key = self._key()
        for row in self._rows():
            if row.text_hash and row.salted_text is None:
                textless.add(row.sequence)
            if row.kind == TEXT_ERASED and not fault(last, row):
                erased.update(json.loads(unseal(row).body)["entries"])
            tags.update((key.blind(each), row.sequence) for each in row.tag_list)
            last = row.position
        found = [
            f"The text of entry {n} of the ledger is gone, unrecorded." for n in sorted(textless - erased)
        ]
        indexed = self._db.execute("select tag, sequence from subjects where sequence <= ?", [last.sequence])
        if tags != set(indexed.fetchall()):
            found.append("The ledger's index does not agree with its entries.")
        return found

    def _rows(self, after: int = 0, until: int | None = None) -> Iterator[Row]:
        query = f"{_ROWS} where sequence > ? and sequence <= ? order by sequence limit {BATCH}"
        until = self.position().sequence if until is None else until
        while rows := self._db.execute(query, [after, until]).fetchall():
            yield from map(self._row, rows)
            after = rows[-1][0]

    def _key(self) -> Key:
        """All entries have one key, which during a change of key may still be the former."""
        rows = self._db.execute("select cast(kind as text) from entries order by sequence limit 1").fetchall()
        return self._keys.named(encrypted.key_id(rows[0][0])) if rows else self._folder.keys().current

    def _store(self, rows: list[Row], key: Key) -> None:
        stored = (encrypted.encrypt(row, key) for row in rows)
        self._db.executemany("replace into entries values (?, ?, ?, ?, ?, ?, ?, ?)", stored)
        tags = sorted((key.blind(each), row.sequence) for row in rows for each in row.tag_list)
        self._db.executemany("insert or ignore into subjects values (?, ?)", tags)

    def _row(self, fields: Sequence[Any]) -> Row:
        try:
            return encrypted.decrypt(Row(*fields), self._keys)
        except Altered:
            raise Refusal(
                f"Entry {fields[0]} of the ledger was changed after it was written. {RESTORE}"
            ) from None
