"""A seed's rows: the shipped ones, with the project's added, put in their place or taken out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from fincrime_graph.errors import Refusal, shipped_line
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.project.layers import SETTINGS, Layers

REMOVE = "remove"
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Row = dict[str, Any]


@dataclass(frozen=True)
class Seed:
    file: str
    # The project's file, which need not exist if there is a shipped one.
    path: Path
    shipped: Path | None
    # Both as dbt gives them.
    columns: Mapping[str, Any]
    config: Mapping[str, Any]
    relation: str

    @classmethod
    def of(cls, layers: Layers, name: str) -> "Seed":
        """As its YAML declares it, read without dbt."""
        if name not in layers.seeds:
            raise Refusal(f"The project has no seed {name}.csv. Put it back.")
        files, entry = layers.seeds[name], layers.described("seed", name)
        columns = {c["name"]: {"config": {"meta": c.get("meta")}} | c for c in entry.get("columns") or []}
        shipped, config = files.shipped.path if files.shipped else None, entry.get("config") or {}
        return cls(files.own.shown, files.own.path, shipped, columns, config, f"config.{name}")

    def rows(self) -> pa.Table:
        """Text, with each row's `line`. Shipped rows come first, and one that is replaced keeps its place."""
        if not self.shipped:
            return read_rows(self.path, list(self.columns))
        shipped = self.shipped_rows
        # A key can stand for several rows, in a seed that has no `key` to forbid it.
        by_key = {self.key_of(row): row for row in reversed(shipped)}
        own = [(self.key_of(row), row) for row in self.own_rows]
        named = {key for key, _ in own}
        rows = [row | {"line": shipped_line(row["line"])} for row in shipped if self.key_of(row) not in named]
        removed = {key: row["line"] for key, row in own if self.removes(row)}
        for key, row in own:
            under = by_key.get(key)
            if key in removed and not self.removes(row):
                raise Refusal(
                    f"{self.file} line {row['line']} names the row that line {removed[key]} removes. Keep one."
                )
            if key in removed:
                if under is None:
                    raise Refusal(
                        f"{self.file} line {row['line']} removes a row that is not shipped. "
                        f"Correct its {' and '.join(self.key)}, or delete the line."
                    )
            else:
                rows.append(
                    under | row | {"line": shipped_line(under["line"], row["line"])} if under else row
                )
        names = dict.fromkeys([*self.columns, *(name for row in rows for name in row)])
        schema = [(name, pa.string()) for name in names if name not in ("line", REMOVE)]
        fields = pa.schema([*schema, ("line", pa.int64())], self._own.schema.metadata)
        return pa.Table.from_pylist(rows, fields).sort_by("line")

    @cached_property
    def shipped_rows(self) -> list[Row]:
        return list(read_rows(self.shipped, list(self.columns)).to_pylist()) if self.shipped else []

    @property
    def own_rows(self) -> list[Row]:
        return list(self._own.to_pylist())

    @cached_property
    def _own(self) -> pa.Table:
        if not self.path.exists():
            return pa.table({}, metadata={"delimiter": ","})
        rows = read_rows(self.path, [*self.columns, REMOVE])
        if unknown := [name for name in rows.column_names if name not in (*self.columns, REMOVE, "line")]:
            raise Refusal(
                f"{self.file} has the unknown column {unknown[0]}. Its columns are {', '.join(self.columns)}. "
                f"If it is not meant to extend the shipped seed, list it under `leave` in {SETTINGS}."
            )
        return rows

    @property
    def key(self) -> list[str]:
        return list(self._meta.get("replaced_by", self._meta.get("key", self.columns)))

    def key_of(self, row: Row) -> tuple[str, ...]:
        cells = (str(row.get(name) or self.rules(name).get("default", "")) for name in self.key)
        return tuple(cells if self._meta.get("case_matters") else map(str.lower, cells))

    @property
    def _meta(self) -> Mapping[str, Any]:
        return self.config.get("meta") or {}

    def rules(self, column: str) -> Mapping[str, Any]:
        """Its default and allowed values."""
        return self.columns[column]["config"].get("meta") or {}

    def removes(self, row: Row) -> bool:
        if (word := (row.get(REMOVE) or "false").lower()) not in _TRUTH:
            raise Refusal(f"{self.file} line {row['line']}: {REMOVE} is neither true nor false.")
        return _TRUTH[word]
