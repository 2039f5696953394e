"""The project's source seeds, or the shipped ones outside a project, and proposed rows laid over them."""

import codecs
import csv
import io
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Config, Extract, read_config, read_seed
from fincrime_graph.ingest.landing.delimited import read_top
from fincrime_graph.ingest.landing.deliveries import Landed, match
from fincrime_graph.ingest.landing.header import Header, find_header
from fincrime_graph.places import SHIPPED
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.run.seeds import typed_rows

Row = dict[str, str]
SeedRows = dict[str, list[Row]]

_CONFIG = ("sources", "source_files", "source_columns", "source_documents", "input_columns", "date_formats")


def extracts_for(config: Config, path: Path) -> list[Extract]:
    """The extracts that a run would take a file of this name for, in any source."""
    found = (match(feed, Landed(path, path.name, date.min)) for feed in config.feeds)
    return [each[0] for each in found if each and each[2] != "deletion"]


class Seeds:
    def __init__(self, folder: Path, con: duckdb.DuckDBPyConnection) -> None:
        self.project, self._con = folder, con
        self._is_project = (folder / "dbt_project.yml").is_file() and Layers(folder).has_package
        layers = Layers(folder if self._is_project else SHIPPED)
        self._seeds = {name: Seed.of(layers, name) for name in (*_CONFIG, "placeholders", "lists")}
        con.execute("create schema config")
        for name in (*_CONFIG, "placeholders"):
            self._load(name, self._seeds[name])
        self.config = self._read_config()
        self.date_formats = [row["format"].upper() for row in read_seed(con, "date_formats")]
        self.placeholders = [
            row["placeholder"] for row in read_seed(con, "placeholders") if row["placeholder"]
        ]

    def extended(self, rows: SeedRows) -> Config:
        """What a run would read, had the rows been written."""
        self._con.begin()
        try:
            with tempfile.TemporaryDirectory() as folder:
                for name in rows.keys() & _CONFIG:
                    seed = replace(self._seeds[name], path=Path(folder, f"{name}.csv"))
                    seed.path.write_bytes(self._whole(name, rows[name]))
                    self._load(name, seed)
            return self._read_config()
        finally:
            self._con.rollback()

    def file(self, name: str) -> str:
        return self._seeds[name].file

    def cells(self, name: str, row: Row) -> Row:
        """Those of the row with this one's key, the project's or a shipped one."""
        seed = self._seeds[name]
        [found] = [each for each in seed.rows().to_pylist() if seed.key_of(each) == seed.key_of(row)]
        return {column: value for column, value in found.items() if value and column != "line"}

    def line(self, name: str, row: Row) -> int | None:
        """Where the project's file has a row with this one's key."""
        seed = self._seeds[name]
        return next((each["line"] for each in seed.own_rows if seed.key_of(each) == seed.key_of(row)), None)

    def to_paste(self, name: str, rows: list[Row]) -> str:
        """With a header, unless a project has the file already, with all the columns that these need."""
        is_new = not (self._is_project and self._seeds[name].path.exists())
        return self._text(name, rows, is_new or bool(self._lacking(name, rows)))

    def _lacking(self, name: str, rows: list[Row]) -> list[str]:
        used = {column for row in rows for column in row} - set(self._header(name).names)
        return [column for column in self._seeds[name].columns if column in used]

    def _text(self, name: str, rows: list[Row], with_header: bool, end: str = "\n") -> str:
        header, text = self._header(name), io.StringIO()
        names = [*header.names, *self._lacking(name, rows)]
        writer = csv.DictWriter(text, names, delimiter=header.delimiter, lineterminator=end)
        if with_header:
            writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def write(self, rows: SeedRows) -> None:
        for path, text in [(self._seeds[name].path, self._whole(name, rows[name])) for name in rows]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)

    def _whole(self, name: str, rows: list[Row]) -> bytes:
        """The project's file, in which each row takes the place of the one with its key, or comes last."""
        seed = self._seeds[name]
        if not seed.path.exists():
            return self.to_paste(name, rows).encode()
        before, lacking = seed.path.read_bytes(), self._lacking(name, rows)
        new, shipped = ({seed.key_of(row): row for row in each} for each in (rows, seed.shipped_rows))
        whole = []
        for row in seed.own_rows:
            # A column that the file lacked had its shipped value, which an empty cell would take away.
            under = shipped.get(key := seed.key_of(row), {})
            cells = row | {column: under.get(column) for column in lacking}
            whole.append(
                new.pop(key, {}) or {c: value for c, value in cells.items() if value and c != "line"}
            )
        text = self._text(name, [*whole, *new.values()], True, "\r\n" if b"\r\n" in before else "\n")
        return text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")

    def _header(self, name: str) -> Header:
        seed = self._seeds[name]
        path = seed.path if seed.path.exists() else seed.shipped or seed.path
        if header := find_header(read_top(path, seed.file, "utf-8"), list(seed.columns)):
            return header
        raise Refusal(f"{seed.file} is empty. Give it a header, or delete it.")

    def _load(self, name: str, seed: Seed) -> None:
        with typed_rows(self._con, seed) as typed:
            self._con.execute(f"create or replace table config.{name} as {typed}")

    def _read_config(self) -> Config:
        try:
            return read_config(self._con)
        except KeyError as name:
            raise Refusal(
                f"The source seeds name {name} without declaring it. fcg check says where."
            ) from None
