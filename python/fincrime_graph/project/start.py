"""Starts a project, or adds the package to a dbt project that exists. It overwrites nothing."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.project.layers import PACKAGE, SETTINGS, File, Layers

_TEMPLATE = Path(__file__).with_name("template")
_FOLDERS = (
    "seeds",
    "models/graph/nodes",
    "models/graph/edges",
    "models/monitoring",
    "models/questions",
    "udfs",
)
# In a folder with other work, these may be there already.
_OPTIONAL = ("README.md", ".gitignore")
_ADDED = """\
# This file brings in the dbt package fincrime_graph, from the installed fincrime-graph library.
# `fcg docs project` explains it.

# Files and folders that stay this project's own, although their place or name would extend the package.
leave: {}
"""
# What every node query, edge query or rule has.
_WRITTEN_FOR_US = re.compile(r"\b(record_key|source_key|related_transaction_id|rule_setting|look_back)\b")


@dataclass(frozen=True)
class Started:
    written: list[str]
    is_new: bool
    left: list[str]


def start(root: Path) -> Started:
    if (root / SETTINGS).exists():
        return Started([], False, [])
    return _add_package(root) if (root / "dbt_project.yml").exists() else _new_project(root)


def _new_project(root: Path) -> Started:
    name = re.sub(r"[^a-z0-9]+", "_", root.resolve().name.lower()).strip("_")
    # dbt's and the package's own names are taken, and a name is a variable in Jinja.
    name = f"{name}_project" if name[:1].isalpha() else f"project_{name}"
    texts = {f"{folder}/.gitkeep": "" for folder in _FOLDERS if not (root / folder).exists()}
    for path in sorted(_TEMPLATE.iterdir()):
        texts[re.sub("^dot_", ".", path.name)] = path.read_text("utf-8").replace("PROJECT_NAME", name)
    if clashes := [file for file in texts if file not in _OPTIONAL and (root / file).exists()]:
        raise Refusal(f"{root / clashes[0]} exists, so nothing was written. Move it, or name another folder.")
    written = _write(root, {file: text for file, text in texts.items() if not (root / file).exists()})
    return Started([*written, *_guard_data(root, is_ignored=".gitignore" in written)], True, [])


def _add_package(root: Path) -> Started:
    layers = Layers(root)
    if layers.is_checkout:
        raise Refusal(
            f"{root.resolve()} is the package {PACKAGE} itself. Name another folder for your project."
        )
    left = [file.shown for file in layers.taken if not _is_for_us(layers, file)]
    written = _write(root, {SETTINGS: _ADDED.format(json.dumps(left, ensure_ascii=False))})
    return Started([*written, *_guard_data(root, is_ignored=False)], False, left)


def _is_for_us(layers: Layers, file: File) -> bool:
    text = file.path.read_text("utf-8-sig", "replace")
    if file.within.startswith("fincrime/"):
        return True
    if file.folder in layers.folders("seed"):
        columns = {
            column["name"] for column in layers.described("seed", file.name.lower()).get("columns", [])
        }
        return set(re.findall(r"\w+", text.partition("\n")[0].lower())) <= {*columns, "remove"}
    return bool(_WRITTEN_FOR_US.search(text))


def _guard_data(root: Path, is_ignored: bool) -> list[str]:
    """The project's .gitignore is not ours to change, so landing gets its own, which a clone must have too."""
    (root / "landing").mkdir(exist_ok=True)
    is_needed = not (is_ignored or (root / "landing/.gitignore").exists())
    return _write(root, {"landing/.gitignore": "*\n!/.gitignore\n"} if is_needed else {})


def _write(root: Path, texts: dict[str, str]) -> list[str]:
    for file, text in texts.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        with (root / file).open("x", encoding="utf-8") as stream:
            stream.write(text)
    return [file for file in texts if not file.endswith(".gitkeep")]
