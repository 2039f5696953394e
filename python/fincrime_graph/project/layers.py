"""The one way to find a project's files: the shipped package's, with the project's own laid over them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

import yaml

from fincrime_graph.errors import Refusal
from fincrime_graph.places import SHIPPED

PACKAGE = "fincrime_graph"
SETTINGS = "fcg.yml"
# Where a project that has work of its own extends ours, under its models and seeds folders.
EXTENDING = {
    "model": ("graph/nodes", "graph/edges", "monitoring", "questions", "fincrime"),
    "seed": ("fincrime",),
}
_SUFFIXES = {"model": (".sql", ".py"), "seed": (".csv",), "macro": (".sql",)}
# With the folders that dbt takes where dbt_project.yml names none.
_KINDS = {kind: [f"{kind}s"] for kind in ("model", "seed", "macro", "test", "snapshot", "function")}
_KINDS |= {"analysis": ["analyses"], "docs": []}
_YAML = (".yml", ".yaml")
_DEFAULTS = {"whole_project": False, "leave": [], "replace_seeds": []}
_REF = re.compile(r"""\bref\(\s*['"](\w+)['"]\s*\)""")


@dataclass(frozen=True)
class File:
    root: Path
    # Such as models and graph/nodes/account.sql.
    folder: str
    within: str

    @property
    def shown(self) -> str:
        return f"{self.folder}/{self.within}"

    @property
    def path(self) -> Path:
        return self.root / self.shown

    @property
    def name(self) -> str:
        return PurePath(self.within).stem


@dataclass(frozen=True)
class SeedFiles:
    # Where the project's rows are, or would be.
    own: File
    shipped: File | None

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in (self.shipped, self.own) if file and file.path.exists()]


