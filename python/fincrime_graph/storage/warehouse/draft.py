"""A business date under construction. Readers see none of it until it is published."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifier, literal, relation
from fincrime_graph.storage.warehouse import diff, queries
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest, Segment, Table, before
from fincrime_graph.storage.warehouse.mount import configure, mount, mount_table
from fincrime_graph.storage.warehouse.segments import SegmentWriter, describe


@dataclass(frozen=True)
class Changes:
    insert: int = 0
    update: int = 0
    delete: int = 0

    def __str__(self) -> str:
        return f"{self.insert:,} inserted, {self.update:,} updated, {self.delete:,} deleted"


class Draft:
    """Each write replaces what the same date wrote before, so any step can be run again."""

    def __init__(
        self, con: duckdb.DuckDBPyConnection, folder: Folder, manifest: Manifest, scratch: Path
    ) -> None:
        self.con = con
        self.folder = folder
        self.manifest = manifest
        self.tables = manifest.tables
        self.scratch = scratch
        self.business_date = date.fromisoformat(manifest.business_date)

    def previous(self, name: str) -> str | None:
        """SQL for a table's rows before this date, or None if it had none."""
        table = self.tables.get(name)
        if table is None or not (segments := before(table.segments, self.business_date)):
            return None
        return queries.current(self.folder.root, replace(table, segments=segments))

    def versions(self, name: str) -> str:
        return queries.versions(self.folder.root, self.tables[name])

    def changed(self, name: str) -> str:
        """SQL for the versions that this date has added to a history table. A delete holds its key alone."""
        table = self.tables[name]
        return queries.versions(self.folder.root, replace(table, segments=self.today(name)))

    def today(self, name: str) -> list[Segment]:
        return [s for s in self.tables[name].segments if s.last_date == self.manifest.business_date]

    def write_history(
        self,
        name: str,
        query: str,
        key: list[str],
        removable: str | None = None,
        uncompared: Collection[str] = (),
        fingerprint: str = "",
        scope: str = "true",
        order_by: str | None = None,
    ) -> Changes:
        """Store how `query`, which is unique on `key`, differs from the table before this date.

        `scope` and `removable` are predicates on the old rows. Those outside `scope` are not looked at. Those
        inside it that `query` lacks are deleted if they are `removable`, as all are by default.
        """
        columns = describe(self.con, query)
        stored = self._stored(name, Table("history", columns, key=key))
        earlier = before(stored.segments, self.business_date)
        table = replace(stored, columns=columns, segments=earlier, fingerprint=fingerprint)
        old = f"from ({queries.live(self.folder.root, table)}) where {scope}"
        has_old = bool(earlier)
        if has_old and removable == "false":
            old = diff.sharing_keys(old, query, key)
            # Asking for keys alone is cheap, and a table that only grows seldom repeats one.
            has_old = bool(self.con.execute(f"select 1 from ({old}) limit 1").fetchall())
        if has_old:
            rows = diff.changes(query, old, table, self.business_date, removable or "true", uncompared)
        else:
            rows = diff.inserts(query, self.business_date)
        self._write_date(
            name, stored, table, rows + (f" order by {identifier(order_by)}" if order_by else "")
        )
        return self.changes(name)

    def write_log(self, name: str, query: str, fingerprint: str = "") -> int:
        """Store this date's rows of a table that only grows. Returns their number."""
        columns = describe(self.con, query)
        stored = self._stored(name, Table("log", columns))
        earlier = before(stored.segments, self.business_date)
        table = replace(stored, columns=columns, segments=earlier, fingerprint=fingerprint)
        return self._write_date(name, stored, table, self._dated(query))

    def write_table(self, name: str, query: str, fingerprint: str = "") -> int:
        """Replace a table that keeps no history. Returns its number of rows."""
        table = Table("table", describe(self.con, query), fingerprint=fingerprint)
        stored = self._stored(name, table)
        # A fixed date, so that the same rows on another date are the same table.
        segments = self._writer(name).rewrite(stored.segments, self._dated(query, date.min))
        self.put(name, replace(table, segments=segments))
        return sum(segment.rows for segment in segments)

    def write_view(self, name: str, query: str) -> None:
        reads = queries.tables_named(query, self.tables.keys() - {name})
        table = Table("view", {}, query=query, reads=reads)
        self._stored(name, table)
        self.put(name, table)

    def changes(self, name: str) -> Changes:
        """What this date has done to a history table."""
        today = self.today(name)
        if not any(segment.closes for segment in today):
            return Changes(insert=sum(segment.rows for segment in today))
        counts = f"select _change, count(*) from {queries.files(self.folder.root, today)} group by all"
        return Changes(**dict(self.con.execute(counts).fetchall()))

    @contextmanager
    def session(self) -> Iterator[None]:
        """Work on a connection whose temporary tables, and their memory, are released at the end."""
        outer = self.con
        with outer.cursor() as self.con:
            try:
                yield
            finally:
                self.con = outer

    @contextmanager
    def evaluated(self, query: str) -> Iterator[str]:
        """The name of a temporary table with the query's rows, for work that reads them more than once."""
        name = f"rows_{uuid.uuid4().hex}"
        self.con.execute(f"create temporary table {name} as {query}")
        try:
            yield name
        finally:
            self.con.execute(f"drop table {name}")

    def count(self, query: str) -> int:
        return int(self.con.execute(f"select count(*) from ({query})").fetchall()[0][0])

    def save(self) -> None:
        self.folder.save_draft(self.manifest)

    def put(self, name: str, table: Table) -> None:
        mount_table(self.con, self.folder.root, name, table)
        self.tables[name] = table

    def drop(self, name: str) -> None:
        del self.tables[name]
        self.con.execute(f"drop view if exists {relation(name)}")

    def restart(self) -> None:
        """Forget what earlier runs have added to the draft."""
        for name in list(self.tables):
            self.drop(name)
        self.manifest = _from_published(self.folder, self.business_date)
        self.tables = self.manifest.tables
        mount(self.con, self.folder.root, self.manifest)

    def rewind(self) -> None:
        """Forget this date and all later ones."""
        for name, table in self.tables.items():
            if table.kind in ("history", "log"):
                segments = self._writer(name).rewind(table.segments, self.business_date)
                day = self.manifest.business_date
                changed = {on: columns for on, columns in table.columns_before.items() if on < day}
                then = table.on(self.business_date - timedelta(1))
                self.put(name, replace(then, segments=segments, columns_before=changed, fingerprint=""))
        configurations = self.manifest.configurations
        self.manifest.configurations = {
            day: value for day, value in configurations.items() if day < self.manifest.business_date
        }

    def _stored(self, name: str, wanted: Table) -> Table:
        stored = self.tables.get(name, wanted)
        if (stored.kind, stored.key) == (wanted.kind, wanted.key):
            return stored
        if stored.kind in ("history", "log") and before(stored.segments, self.business_date):
            raise Refusal(
                f"{name} holds history that a change of its key or materialization would lose. "
                "Give the new model another name."
            )
        return wanted

    def _write_date(self, name: str, stored: Table, table: Table, rows: str) -> int:
        writer = self._writer(name)
        attempt = [segment for segment in stored.segments if segment not in table.segments]
        today = writer.rewrite(attempt, rows)
        earlier = writer.compact(table, table.segments) if today and not attempt else table.segments
        written = replace(table, segments=earlier + today)
        if earlier and table.columns != stored.columns:
            until_today = {self.manifest.business_date: stored.columns}
            written = replace(written, columns_before=until_today | stored.columns_before)
        if replace(written, fingerprint=stored.fingerprint) == self.tables.get(name):
            self.tables[name] = written
        else:
            self.put(name, written)
        return sum(segment.rows for segment in today)

    def _dated(self, query: str, day: date | None = None) -> str:
        return f"select *, {literal(day or self.business_date)} as _date from ({query})"

    def _writer(self, name: str) -> SegmentWriter:
        return SegmentWriter(self.con, self.folder.root, name)


def _from_published(folder: Folder, day: date) -> Manifest:
    with folder.reading() as manifest:
        if manifest.business_date == day.isoformat():
            return manifest
        return replace(manifest, business_date=day.isoformat(), checksums={})


@contextmanager
def open_draft(con: duckdb.DuckDBPyConnection, root: Path, day: date) -> Iterator[Draft]:
    """Continue this date's draft, or start one from what is published."""
    folder = Folder(root)
    with folder.writing(), folder.scratch() as scratch:
        if scratch is None:
            raise Refusal(f"{root} cannot be written. Check its permissions.")
        manifest, saved = _from_published(folder, day), folder.draft()
        # A draft that withdraws later dates is not continued: each attempt must ask for that anew.
        is_latest = day.isoformat() >= max(manifest.configurations, default="")
        if is_latest and saved and (saved.serial, saved.business_date) == (manifest.serial, day.isoformat()):
            manifest = saved
        folder.sweep()
        configure(con, scratch)
        mount(con, root, manifest)
        try:
            yield Draft(con, folder, manifest, scratch)
        finally:
            folder.sweep()
