"""Puts a file's rows through the run's own mapping and gates, a piece at a time, and stores none."""

from collections import defaultdict
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.gates import Gates, summary
from fincrime_graph.ingest.landing.header import column_names
from fincrime_graph.ingest.landing.mapping import Mapped, columns_wanted, map_rows
from fincrime_graph.ingest.profile.reading import Table
from fincrime_graph.ingest.profile.survey import Hashes, hashes

# Each costs 24 bytes.
MOST_KEYS = 20_000_000
MOST_FAULTS = 2_000_000


class Trial:
    def __init__(self, file: Table, extract: Extract, con: duckdb.DuckDBPyConnection) -> None:
        self.extract, self._con, self._where = extract, con, file.path.name
        self.key = [column.name for column in extract.columns if column.is_key]
        self.stops: list[str] = []
        self.notes: list[str] = []
        self.rows = self.rejected = self.copies = self.conflicts = 0
        spelled = column_names(list(file.cells.values()), columns_wanted(extract.columns))
        self._names = dict(zip(file.cells, spelled, strict=True))
        self._settled: defaultdict[str, set[str]] = defaultdict(set)
        self._rejected: list[pa.Table] = []
        self._ignored: list[pa.Table] = []
        self._readability: dict[Column, tuple[int, int]] = {}
        self._keys: list[tuple[Hashes, Hashes, Hashes]] = []

    def add(self, rows: Rows) -> None:
        if self.stops or self.rejected > MOST_FAULTS:
            return
        rows = replace(rows, columns={self._names[name]: values for name, values in rows.columns.items()})
        try:
            mapped = map_rows(
                rows, self._where, self.extract, list(self.extract.columns), self._settled, self._con
            )
        except Refusal as problem:
            self.stops += str(problem).splitlines()
            return
        self.rows += mapped.rows_read
        self.rejected += len(mapped.rejected)
        self._rejected.append(mapped.rejected.select(["source_line", "reason"]))
        if sum(map(len, self._ignored)) < MOST_FAULTS:
            self._ignored.append(mapped.ignored)
        for column, counts in mapped.readability.items():
            self._readability[column] = max(counts, self._readability.get(column, (0, 0)))
        if self.rows <= MOST_KEYS:
            good = mapped.good
            values = good.drop_columns(["source_file", "source_line"])
            lines = good["source_line"].to_numpy().astype(np.uint64)
            self._keys.append((hashes(good.select(self.key), self._con), hashes(values, self._con), lines))

    def finish(self) -> None:
        if self.stops or not self.rows:
            return
        rejected, ignored = pa.concat_tables(self._rejected), pa.concat_tables(self._ignored)
        gates = Gates(lambda _: (), lambda *_: None)
        whole = Mapped(rejected[:0], rejected, ignored, readability=self._readability)
        gates.check_rejects(self.extract, self._where, replace(whole, unchanged=self.rows - len(rejected)))
        if len(rejected) and not gates.failures:
            self.notes.append(f"A run would reject {len(rejected):,} rows: {summary(rejected)}.")
        for reason in pc.unique(ignored["reason"]).to_pylist():
            left = summary(ignored.filter(pc.field("reason") == reason), "line")
            self.notes.append(f"A run would leave values empty: {left}.")
        conflicts = self._repeats()
        if self.extract.on_conflict == "stop":
            gates.check_conflicts(self.extract, self.key, conflicts)
        if self.copies:
            self.notes.append(f"{self.copies:,} rows repeat another, and would load once.")
        if self.rows > MOST_KEYS:
            self.notes.append(f"Only the first {MOST_KEYS:,} rows or so were searched for duplicate keys.")
        self.stops += gates.failures

    def _repeats(self) -> pa.Table:
        """Counts the rows that repeat a key, and returns those that differ, as the gate takes them."""
        keys = np.sort(np.concatenate([piece[0] for piece in self._keys]))
        repeated = pa.array(np.unique(keys[1:][keys[1:] == keys[:-1]]))
        rows = pa.concat_tables(pa.table(list(piece), ["key", "version", "line"]) for piece in self._keys)
        rows = rows.filter(pc.is_in(rows["key"], repeated))
        versions = rows.group_by(["key", "version"]).aggregate([("line", "min")])
        query = """
            select '' as source_file, '' as other_file, line_min as source_line,
                max(line_min) over (partition by key) as other_line
            from versions qualify count(*) over (partition by key) > 1 order by source_line"""
        conflicts = self._con.from_arrow(versions).query("versions", query).to_arrow_table()
        self.copies, self.conflicts = len(rows) - len(versions), len(conflicts)
        where = pa.repeat(self._where, len(conflicts))
        return conflicts.set_column(0, "source_file", where).set_column(1, "other_file", where)
