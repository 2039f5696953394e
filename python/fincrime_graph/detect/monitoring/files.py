"""What rules need from a project's files, read without dbt: settings, macros and the columns of tables."""

import re
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import SQL_TYPES
from fincrime_graph.project.layers import PACKAGE, Layers
from fincrime_graph.project.seeds import Seed

_MACRO = re.compile(r"\{%-?\s*macro\s+(\w+)\s*\(.*?\{%-?\s*endmacro\s*-?%\}", re.DOTALL)
_NUMBER = re.compile(r"-?\d{1,12}([.,]\d{1,6})?")
_THOUSANDS = re.compile(r"-?[1-9]\d*,\d{3}")
# Columns that models add, where they are not text.
_ADDED = {
    **dict.fromkeys(("node_id", "edge_id", "entity_id", "source_node_id", "target_node_id"), "bigint"),
    **{"record_count": "bigint", "is_unknown": "boolean", "source_line": "bigint"},
}


class ProjectFiles:
    def __init__(self, project: Path) -> None:
        self.root, self.layers = project, Layers(project)
        layers = self.layers
        models = [file for file in layers.models.values() if file.name not in layers.switched_off]
        self.rules = {f.name: f.path for f in models if re.fullmatch(r"monitoring/.*\.sql", f.within)}
        self.models = {file.name for file in models}
        self.seeds = set(layers.seeds)

    def text(self, path: Path) -> str:
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise Refusal(f"{self.shown(path)} is not UTF-8. Save it as that.") from None

    def shown(self, path: Path) -> str:
        shipped = {file.path: file.shown for file in self.layers.shipped("model")}
        return shipped.get(path) or path.relative_to(self.root).as_posix()

    @cached_property
    def macros(self) -> dict[str, str]:
        texts = (self.text(file.path) for file in self.layers.macros)
        return {found[1]: found[0] for text in texts for found in _MACRO.finditer(text)}

    @cached_property
    def variables(self) -> dict[str, Any]:
        given = self.layers.project.get("vars") or {}
        return dict(given | (given.get(PACKAGE) or {}))

    def setting(self, rule: str, name: str) -> int | Decimal:
        if (rule, name) not in self._settings:
            raise Refusal(f"rule_settings.csv has no {name} for {rule}. Add the row.")
        value = self._settings[rule, name]
        return int(value) if value == int(value) else value

    def override(self, rule: str, name: str, value: str) -> None:
        self.setting(rule, name)
        self._settings[rule, name] = _number(value, name)

    def columns(self, name: str) -> dict[str, str]:
        """The names and types of a model's or seed's columns, as far as the files say them."""
        if name in self._inputs:
            return self._inputs[name]
        known = {column: kind for table in self._inputs.values() for column, kind in table.items()} | _ADDED
        entry = self.layers.described("seed" if name in self.seeds else "model", name)
        described = {column["name"]: column.get("data_type") for column in entry.get("columns") or []}
        if name in self.seeds:
            header = self.seed_rows(name).column_names
            return {column: described.get(column) or "varchar" for column in [*described, *header]}
        return {column: kind or known.get(column, "varchar") for column, kind in described.items()}

    def seed_rows(self, name: str) -> pa.Table:
        return Seed.of(self.layers, name).rows()

    def _rows(self, seed: str, columns: list[str]) -> list[dict[str, Any]]:
        rows = self.seed_rows(seed).to_pylist() if seed in self.seeds else []
        return [dict.fromkeys(columns) | row for row in rows]

    @cached_property
    def _inputs(self) -> dict[str, dict[str, str]]:
        tables: dict[str, dict[str, str]] = {}
        for row in self._rows("input_columns", ["input_table", "column_name", "data_type", "key_name"]):
            columns = tables.setdefault(row["input_table"], {"source": "varchar"})
            columns[row["column_name"]] = SQL_TYPES.get(row["data_type"], "varchar")
            columns |= {row["key_name"]: "varchar"} if row["key_name"] else {}
        return tables

    @cached_property
    def _settings(self) -> dict[tuple[str, str], Decimal]:
        settings: dict[tuple[str, str], Decimal] = {}
        for row in self._rows("rule_settings", ["rule", "setting", "value"]):
            where = f"rule_settings.csv line {row['line']}"
            if (key := (row["rule"], row["setting"])) in settings:
                raise Refusal(f"{where} repeats a rule and setting. Keep one of the rows.")
            settings[key] = _number(row["value"] or "", f"{where}: value")
        return settings


def _number(text: str, what: str) -> Decimal:
    if not _NUMBER.fullmatch(text) or _THOUSANDS.fullmatch(text):
        raise Refusal(f"{what} is not a number such as 1500 or 0.5.")
    return Decimal(text.replace(",", "."))
