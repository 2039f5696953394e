"""Counts what each column holds, and keeps an even sample, in memory that does not grow with the file."""

from dataclasses import dataclass, field

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Column
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.values import as_text

SAMPLE_CELLS = 2_000_000
# Distinct values are counted exactly up to here, and beyond it estimated to about half a percent.
KEPT_HASHES = 2**16

Hashes = NDArray[np.uint64]


@dataclass
class Tally:
    filled: int = 0
    # The least hashes of the values. How closely they lie says how many there are.
    least: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))

    @property
    def is_exact(self) -> bool:
        return len(self.least) < KEPT_HASHES

    @property
    def distinct(self) -> int:
        if self.is_exact:
            return len(self.least)
        return min(self.filled, int(float(f"{KEPT_HASHES * 2**64 / int(self.least[-1]):.3g}")))

    def add(self, hashes: Hashes) -> None:
        self.filled += len(hashes)
        fresh = hashes if self.is_exact else hashes[hashes < self.least[-1]]
        self.least = np.sort(pc.unique(np.concatenate([self.least, fresh])).to_numpy())[:KEPT_HASHES]


class Survey:
    def __init__(self, names: list[str], con: duckdb.DuckDBPyConnection) -> None:
        self.rows = 0
        self.tallies = {name: Tally() for name in names}
        self.bytes = dict.fromkeys(names, 0)
        # As text. `lines` says where each of its rows starts.
        self.sample = pa.table({name: pa.array([], pa.string()) for name in names})
        self.lines = np.zeros(0, np.int64)
        self._draws, self._share = np.zeros(0), 1.0
        self._dice, self._con = np.random.default_rng(0), con

    @property
    def is_sampled(self) -> bool:
        return self._share < 1

    def add(self, rows: Rows) -> None:
        text = pa.table({name: _text(rows, name) for name in self.tallies})
        self.rows += len(text)
        for name, tally in self.tallies.items():
            values = text[name].drop_null()
            tally.add(hashes(pa.table([values], ["value"]), self._con))
            self.bytes[name] += pc.sum(pc.binary_length(values), min_count=0).as_py()

        draws = self._dice.random(len(text))
        # The cells of a row of the wrong width may have slipped.
        draws[np.isin(rows.lines.to_numpy(), list(rows.misfits))] = 1
        self._share = min(1, SAMPLE_CELLS / len(self.tallies) / max(self.rows, 1))
        old, new = self._draws < self._share, draws < self._share
        self.sample = pa.concat_tables([self.sample.filter(old), text.filter(new)]).combine_chunks()
        self.lines = np.concatenate([self.lines[old], rows.lines.to_numpy()[new]])
        self._draws = np.concatenate([self._draws[old], draws[new]])

    def scaled(self, count: int) -> int:
        """What a count in the sample is likely to be in the file."""
        return round(count / self._share)


def hashes(rows: pa.Table, con: duckdb.DuckDBPyConnection) -> Hashes:
    found: Hashes = con.from_arrow(rows).select("hash(*columns(*))").to_arrow_table()[0].to_numpy()
    return found


def _text(rows: Rows, name: str) -> pa.ChunkedArray:
    try:
        return rows.columns[name] if rows.header else as_text(rows.columns[name], Column(name, "text"))
    except Refusal:
        # Nested and binary columns of Parquet are no obstacle unless they are mapped.
        return pa.chunked_array([pa.nulls(len(rows.lines), pa.string())])