class Layers:
    """A checkout is the package itself, so all its files are its own and nothing lies under them."""

    def __init__(self, root: Path) -> None:
        if not (root / "dbt_project.yml").is_file():
            raise Refusal(
                f"There is no dbt_project.yml in {root.resolve()}. "
                "Run this in the project's folder, or start a project with: fcg init DIR"
            )
        self.root = root
        self.project = read_yaml(root / "dbt_project.yml")
        self.is_checkout = self.project.get("name") == PACKAGE

    @property
    def has_package(self) -> bool:
        return self.is_checkout or (self.root / SETTINGS).is_file() or (self._packages / PACKAGE).is_dir()

    @property
    def projects(self) -> dict[Path, list[str]]:
        """This one and its packages, each with the folders that dbt parses."""
        installed = sorted(file.parent for file in self._packages.glob("*/dbt_project.yml"))
        every = [self, *map(Layers, installed + [SHIPPED] * (not self.is_checkout))]
        return {each.root: [folder for kind in _KINDS for folder in each.folders(kind)] for each in every}

    @property
    def _packages(self) -> Path:
        return self.root / str(self.project.get("packages-install-path", "dbt_packages"))

    @cached_property
    def settings(self) -> dict[str, Any]:
        path = self.root / SETTINGS
        given = read_yaml(path) if path.is_file() else {}
        for name, value in given.items():
            if name not in _DEFAULTS:
                raise Refusal(f"{SETTINGS} has the unknown setting {name}. It takes {', '.join(_DEFAULTS)}.")
            if value is not None and type(value) is not type(_DEFAULTS[name]):
                kind = "true or false" if name == "whole_project" else "a list, such as [one, other]"
                raise Refusal(f"{SETTINGS}: {name} must be {kind}.")
        return {name: given.get(name) or default for name, default in _DEFAULTS.items()}

    @cached_property
    def taken(self) -> list[File]:
        """The project's models, seeds and their YAML that become part of the package."""
        seed_names = {file.name for file in self.shipped("seed")}
        return [
            file
            for kind, folders in EXTENDING.items()
            for file in self.own(kind, _SUFFIXES[kind] + _YAML)
            if not any(PurePath(file.shown).is_relative_to(str(left)) for left in self.settings["leave"])
            if self.is_checkout
            or self.settings["whole_project"]
            or any(PurePath(file.within).is_relative_to(folder) for folder in folders)
            or (_has(file, _SUFFIXES["seed"]) and file.name.lower() in seed_names)
        ]

    @cached_property
    def borrowed(self) -> list[File]:
        """Seeds that stay the project's, and that a run loads as well because a taken model reads them."""
        if not (others := [file for file in self.own("seed") if file not in self.taken]):
            return []
        texts = (file.path.read_text("latin-1") for file in self._taken("model"))
        named = {name for text in texts for name in _REF.findall(text)}
        ours = {file.name for file in [*self.shipped("seed"), *self.models.values()]}
        return [file for file in others if file.name in named - ours]

    @cached_property
    def models(self) -> dict[str, File]:
        """By their path under models/. The project's file replaces a shipped one of the same path."""
        return {file.within: file for file in [*self.shipped("model"), *self._taken("model")]}

    @cached_property
    def switched_off(self) -> list[str]:
        """The models to which dbt_project.yml gives `+enabled: false`."""
        configs = self.project.get("models") or {}
        return [
            file.name
            for file in self.models.values()
            if not _is_enabled(configs, [PACKAGE, *PurePath(file.within).with_suffix("").parts])
        ]

    @cached_property
    def seeds(self) -> dict[str, SeedFiles]:
        shipped = {file.name: file for file in self.shipped("seed")}
        own: dict[str, File] = {}
        for file in [*self._taken("seed"), *self.borrowed]:
            name = file.name.lower() if file.name.lower() in shipped else file.name
            if own.setdefault(name, file) != file:
                raise Refusal(f"{own[name].shown} and {file.shown} are the same seed. Keep one of them.")
        replaced = [str(name).removesuffix(".csv") for name in self.settings["replace_seeds"]]
        if missing := [name for name in replaced if name not in own]:
            raise Refusal(
                f"{SETTINGS} replaces the seed {missing[0]}, but there is no {missing[0]}.csv. Add it."
            )
        absent = {
            name: File(self.root, self.folders("seed")[0], file.within) for name, file in shipped.items()
        }
        for name in absent.keys() - own.keys():
            if absent[name].path.exists():
                absent[name] = File(self.root, absent[name].folder, f"fincrime/{name}.csv")
        return {
            name: SeedFiles(file, None if name in replaced else shipped.get(name))
            for name, file in (absent | own).items()
        }

    @cached_property
    def macros(self) -> list[File]:
        """Where two have one name, the later counts, as it does for dbt."""
        return [*self.own("macro"), *self.shipped("macro")]

    def udfs(self, pattern: str) -> list[Path]:
        return sorted(self.root.glob(f"udfs/[!.]{pattern}"))

    def described(self, kind: str, name: str) -> Mapping[str, Any]:
        """A model's or seed's entry in YAML."""
        files = [*self.shipped(kind, _YAML), *(file for file in self.taken if _has(file, _YAML))]
        entries = (entry for file in files for entry in read_yaml(file.path).get(f"{kind}s") or [])
        return next((entry for entry in entries if entry.get("name") == name), {})

    def folders(self, kind: str) -> list[str]:
        return [PurePath(each).as_posix() for each in self.project.get(f"{kind}-paths") or _KINDS[kind]]

    def own(self, kind: str, suffixes: tuple[str, ...] = ()) -> list[File]:
        wanted = suffixes or _SUFFIXES[kind]
        return [file for folder in self.folders(kind) for file in files_in(self.root, folder, wanted)]

    def shipped(self, kind: str, suffixes: tuple[str, ...] = ()) -> list[File]:
        return [] if self.is_checkout else list(files_in(SHIPPED, f"{kind}s", suffixes or _SUFFIXES[kind]))

    def _taken(self, kind: str) -> list[File]:
        return [
            file for file in self.taken if file.folder in self.folders(kind) and _has(file, _SUFFIXES[kind])
        ]


def check_project(root: Path) -> None:
    if not Layers(root).has_package:
        raise Refusal("This dbt project does not use fincrime-graph. Add it with: fcg init .")


def files_in(root: Path, folder: str, suffixes: tuple[str, ...]) -> Iterator[File]:
    """As dbt finds them: without the hidden and lock files that editors leave."""
    for path in sorted((root / folder).rglob("[!.#~]*")):
        if path.suffix.lower() in suffixes:
            yield File(root, folder, path.relative_to(root / folder).as_posix())


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        found = _parsed(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise Refusal(f"{path} is not valid YAML: {error}") from None
    if not isinstance(found, dict):
        raise Refusal(f"{path} is not YAML with lines of `name: value`. Correct it.")
    return found


@lru_cache(128)
def _parsed(text: bytes) -> object:
    return yaml.load(text, yaml.CSafeLoader)


def _has(file: File, suffixes: tuple[str, ...]) -> bool:
    return file.within.lower().endswith(suffixes)


def _is_enabled(configs: Mapping[str, Any], path: list[str]) -> bool:
    enabled: object = True
    for part in path:
        if not isinstance(level := configs.get(part), dict):
            break
        configs, enabled = level, level.get("+enabled", level.get("enabled", enabled))
    return enabled is not False
