"""The dbt project, as far as a run needs to know it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fincrime_graph.digest import digest, file_digest, library_digest
from fincrime_graph.project.layers import PACKAGE, SETTINGS, Layers
from fincrime_graph.project.seeds import Seed


@dataclass(frozen=True)
class Node:
    """A model or a seed."""

    id: str
    name: str
    relation: str
    materialized: str
    file: str
    path: Path
    language: str
    code: str
    parents: list[str]
    config: Mapping[str, Any]
    columns: Mapping[str, Any]

    @classmethod
    def from_dbt(cls, node: Mapping[str, Any], paths: Mapping[str, Path]) -> "Node":
        return cls(
            id=node["unique_id"],
            name=node["name"],
            relation=f"{node['schema']}.{node['alias']}",
            materialized=node["config"]["materialized"],
            file=node["original_file_path"],
            path=paths[node["original_file_path"]],
            language=node.get("language", ""),
            code=node["raw_code"],
            parents=node["depends_on"].get("nodes", []),
            config=node["config"],
            columns=node["columns"],
        )

    @property
    def outside(self) -> list[str]:
        """The names of what it reads of the project's own database, whose changes no run can see."""
        parts = (id.split(".") for id in self.parents)
        return [part[-1] for part in parts if part[1:2] not in ([], [PACKAGE])]

    @property
    def stage(self) -> str:
        """The folder under models/."""
        folders = Path(self.file).parts[1:-1]
        return folders[0] if folders else "other"


class Project:
    """The package's nodes, which are those that the warehouse keeps. A project's other nodes are left to dbt."""

    def __init__(self, nodes: Iterable[Mapping[str, Any]], layers: Layers) -> None:
        self.layers, self.root = layers, layers.root
        # The paths in dbt's parse cache go stale when a project is copied; these do not.
        files = [
            *(each.own for each in layers.seeds.values()),
            *layers.shipped("seed"),
            *layers.models.values(),
        ]
        paths = {file.shown: file.path for file in files}
        self.nodes = {
            node["unique_id"]: Node.from_dbt(node, paths)
            for node in nodes
            if node["resource_type"] in ("model", "seed") and node["package_name"] == PACKAGE
        }
        self.seeds = [node for node in self.nodes.values() if node.materialized == "seed"]
        self.models = [n for n in self.nodes.values() if n.materialized not in ("seed", "ephemeral")]
        self._children: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes.values():
            for parent in node.parents:
                self._children[parent].append(node.id)

    def seed(self, node: Node) -> Seed:
        declared = Seed.of(self.layers, node.name)
        return replace(declared, columns=node.columns, config=node.config, relation=node.relation)

    def descendants(self, ids: Iterable[str]) -> set[str]:
        found: set[str] = set()
        todo = list(ids)
        while todo:
            children = set(self._children[todo.pop()]) - found
            found |= children
            todo += children
        return found

    @cached_property
    def library(self) -> str:
        return library_digest()

    @cached_property
    def files(self) -> dict[str, str]:
        """The hash of every file that decides a result."""
        return {node.file: self._digest(node) for node in self.nodes.values()} | self._shared_files

    def _digest(self, node: Node) -> str:
        paths = self.layers.seeds[node.name].paths if node.materialized == "seed" else [node.path]
        digests = [file_digest(path) for path in paths]
        return digests[0] if len(digests) == 1 else digest(digests)

    @cached_property
    def checksums(self) -> dict[str, str]:
        shared = digest(self._shared_files)
        return {node.id: digest(self.files[node.file], node.config, shared) for node in self.nodes.values()}

    @cached_property
    def _shared_files(self) -> dict[str, str]:
        own = [self.root / "dbt_project.yml", *self.root.glob(SETTINGS), *self.layers.udfs("*.*")]
        paths = {path.relative_to(self.root).as_posix(): path for path in own}
        paths |= {file.shown: file.path for file in self.layers.shipped("macro")}
        for file in self.layers.own("macro"):
            paths[f"./{file.shown}" if file.shown in paths else file.shown] = file.path
        packages = self.root.glob("dbt_packages/*/macros/**/*.sql")
        paths |= {path.relative_to(self.root).as_posix(): path for path in packages}
        return {file: file_digest(path) for file, path in paths.items()} | {"python/": self.library}
