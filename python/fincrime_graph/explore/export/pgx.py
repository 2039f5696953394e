"""A CSV file for each provider of a partitioned PGX graph, and its JSON configuration."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from fincrime_graph.errors import refuse_all
from fincrime_graph.explore.export.files import write_csv
from fincrime_graph.explore.export.graph import CHANGE, Graph, Part, between
from fincrime_graph.explore.export.pgx_seeds import Seeds
from fincrime_graph.explore.export.values import Value, dated, is_nested, scalar, with_exact
from fincrime_graph.graph.providers import PROPERTY_TYPES
from fincrime_graph.graph.types import IDS
from fincrime_graph.sql import identifier, literal

_SQL_TYPES = PROPERTY_TYPES | {"local_date": "DATE"}
_NUMBERS = ("integer", "long", "float", "double")


def write(graph: Graph, folder: Path, seeds: Seeds) -> dict[str, int]:
    values = _values(graph, seeds)
    providers = _providers(graph, seeds)
    config: dict[str, Any] = {
        "name": seeds.settings["graph_name"],
        "vertex_id_strategy": "keys_as_ids",
        "vertex_id_type": seeds.settings["vertex_id_type"],
        "edge_id_strategy": "keys_as_ids",
        "edge_id_type": "long",
        "vertex_providers": [],
        "edge_providers": [],
    }
    counts: Counter[str] = Counter()
    for name, part, ends, has_rows in providers:
        file = f"{part.element}s/{name}.csv"
        columns = {each: each for each in IDS[part.element]} | {
            each.name: each.text for each in values[part.name]
        }
        columns |= {CHANGE: CHANGE} if graph.is_delta else {}
        if has_rows:
            rows = between(part, *ends) if ends else part.rows
            counts[part.name] += write_csv(graph.con, rows, columns, folder / file)
        else:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(",".join(columns) + "\n", "utf-8")
        provider = _provider(name, part, file, values[part.name], seeds)
        if ends:
            provider |= {"source_column": "source_node_id", "destination_column": "target_node_id"}
            provider |= {"source_vertex_provider": ends[0], "destination_vertex_provider": ends[1]}
        config["edge_providers" if ends else "vertex_providers"].append(provider)
    # Under its own name, so that a delta is not loaded as a graph by mistake.
    (folder / ("delta.json" if graph.is_delta else "config.json")).write_text(
        json.dumps(config, indent=2) + "\n"
    )
    return dict(counts)


def _providers(graph: Graph, seeds: Seeds) -> list[tuple[str, Part, tuple[str, ...], bool]]:
    """Each one's name, type and ends, and whether it can have rows. An edge provider joins one pair of node types."""
    nodes = {part.name for part in graph.parts if part.element == "node"}
    providers: list[tuple[str, Part, tuple[str, ...], bool]] = []
    for part in graph.written:
        if part.element == "node":
            providers.append((part.name, part, (), True))
            continue
        empty = [
            (name, part, (source, target), False)
            for name, label, source, target in seeds.providers
            if label == part.name and {source, target} <= nodes and not graph.is_delta
        ]
        providers += empty or [(f"{s}_{part.name}_{t}", part, (s, t), True) for s, t in graph.pairs(part)]
    names = Counter(name for name, *_ in providers)
    refuse_all([f"Two providers would be called {name}. Rename a type." for name in names if names[name] > 1])
    return providers


def _provider(name: str, part: Part, file: str, values: list[Value], seeds: Seeds) -> dict[str, Any]:
    return {
        "name": name,
        "label": part.name,
        "format": "csv",
        "uris": [file],
        "header": True,
        "separator": ",",
        "key_column": part.id,
        "key_type": seeds.settings["vertex_id_type"] if part.element == "node" else "long",
        "loading": {"create_key_mapping": True},
        "local_date_format": [seeds.settings["local_date_format"]],
        "timestamp_format": [seeds.settings["timestamp_format"]],
        "props": [{"name": each.name, "type": each.kind, "column": each.name} for each in values],
    }


def _values(graph: Graph, seeds: Seeds) -> dict[str, list[Value]]:
    """A name has one type among all vertices, and one among all edges, so that a query without a label works."""
    wanted = {part.name: _wanted(part, seeds) for part in graph.parts}
    types = defaultdict(set)
    for part in graph.parts:
        for name, kind, _ in wanted[part.name].values():
            types[part.element, name].add(kind)
    return {
        part.name: with_exact(
            _value(
                name,
                column,
                part.columns[column],
                kind if is_set else _common(types[part.element, name]),
                seeds,
            )
            for column, (name, kind, is_set) in wanted[part.name].items()
        )
        for part in graph.written
    }


def _wanted(part: Part, seeds: Seeds) -> dict[str, tuple[str, str, bool]]:
    """Each column's published name and type, and whether a seed sets the type."""
    wanted = {}
    for column, sql_type in part.properties.items():
        row = seeds.published(part.name, column)
        kind = row.type if row else None
        wanted[column] = (row and row.name) or column, kind or _natural(sql_type), bool(kind)
    names = Counter(name.lower() for name in [*IDS[part.element], *(name for name, *_ in wanted.values())])
    refuse_all(
        [f"pgx_properties.csv gives {part.name} two columns called {n}." for n in names if names[n] > 1]
    )
    return wanted


def _natural(sql_type: str) -> str:
    exact = {"INTEGER": "integer", "FLOAT": "float", "DATE": "local_date"}
    return exact.get(sql_type) or scalar("", sql_type).kind


def _common(types: set[str]) -> str:
    if len(types) == 1:
        return min(types)
    if types <= {"integer", "long"}:
        return "long"
    return "double" if types <= {*_NUMBERS} else "string"


def _value(name: str, column: str, sql_type: str, kind: str, seeds: Seeds) -> Value:
    source, target = identifier(column), _SQL_TYPES[kind]
    value = scalar(name, sql_type, source)
    if kind == "string":
        return Value(name, kind, value.text if is_nested(sql_type) else f"{source}::varchar")
    typed, loses = source, ""
    if kind != _natural(sql_type):
        typed = (
            f"try_cast({source}::varchar as {target})" if is_nested(sql_type) else f"try({source}::{target})"
        )
        loses = f"try_cast({typed}::varchar as {sql_type}) is distinct from {source}"
        value = replace(scalar(name, target, typed), exact=value.exact)
    if pattern := seeds.patterns.get(kind):
        value = dated(value, typed, pattern, sql_type if typed == source else target)
        if kind == "timestamp" and not ("%S" in pattern and "%f" in pattern):
            value = value.or_inexact(f"try_strptime({value.text}, {literal(pattern)}) <> {typed}")
    return replace(value, kind=kind).or_inexact(loses)
