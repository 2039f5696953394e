"""The project's matching seeds at one moment, read as a run reads them."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import duckdb

from fincrime_graph.digest import digest, file_digest
from fincrime_graph.errors import Refusal
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.resolve.matching.rulesets import Row, Seeds
from fincrime_graph.run.seeds import STAGED, staged_files, typed_rows
from fincrime_graph.storage.files import sync
from fincrime_graph.workbench.editing.forms import RulesetForm, forms_of

EDITED = ("rulesets", "rules", "comparisons")
_SEEDS = (*EDITED, "pipelines")


@dataclass(frozen=True)
class Files:
    project: Path
    declared: Mapping[str, Seed]
    # Of the project's own files. One that it does not have yet is empty.
    texts: Mapping[str, str]

    @classmethod
    def read(cls, project: Path) -> "Files":
        layers = Layers(project)
        declared = {name: Seed.of(layers, name) for name in _SEEDS}
        return cls(project, declared, {name: _text(seed.path) for name, seed in declared.items()})

    @property
    def version(self) -> str:
        shipped = [file_digest(path) for name in EDITED if (path := self.declared[name].shipped)]
        return digest([self.texts[name] for name in EDITED] + shipped)

    @cached_property
    def seeds(self) -> Seeds:
        """Refuses a cell of the wrong type."""
        return Seeds(*map(self.rows, _SEEDS))

    @cached_property
    def forms(self) -> dict[str, RulesetForm]:
        return forms_of(self.seeds)

    def rows(self, name: str) -> list[Row]:
        seed = self.declared[name]
        return _rows(name, self.texts[name], seed.shipped, json.dumps([seed.columns, seed.config]))

    def columns(self, name: str) -> dict[str, Mapping[str, Any]]:
        """Each declared column's default and values."""
        return {column: self.declared[name].rules(column) for column in self.declared[name].columns}

    def save_to(self, folder: Path) -> None:
        for name in EDITED:
            (folder / f"{name}.csv").write_bytes(self.texts[name].encode())

    def stage(self, number: int) -> None:
        """Put the files that differ beside those that they are to replace. `settle` does the rest."""
        for name, path in ((name, seed.path) for name, seed in self.declared.items()):
            if self.texts[name] != _text(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                staged = path.with_name(f".{path.name}.{number}{STAGED}")
                staged.write_bytes(self.texts[name].encode())
                if path.exists():
                    shutil.copymode(path, staged)
                sync(staged)
                sync(staged.parent)


def unsettled(project: Path) -> list[Path]:
    return staged_files(Layers(project))


def settle(project: Path, is_approved: Callable[[int], bool]) -> None:
    """Move each staged file into place if the ledger has its approval, and otherwise delete it."""
    for staged in unsettled(project):
        name, _, number = staged.stem[1:].rpartition(".")
        staged.replace(staged.with_name(name)) if is_approved(int(number)) else staged.unlink()
        sync(staged.parent)


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.exists() else ""
    except UnicodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def with_text(seed: Seed, text: str) -> Iterator[Seed]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, seed.path.name)
        path.write_bytes(text.encode())
        yield replace(seed, file=path.name, path=path)


@lru_cache(32)
def _rows(name: str, text: str, shipped: Path | None, declaration: str) -> list[Row]:
    columns, config = json.loads(declaration)
    with (
        with_text(Seed(name, Path(f"{name}.csv"), shipped, columns, config, f"config.{name}"), text) as seed,
        duckdb.connect(config={"threads": 1}) as con,
        typed_rows(con, seed) as typed,
    ):
        return list(con.sql(typed).order("line").to_arrow_table().to_pylist())
