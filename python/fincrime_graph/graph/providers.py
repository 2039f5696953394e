"""Empty node and edge types that seed rows declare, for graph servers that add elements of their own."""

from dataclasses import replace

from fincrime_graph.errors import refuse_all
from fincrime_graph.graph.types import ELEMENTS, ENTITY, HAS_RECORD, IDS, NAME, REQUIRED, check_graph_types
from fincrime_graph.run.project import Project
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.manifest import Table
from fincrime_graph.storage.warehouse.queries import no_rows

EVERY_TYPE = "*"
PROPERTY_TYPES = {
    "string": "VARCHAR",
    "integer": "INTEGER",
    "long": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}


def declared_types(draft: Draft, project: Project) -> dict[str, Table]:
    """An empty table for each row of providers.csv. A row for every pair of node types shares one."""
    rows = draft.con.execute(
        "select line, element, name, source_type, target_type, properties from config.providers order by line"
    ).fetchall()
    types = {model.name: model.materialized for model in project.models if model.materialized in ELEMENTS}
    taken = {node.relation for node in project.nodes.values()}
    built_in = {f"graph.{ENTITY}", f"graph.{HAS_RECORD}"}
    clashes = [node.file for node in project.models if node.relation in built_in]
    refuse_all([f"{file} has the name of a built-in type. Give the file another." for file in clashes])
    taken |= built_in
    node_types = {ENTITY, *(name for name, element in types.items() if element == "node")}
    node_types |= {name for _, element, name, *_ in rows if element == "node"}
    problems, tables = [], {}
    for line, element, name, source_type, target_type, properties in rows:
        try:
            if not NAME.fullmatch(name):
                raise ValueError(f"write the name {name} in lower case, digits and _")
            if f"graph.{name}" in taken:
                raise ValueError(f"a model is already called {name}")
            _check_ends(element, {source_type, target_type}, node_types)
            columns = _columns(element, properties)
        except ValueError as error:
            problems.append(f"providers.csv line {line}: {error}.")
        else:
            tables[f"graph.{name}"] = Table("history", columns, key=IDS[element][:1], element=element)
    refuse_all(problems)
    check_graph_types(draft, set(types))
    return tables


def declare(draft: Draft, name: str, table: Table) -> bool:
    """Returns whether that changed anything. A type that once had a query keeps its history."""
    stored = draft.tables.get(name)
    if stored and stored.owner == "providers" and stored.columns == table.columns:
        return False
    draft.write_history(name, no_rows(table.columns), table.key)
    draft.tables[name] = replace(draft.tables[name], owner="providers", element=table.element)
    return True


def _check_ends(element: str, ends: set[str | None], node_types: set[str]) -> None:
    if element == "node":
        if ends != {None}:
            raise ValueError("a node has no source_type or target_type")
    elif not ends <= node_types | {EVERY_TYPE}:
        raise ValueError(
            f"source_type and target_type are each {EVERY_TYPE} or one of {', '.join(sorted(node_types))}"
        )


def _columns(element: str, properties: str | None) -> dict[str, str]:
    columns = dict.fromkeys(IDS[element], "BIGINT") | dict.fromkeys(REQUIRED[element], "VARCHAR")
    for declaration in filter(str.strip, (properties or "").lower().split(",")):
        name, _, kind = (part.strip() for part in declaration.partition(":"))
        if not NAME.fullmatch(name) or kind not in PROPERTY_TYPES:
            raise ValueError(
                f"write {declaration.strip()} as name:type. The types are {', '.join(PROPERTY_TYPES)}"
            )
        if name in columns:
            raise ValueError(f"there is already a column {name}")
        columns[name] = PROPERTY_TYPES[kind]
    return columns
