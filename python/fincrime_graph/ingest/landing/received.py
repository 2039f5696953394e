"""Applies a feed's batches to its history table, `received.<source>__<table>`."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import duplicates
from fincrime_graph.ingest.landing.batches import Batch, amounts_query
from fincrime_graph.ingest.landing.config import SQL_TYPES, Feed
from fincrime_graph.ingest.landing.deliveries import Delivery
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.lines import Lines
from fincrime_graph.ingest.landing.mapping import constant
from fincrime_graph.ingest.landing.values import TYPES
from fincrime_graph.sql import identifier, identifiers, literal, literals, registered
from fincrime_graph.storage.warehouse.draft import Draft

_PROVENANCE = {"source_file": "varchar", "source_line": "bigint"}


class Received:
    def __init__(self, draft: Draft, feed: Feed) -> None:
        self.draft, self.con, self.feed = draft, draft.con, feed
        self.key = ["source_part", *feed.key]
        self.types = {column.name: SQL_TYPES[column.data_type] for column in feed.columns}

    @cached_property
    def previous(self) -> str:
        """The rows before this date, in today's columns."""
        return self._shaped(self.draft.previous(self.feed.history))

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict(
            self.con.execute(f"select source_part, count(*) from {self.previous} group by all").fetchall()
        )

    @property
    def orphans(self) -> list[str]:
        """Parts whose extract was renamed or removed. The next full extract replaces them."""
        return [part for part in self.sizes if not self.feed.rank(part)]

    def size_before(self, part: str) -> int:
        return self.sizes.get(part) or sum(self.sizes[orphan] for orphan in self.orphans)

    def kept(self, deliveries: list[Delivery]) -> Iterator[Batch]:
        """What an earlier attempt at this date stored from files that have since left landing, as a delta."""
        stored = self._shaped(f"from {self.feed.history}")
        part, files = literal(deliveries[0].receipt.part), literals(delivery.name for delivery in deliveries)
        queries = {"delta": f"from {stored} where source_part = {part} and source_file in ({files})"}
        if deliveries[0].load_type in ("full", "deletion"):
            queries["deletion"] = f"""
                from {self.previous} as old anti join {stored} as new on {self._same_key()}
                where source_part = {part}"""
        for load_type, query in queries.items():
            rows = self.con.sql(f"select * exclude (source_part) from ({query})").to_arrow_table()
            yield Batch(deliveries, load_type, rows, rows.select(self.feed.key).slice(0, 0))

    def check_late(self, batch: Batch) -> None:
        """Refuse appended rows that would undo what a later folder said."""
        receipt = batch.deliveries[0].receipt
        differs = " or ".join(
            f"new.{name} is distinct from old.{name}" for name in map(identifier, self.types)
        )
        with registered(self.con, _batch=self._stack([batch])):
            [(count, line, newer)] = self.con.execute(f"""
                select count(*), min(new.source_line), arg_min(old.source_file, new.source_line)
                from _batch as new join {self.previous} as old on {self._same_key()}
                where ({differs})
                    and replace(split_part(old.source_file, '/', 2), '-', '') > '{receipt.folder_date:%Y%m%d}'
            """).fetchall()
        if count:
            raise Refusal(
                f"{receipt.file} is late or has changed, and line {line} would overwrite a newer row from "
                f"{newer} ({count:,} such rows in all). Take them out of it or, if they are corrections, "
                f"land them under {receipt.business_date}."
            )

    def check_changed(self, batch: Batch) -> None:
        """Refuse a file of an earlier date that has lost rows: absence from it deletes nothing."""
        receipt = batch.deliveries[0].receipt
        with registered(self.con, _batch=self._stack([batch]), _held=self._held([batch])):
            [(count,)] = self.con.execute(f"""
                select count(*) from {self.previous} as old anti join _batch as new on {self._same_key()}
                where source_file = {literal(receipt.file)} and not {self._listed("_held")}
            """).fetchall()
        if count:
            raise Refusal(
                f"{receipt.file} has changed and lacks {count:,} rows that an earlier date loaded from it. "
                f"Restore it, and list rows to remove in a _deleted file under {receipt.business_date}."
            )

    def store(self, batches: list[Batch], lines: Lines) -> None:
        rows, deletions = self._stack(batches), self._stack(batches, deletions=True)
        overridden = self._overridden(rows, deletions, several=len(batches) > len({b.part for b in batches}))
        rows = duplicates.without(rows, overridden["_row"])

        full = [batch for batch in batches if batch.load_type == "full"]
        parts = [batch.part for batch in batches if not batch.is_repeat] + (self.orphans if full else [])
        removable = [self._listed("_deleted")] if len(deletions) else []
        held = self._held(full)
        if full:
            replaced = f"source_part in ({literals([batch.part for batch in full] + self.orphans)})"
            removable.append(f"({replaced} and not {self._listed('_held')})" if len(held) else replaced)

        tables = {"_rows": rows, "_deleted": self._keys(deletions), "_held": held, "_gone": overridden}
        scope = f"source_part in ({literals(parts or [None])})"
        if passed := [batch.passed for batch in batches if len(batch.passed)]:
            records = f"from ({self.draft.previous(self.feed.history)}) where {scope}"
            tables["_open"] = lines.others(records, passed)
            scope = f"({identifiers(lines.key)}) in (from _open)"

        with registered(self.con, **tables):
            self.draft.write_history(
                self.feed.history,
                f"select * exclude (_step){self.feed.variant} from _rows",
                key=["source_part", *self.feed.identity],
                removable=" or ".join(removable) or "false",
                uncompared=_PROVENANCE,
                scope=scope,
            )
            self._reconcile(batches)
        lines.store(self._clean_lines(batches))

    def _clean_lines(self, batches: list[Batch]) -> pa.Table:
        schema = {column.name: TYPES[column.data_type] for column in self.feed.columns if column.is_key}
        schema |= {"digest": pa.uint64(), "layout": pa.uint64(), "source_part": constant("", 0).type}
        tables = [
            batch.lines.append_column("source_part", constant(batch.part, len(batch.lines)))
            for batch in batches
            if batch.lines is not None
        ]
        return pa.concat_tables(tables or [pa.schema(schema).empty_table()])

    def _reconcile(self, batches: list[Batch]) -> None:
        """What is stored under the files' keys must equal what was read, less what later files changed."""
        amounts = [batch.amounts for batch in batches if batch.amounts is not None]
        if not amounts:
            return
        files = literals(d.name for batch in batches if batch.amounts is not None for d in batch.deliveries)
        stored = f"""(
            from {self.feed.history} as old
            semi join (from _rows where source_file in ({files})) as new on {self._same_key()}
        )"""
        with registered(self.con, _read=pa.concat_tables(amounts)):
            unequal = self.con.execute(f"""
                select currency from (
                    select currency, -"rows" as "rows", -amount as amount from _read
                    union all {amounts_query(f"_gone where source_file in ({files})", "currency")}
                    union all {amounts_query(stored, "currency")}
                ) group by all having sum("rows") <> 0 or sum(amount) <> 0
            """).fetchall()
        if unequal:
            raise Refusal(
                f"The rows or amounts stored for {self.feed.name} differ from those in {files} in "
                f"{len(unequal)} currencies. Check the warehouse's disk and run again."
            )

    def _overridden(self, rows: pa.Table, deletions: pa.Table, several: bool) -> pa.Table:
        """The rows that a later batch changes or deletes, with their positions."""
        if not several:
            return duplicates.numbered(rows.slice(0, 0))
        with sandbox() as con:
            con.register("suspects", duplicates.suspects(rows, self.key, con))
            con.register("numbered", duplicates.numbered(rows))
            con.register("_deleted", self._keys(deletions))
            return con.sql(f"""
                from suspects qualify _step < max(_step) over (partition by {identifiers(self.key)})
                union
                from numbered where {self._listed("_deleted", "_listed_step > _step")}
            """).to_arrow_table()

    def _stack(self, batches: list[Batch], deletions: bool = False) -> pa.Table:
        """The rows to write, or to delete, with their part and the number of their batch."""
        types = {column.name: TYPES[column.data_type] for column in self.feed.columns}
        labels = constant("", 0).type
        schema = pa.schema(
            types
            | {"source_file": labels, "source_line": pa.int64(), "source_part": labels, "_step": pa.int32()}
        )
        if deletions:
            schema = pa.schema(schema.field(name) for name in [*self.key, "_step"])
        tables = [
            batch.rows.append_column("source_part", constant(batch.part, len(batch.rows)))
            .append_column("_step", pa.array(np.full(len(batch.rows), step, np.int32)))
            .select(schema.names)
            .cast(schema)
            for step, batch in enumerate(batches)
            if (batch.load_type == "deletion") == deletions
        ]
        return pa.concat_tables(tables or [schema.empty_table()])

    def _held(self, batches: list[Batch]) -> pa.Table:
        stand_ins = []
        for batch in batches:
            loose = pa.table({self.feed.key[0]: pa.array(sorted(batch.loose_fields), pa.string())})
            keys = pa.concat_tables([batch.held, loose], promote_options="default")
            stand_ins.append(Batch(batch.deliveries, "deletion", keys, keys))
        return self._keys(self._stack(stand_ins, deletions=True))

    def _keys(self, keys: pa.Table) -> pa.Table:
        """Renamed, so that a predicate can compare them with a row's columns without naming its table."""
        return keys.rename_columns([f"_listed_{name.lstrip('_')}" for name in keys.column_names])

    def _listed(self, keys: str, *conditions: str) -> str:
        """A predicate: the row's key is in `keys`, where a null after the id stands for any value."""
        pairs = [(identifier(f"_listed_{name}"), identifier(name)) for name in self.key]
        exact = [f"{listed} = {own}" for listed, own in pairs[:2]]
        loose = [f"({listed} is null or {listed} = {own})" for listed, own in pairs[2:]]
        return f"exists (from {keys} where {' and '.join([*exact, *loose, *conditions])})"

    def _same_key(self) -> str:
        return " and ".join(
            f"new.{name} is not distinct from old.{name}" for name in map(identifier, self.key)
        )

    def _shaped(self, query: str | None) -> str:
        stored = self.draft.tables[self.feed.history].columns if query else {}
        columns = ", ".join(
            f"try_cast({identifier(name) if name in stored else 'null'} as {kind}) as {identifier(name)}"
            for name, kind in (self.types | _PROVENANCE | {"source_part": "varchar"}).items()
        )
        return f"(select {columns} {f'from ({query})' if query else 'where false'})"
