"""The project's matching seeds at one moment, read as a run reads them."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import duckdb
import yaml

from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.rulesets import Row, Seeds
from fincrime_graph.run.project import Node
from fincrime_graph.run.seeds import STAGED, staged_files, typed_rows
from fincrime_graph.storage.files import sync
from fincrime_graph.workbench.editing.forms import RulesetForm, forms_of

EDITED = ("rulesets", "rules", "comparisons")
_SEEDS = (*EDITED, "pipelines")


@dataclass(frozen=True)
class Files:
    project: Path
    paths: Mapping[str, Path]
    texts: Mapping[str, str]
    # The YAML that declares each.
    schemas: Mapping[str, str]

    @classmethod
    def read(cls, project: Path) -> "Files":
        schemas = [path.read_text(encoding="utf-8") for path in sorted(project.glob("seeds/**/[!.]*.y*ml"))]
        declared = {name: text for text in schemas for name in _declarations(text)}
        paths = {name: _path(project, name, declared) for name in _SEEDS}
        return cls(project, paths, {name: _text(path) for name, path in paths.items()}, declared)

    @property
    def version(self) -> str:
        return digest([self.texts[name] for name in EDITED])

    @cached_property
    def seeds(self) -> Seeds:
        """Refuses a cell of the wrong type."""
        return Seeds(*map(self.rows, _SEEDS))

    @cached_property
    def forms(self) -> dict[str, RulesetForm]:
        return forms_of(self.seeds)

    def rows(self, name: str) -> list[Row]:
        return _rows(name, self.texts[name], self.schemas[name])

    def columns(self, name: str) -> dict[str, Mapping[str, Any]]:
        """Each declared column's default and values."""
        declared = _columns(_declarations(self.schemas[name])[name])
        return {column: each["config"].get("meta") or {} for column, each in declared.items()}

    def save_to(self, folder: Path) -> None:
        for name in EDITED:
            (folder / f"{name}.csv").write_bytes(self.texts[name].encode())

    def stage(self, number: int) -> None:
        """Put the files that differ beside those that they are to replace. `settle` does the rest."""
        for name, path in self.paths.items():
            if self.texts[name] != _text(path):
                staged = path.with_name(f".{path.name}.{number}{STAGED}")
                staged.write_bytes(self.texts[name].encode())
                shutil.copymode(path, staged)
                sync(staged)
                sync(staged.parent)


def unsettled(project: Path) -> list[Path]:
    return staged_files(project.glob("seeds/**/*.csv"))


def settle(project: Path, is_approved: Callable[[int], bool]) -> None:
    """Move each staged file into place if the ledger has its approval, and otherwise delete it."""
    for staged in unsettled(project):
        name, _, number = staged.stem[1:].rpartition(".")
        staged.replace(staged.with_name(name)) if is_approved(int(number)) else staged.unlink()
        sync(staged.parent)


def _path(project: Path, name: str, declared: Mapping[str, str]) -> Path:
    found = list(project.glob(f"seeds/**/{name}.csv"))
    if len(found) != 1 or name not in declared:
        raise Refusal(
            f"The project's seeds folder does not have exactly one {name}.csv with its YAML. "
            "Start fcg serve in the project's folder."
        )
    return found[0]


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


@lru_cache(64)
def _declarations(schema: str) -> dict[str, Any]:
    try:
        return {seed["name"]: seed for seed in (yaml.safe_load(schema) or {}).get("seeds") or []}
    except yaml.YAMLError:
        raise Refusal("A YAML file in the seeds folder cannot be read. dbt parse says which.") from None


def _columns(seed: Mapping[str, Any]) -> dict[str, Any]:
    return {each["name"]: {"config": {"meta": each.get("meta")}} | each for each in seed.get("columns") or []}


@lru_cache(32)
def _rows(name: str, text: str, schema: str) -> list[Row]:
    declared = _declarations(schema)[name]
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as con:
        path = Path(folder, f"{name}.csv")
        path.write_bytes(text.encode())
        config, columns = declared.get("config") or {}, _columns(declared)
        seed = Node(name, name, f"config.{name}", "seed", path.name, path, "", "", [], config, columns)
        with typed_rows(con, seed) as typed:
            rows: list[Row] = con.sql(typed).order("line").to_arrow_table().to_pylist()
    return rows
