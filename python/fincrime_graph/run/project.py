"""The dbt project, as far as a run needs to know it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fincrime_graph.digest import digest, file_digest

LIBRARY = Path(__file__).parent.parent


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
    def from_dbt(cls, node: Mapping[str, Any], roots: Mapping[str, Path]) -> "Node":
        return cls(
            id=node["unique_id"],
            name=node["name"],
            relation=f"{node['schema']}.{node['alias']}",
            materialized=node["config"]["materialized"],
            file=node["original_file_path"],
            path=roots[node["package_name"]] / node["original_file_path"],
            language=node.get("language", ""),
            code=node["raw_code"],
            parents=node["depends_on"].get("nodes", []),
            config=node["config"],
            columns=node["columns"],
        )

    @property
    def stage(self) -> str:
        """The folder under models/."""
        folders = Path(self.file).parts[1:-1]
        return folders[0] if folders else "other"


class Project:
    def __init__(self, nodes: Iterable[Mapping[str, Any]], roots: Mapping[str, Path]) -> None:
        self._roots = roots
        kinds = ("model", "seed")
        self.nodes = {n["unique_id"]: Node.from_dbt(n, roots) for n in nodes if n["resource_type"] in kinds}
        self.seeds = [node for node in self.nodes.values() if node.materialized == "seed"]
        self.models = [n for n in self.nodes.values() if n.materialized not in ("seed", "ephemeral")]
        self._children: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes.values():
            for parent in node.parents:
                self._children[parent].append(node.id)

    @property
    def root(self) -> Path:
        """dbt lists the project that is run before its packages."""
        return next(iter(self._roots.values()))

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
        return digest([file_digest(path) for path in sorted(LIBRARY.rglob("*.py"))])

    @cached_property
    def files(self) -> dict[str, str]:
        """The hash of every file that decides a result."""
        return {node.file: file_digest(node.path) for node in self.nodes.values()} | self._shared_files

    @cached_property
    def checksums(self) -> dict[str, str]:
        shared = digest(self._shared_files)
        return {node.id: digest(self.files[node.file], node.config, shared) for node in self.nodes.values()}

    @cached_property
    def _shared_files(self) -> dict[str, str]:
        paths = {
            path.relative_to(root).as_posix(): path
            for root in self._roots.values()
            for path in [root / "dbt_project.yml", *root.glob("macros/**/*.sql"), *root.glob("udfs/*.*")]
        }
        return {file: file_digest(path) for file, path in paths.items()} | {"python/": self.library}
