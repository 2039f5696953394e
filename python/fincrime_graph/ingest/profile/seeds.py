"""The project's source seeds, or the shipped ones outside a project, and proposed rows laid over them."""

import csv
import io
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal, lines_of
from fincrime_graph.ingest.landing.config import Config, Extract, read_config, read_seed
from fincrime_graph.ingest.landing.delimited import read_delimited
from fincrime_graph.ingest.landing.deliveries import Landed, match
from fincrime_graph.places import SHIPPED
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.run.seeds import typed_rows
from fincrime_graph.sql import identifiers

Row = dict[str, str]
SeedRows = dict[str, list[Row]]

_CONFIG = ("sources", "source_files", "source_columns", "source_documents", "input_columns", "date_formats")


def extracts_for(config: Config, path: Path) -> list[Extract]:
    """The extracts that a run would take a file of this name for, in any source."""
    found = (match(feed, Landed(path, path.name, date.min)) for feed in config.feeds)
    return [each[0] for each in found if each and each[2] != "deletion"]


class Seeds:
    def __init__(self, project: Path, con: duckdb.DuckDBPyConnection) -> None:
        layers = Layers(project if (project / "dbt_project.yml").exists() else SHIPPED)
        self.project, self._con = project, con
        self._nodes = {name: Seed.of(layers, name) for name in (*_CONFIG, "placeholders")}
        con.execute("create schema config")
        for name in self._nodes:
            with typed_rows(con, self._nodes[name]) as typed:
                con.execute(f"create table config.{name} as {typed}")
        self.config = read_config(con)
        self.date_formats = [row["format"].upper() for row in read_seed(con, "date_formats")]
        self.placeholders = [
            row["placeholder"] for row in read_seed(con, "placeholders") if row["placeholder"]
        ]

    def extended(self, rows: SeedRows) -> Config:
        """What a run would read, had the rows been pasted."""
        self._con.begin()
        with tempfile.TemporaryDirectory() as folder:
            for name in rows.keys() & _CONFIG:
                seed = replace(self._nodes[name], path=Path(folder, f"{name}.csv"), shipped=None)
                seed.path.write_text(_text(list(seed.columns), rows[name], ",", True), encoding="utf-8")
                key = f"[{identifiers(self._key(name))}]::varchar"
                with typed_rows(self._con, seed) as typed:
                    self._con.execute(
                        f"delete from config.{name} where {key} in (select {key} from ({typed}))"
                    )
                    self._con.execute(f"insert into config.{name} by name {typed}")
        config = read_config(self._con)
        self._con.rollback()
        return config

    def file(self, name: str) -> str:
        return self._nodes[name].file

    def written(self, name: str, row: Row) -> tuple[int | None, Row]:
        """The cells of the row that has this one's key, and its line unless it is a shipped one."""
        for cells in self._nodes[name].rows().to_pylist():
            if all(cells.get(column) == row.get(column) for column in self._key(name)):
                return lines_of(cells.pop("line"))[1] or None, {n: cell for n, cell in cells.items() if cell}
        return None, {}

    def text(self, name: str, rows: list[Row]) -> str:
        """With the columns and the separator that the seed's file has."""
        seed = self._nodes[name]
        if not seed.path.exists():
            return _text(list(seed.columns), rows, ",", True)
        header = read_delimited(seed.path, list(seed.columns), seed.file).header
        assert header
        if lacking := sorted({column for row in rows for column in row} - set(header.names)):
            raise Refusal(f"{self.file(name)} lacks the column {', '.join(lacking)}. Add it.")
        return _text(header.names, rows, header.delimiter, False)

    def write(self, rows: SeedRows) -> None:
        """A row takes the place of the one with its key, or goes at the end."""
        texts = {}
        for name, own in rows.items():
            if not self._nodes[name].path.exists():
                texts[self._nodes[name].path] = self.text(name, own)
                continue
            old = self._nodes[name].path.read_bytes().decode()
            end = "\r\n" if "\r\n" in old else "\n"
            lines = list(io.StringIO(old if old.endswith(("\n", "\r")) else old + end, newline=""))
            for row in own:
                line, _ = self.written(name, row)
                place = slice(line - 1, line) if line else slice(len(lines), None)
                lines[place] = [self.text(name, [row]).replace("\n", end)]
            texts[self._nodes[name].path] = "".join(lines)
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())

    def _key(self, name: str) -> list[str]:
        return list(self._nodes[name].config["meta"]["key"])


def _text(columns: list[str], rows: list[Row], delimiter: str, with_header: bool) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=delimiter, lineterminator="\n")
    if with_header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
