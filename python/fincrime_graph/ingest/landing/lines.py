"""Remembers which line gave each record, so that the next full extract's unchanged lines need no reading.

`lines.<source>__<table>` holds a digest for a record only while that line, read again, would give the stored
row and nothing else: no rejection, no ignored value, no repeated key. All other lines are read every time,
which keeps the audit exact.
"""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.digest import digest
from fincrime_graph.ingest.landing.config import Feed
from fincrime_graph.ingest.landing.deliveries import Delivery
from fincrime_graph.ingest.landing.mapping import Mapped
from fincrime_graph.ingest.landing.sieve import NOTHING, Digests, Known, Sieve
from fincrime_graph.sql import identifiers, literal, literals, registered
from fincrime_graph.storage.warehouse.draft import Draft

# A smaller extract is read sooner than its digests are stored.
LEAST_BYTES = 2**20


@cache
def reader_version() -> str:
    return digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def _table(digests: Iterable[Digests]) -> pa.Table:
    return pa.table({"digest": pa.chunked_array(digests, pa.uint64())})


def clean_lines(
    deliveries: list[Delivery], files: list[Mapped], sieves: list[Sieve], repeats: pa.Table, key: list[str]
) -> pa.Table:
    """The keys and digests of the rows that are one line, with no ignored value and a key of their own."""
    tables = []
    for delivery, file, sieve in zip(deliveries, files, sieves, strict=True):
        faulty = [file.ignored["line"]] + [
            repeats.filter(pc.field(f"{side}_file") == delivery.name)[f"{side}_line"]
            for side in ("source", "other")
        ]
        numbers = file.good["source_line"].to_numpy()
        digests = sieve.digests_at(numbers)
        is_clean = (digests != 0) & ~np.isin(
            numbers, np.concatenate([column.to_numpy() for column in faulty])
        )
        table = file.good.select(key).append_column("digest", pa.array(digests))
        tables.append(
            table.append_column("layout", pa.array(np.full(len(table), sieve.layout))).filter(is_clean)
        )
    return pa.concat_tables(tables)


class Lines:
    """The digests of one feed. With `renew`, none is trusted."""

    def __init__(self, draft: Draft, feed: Feed, renew: bool) -> None:
        self.draft, self.con, self.feed, self.renew = draft, draft.con, feed, renew
        self.name = f"lines.{feed.source}__{feed.input_table}"
        self.key = ["source_part", *feed.identity]
        # Lines that a repeated key has made unfit to pass over.
        self._forgotten: list[Digests] = []

    @cached_property
    def _previous(self) -> str | None:
        return None if self.renew else self.draft.previous(self.name)

    def known(self, part: str) -> Known:
        if not self._previous:
            return NOTHING
        return Known(self._digests(f"from ({self._previous}) where source_part = {literal(part)}"))

    def count(self, part: str, sieves: list[Sieve]) -> int:
        """How many of a part's records have a line that was read as these sieves' files would be."""
        layouts = literals(int(sieve.layout) for sieve in sieves)
        alike = f"from ({self._previous}) where source_part = {literal(part)} and layout in ({layouts})"
        return self.draft.count(alike) if self._previous else 0

    def forget_repeated(self, part: str, passed: Digests, rows: pa.Table) -> Digests:
        """The lines passed over that came twice, or that have the key of a row that was read."""
        same_key = f"""
            from ({self._previous}) semi join (select *{self.feed.variant} from _rows)
                using ({identifiers(self.feed.identity)})
            where source_part = {literal(part)}"""
        with registered(self.con, _rows=rows.select(self.feed.key)):
            suspects = self._digests(same_key)
        ordered = np.sort(np.concatenate([passed, suspects]))
        self._forgotten.append(np.unique(ordered[1:][ordered[1:] == ordered[:-1]]))
        return self._forgotten[-1]

    def others(self, records: str, passed: list[Digests]) -> pa.Table:
        """The keys of the records whose lines were not passed over."""
        key = identifiers(self.key)
        with registered(self.con, _passed=_table(passed)):
            unchanged = f"from ({self._previous}) semi join _passed using (digest)"
            query = f"select {key} from ({records}) anti join ({unchanged}) using ({key})"
            return self.con.sql(query).to_arrow_table()

    def store(self, read: pa.Table) -> None:
        """Follow what this date has done to the records. `read` has the keys and digests of clean lines."""
        if not (len(read) or self.name in self.draft.tables):
            return
        key = identifiers(self.key)
        new = f"select {key}, digest, layout from (select *{self.feed.variant} from _read)"
        with registered(self.con, _read=read, _forgotten=_table(self._forgotten)):
            if not self._previous:
                self.draft.write_history(self.name, new, self.key)
                return
            changed = f"select {key} from ({self.draft.changed(self.feed.history)})"
            # A line that differs only in what is not loaded, such as the time of the export, would otherwise
            # be stored anew on every date.
            valid = f"""
                from ({self._previous}) anti join ({changed}) using ({key})
                anti join _forgotten using (digest)"""
            with self.draft.evaluated(f"from ({new}) anti join ({valid}) using ({key}, layout)") as fresh:
                scope = f"({key}) in ({changed} union all select {key} from {fresh})"
                if any(map(len, self._forgotten)):
                    scope += " or digest in (from _forgotten)"
                self.draft.write_history(self.name, f"from {fresh}", self.key, scope=scope)

    def _digests(self, rows: str) -> Digests:
        digests: Digests = self.con.sql(f"select digest from ({rows})").to_arrow_table()[0].to_numpy()
        return digests
