"""Changes how dbt loads a project that uses the package. Importing this module does it.

The package comes from the installed library, and the files that extend it become its own, so that they have
its folders' configuration, its macros and its schemas. Nodes of any other package are left as they are.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import wraps
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from dbt.config.runtime import RuntimeConfig
from dbt.context.context_config import BaseContextConfigGenerator
from dbt.contracts.graph import manifest, nodes
from dbt.parser import manifest as parsing
from dbt.parser.read_files import ReadFilesFromFileSystem
from dbt_common.exceptions import DbtRuntimeError

from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal
from fincrime_graph.places import SHIPPED
from fincrime_graph.project.layers import PACKAGE, SETTINGS, Layers
from fincrime_graph.project.parse_cache import deciding
from fincrime_graph.project.versions import check_checkout, check_copy, version

_PLUGIN = "fincrime_graph.dbt_plugin"
# dbt's own kinds would vanish with the in-memory database. run/models.py refuses `incremental`.
_KEPT_AS = {"view": "stored_view", "table": "stored", "incremental": "stored", "seed": "stored_seed"}

Function = Callable[..., Any]


def _around(owner: object, name: str) -> Callable[[Function], None]:
    """The decorated function replaces one of dbt's, which it gets as its first argument."""

    def install(function: Function) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def replacement(*arguments: Any, **named: Any) -> Any:
            try:
                return function(original, *arguments, **named)
            except Refusal as error:
                raise DbtRuntimeError(str(error)) from None

        setattr(owner, name, replacement)

    return install


@_around(RuntimeConfig, "load_dependencies")
def _add_package(original: Function, config: Any, base_only: bool = False) -> Any:
    if config.dependencies is not None or base_only:
        return original(config, base_only)
    packages, root = original(config), Path(config.project_root)
    if config.project_name == PACKAGE:
        check_checkout(root)
        config.layers = Layers(root)
        config.vars.vars["fcg_switched_off"] = config.layers.switched_off
        return packages
    if PACKAGE in packages:
        check_copy(Path(packages[PACKAGE].project_root))
    elif not (root / SETTINGS).is_file():
        return packages
    _add_plugin(config.credentials)
    packages[PACKAGE] = package = config.new_project(str(SHIPPED))
    layers = package.layers = Layers(root)
    config.vars.vars["fcg_switched_off"] = layers.switched_off
    # dbt's parse cache is dropped when one of these changes.
    moved = [file.shown for file in [*layers.taken, *layers.borrowed]]
    config.project_env_vars["FCG_LAYERS"] = digest(version(), SHIPPED, moved)
    return packages


def _add_plugin(credentials: Any) -> None:
    if credentials.type != "duckdb":
        raise Refusal(
            f"fincrime-graph runs on DuckDB, and this target is {credentials.type}. Choose another."
        )
    from dbt.adapters.duckdb.credentials import PluginConfig

    if not any(plugin.module == _PLUGIN for plugin in credentials.plugins or []):
        credentials.plugins = [*(credentials.plugins or []), PluginConfig(_PLUGIN, alias=PACKAGE)]


@_around(parsing.ManifestLoader, "build_manifest_state_check")
def _cache_across_dates(original: Function, loader: Any) -> Any:
    """A project with work of its own keeps dbt's way, which parses only the files that were edited."""
    config, layers = loader.root_project, getattr(loader.all_projects.get(PACKAGE), "layers", None)
    if not (layers and (layers.is_checkout or layers.settings["whole_project"])):
        return original(loader)
    projects = {
        Path(project.project_root): [*project.all_source_paths, *project.docs_paths]
        for name, project in loader.all_projects.items()
        if name not in ("dbt", "dbt_duckdb")
    }
    given, config.cli_vars = config.cli_vars, deciding(projects, config.cli_vars)
    try:
        return original(loader)
    finally:
        config.cli_vars = given


@_around(ReadFilesFromFileSystem, "read_files")
def _take_files(original: Function, reader: Any) -> None:
    original(reader)
    layers: Layers | None = getattr(reader.all_projects.get(PACKAGE), "layers", None)
    if layers is None or layers.is_checkout:
        return
    taken, borrowed = ({file.shown for file in files} for files in (layers.taken, layers.borrowed))
    shipped = {file.name for file in layers.shipped("seed")}
    host, ours = (reader.project_parser_files[name] for name in (next(iter(reader.all_projects)), PACKAGE))
    for parser in ("ModelParser", "SeedParser", "SchemaParser"):
        by_path = {reader.files[id].path.relative_path: id for id in ours[parser]}
        for file in [reader.files[id] for id in host[parser]]:
            path = PurePath(file.path.original_file_path)
            if path.as_posix() in taken:
                host[parser].remove(file.file_id)
                del reader.files[file.file_id]
            elif path.as_posix() not in borrowed:
                continue
            if parser == "SeedParser" and path.stem.lower() in shipped:
                continue  # A run adds its rows to the shipped seed's.
            if parser == "ModelParser" and (replaced := by_path.get(file.path.relative_path)):
                ours[parser].remove(replaced)
                del reader.files[replaced]
            file = copy(file)
            file.project_name, file.nodes = PACKAGE, []
            if parser == "SchemaParser":
                # So spelled, it stands beside shipped YAML of the same path.
                file.path = replace(file.path, searched_path=f"./{file.path.searched_path}")
            reader.files[file.file_id] = file
            ours[parser].append(file.file_id)


@_around(BaseContextConfigGenerator, "_active_project_configs")
def _without_defaults(original: Function, generator: Any, fqn: list[str], kind: Any) -> Iterator[Any]:
    """What a project sets for all models, such as `+materialized: table`, would override the package's own."""
    return islice(original(generator, fqn, kind), 1 if fqn[0] == PACKAGE else 0, None)


@_around(manifest, "_packages_to_search")
def _ours_first(original: Function, current: str, package: str, target: str | None = None) -> Any:
    """A project may well have a model named `customers` too."""
    found = original(current, package, target)
    return sorted(found, key=lambda name: name != PACKAGE) if package == PACKAGE else found


@_around(parsing, "warn_if_package_node_depends_on_root_project_node")
def _may_read_the_project(original: Function, node: Any, *others: Any, **named: Any) -> None:
    if node.package_name != PACKAGE:
        original(node, *others, **named)


@_around(nodes.ParsedNode, "get_materialization")
def _kept_in_the_warehouse(original: Function, node: Any) -> Any:
    kind = original(node)
    return _KEPT_AS.get(kind, kind) if node.package_name == PACKAGE else kind
