"""Checks a user's SQL, as DuckDB's own parser reads it, so that it can name nothing but the user's views."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.users import Denied
from fincrime_graph.sql import literal

Node = dict[str, Any]

LONGEST_QUERY = 1_000_000
TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
# These read settings, the catalog or statistics, bind SQL of their own, or act outside the query.
CLOSED_FUNCTIONS = re.compile(
    r"current_(setting|query|schemas?|database|catalog)|getvariable|getenv|stats|json_serialize_plan|pg_(?!typeof).*"
    r"|get_block_size|format_type|in_search_path|write_log|nextval|currval|sleep_ms"
)
# A name without a schema can also be a file, or one of DuckDB's own views.
NO_CTE = re.compile(r"(duckdb|sqlite|pg|pragma)_.*|.*[./\\:].*", re.DOTALL)


class Statement:
    def __init__(self, con: DuckDBPyConnection, sql: str) -> None:
        if len(sql) > LONGEST_QUERY:
            raise Refusal(f"The query is longer than {LONGEST_QUERY:,} characters. Shorten it.")
        if "\0" in sql:
            raise Refusal("The query holds a null character. Write chr(0) in its place.")
        # To bind a parameter, DuckDB would import pandas where it is installed.
        ((text,),) = con.execute(f"select json_serialize_sql({literal(sql)})").fetchall()
        try:
            tree = json.loads(text)
            self._nodes = list(_nodes(tree))
        except RecursionError:
            raise Refusal("The query is nested too deeply. Simplify it.") from None
        if tree.get("error_type") == "parser":
            raise Refusal(f"Parser Error: {tree['error_message']}")
        if tree["error"] or len(tree["statements"]) != 1:
            raise Denied("With --user, give one select statement. A pivot needs its list: on column in (…).")
        ctes = {cte["key"].lower() for node in self._nodes for cte in node.get("cte_map", {}).get("map", [])}
        for node in self._nodes:
            _check(node, ctes)
        # How often each table is named.
        self.tables = Counter(_name(ref) for ref in self._of_type("BASE_TABLE") if ref["schema_name"])

    def lookups(self, table: str) -> Iterator[tuple[str, list[str | int]]]:
        """The columns that the query holds to a list of constants, of a table that it names once."""
        for select in self._of_type("SELECT_NODE") if self.tables[table] == 1 else ():
            for ref in _joined(select["from_table"]):
                if _name(ref) != table or ref["column_name_alias"] or ref["sample"] or select["sample"]:
                    continue
                qualifiers = [[(ref["alias"] or ref["table_name"]).lower()]]
                qualifiers += [[]] if ref is select["from_table"] else []
                for names, values in _equalities(select["where_clause"]):
                    if names[:-1] in qualifiers:
                        yield names[-1], values

    def _of_type(self, kind: str) -> list[Node]:
        return [node for node in self._nodes if node.get("type") == kind]


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _check(node: Node, ctes: set[str]) -> None:
    kind = node.get("type")
    if CLOSED_FUNCTIONS.fullmatch(name := node.get("function_name", "").lower()):
        raise Denied(f"With --user, the function {name} is not available.")
    if kind == "TABLE_FUNCTION" and node["function"].get("function_name", "").lower() not in TABLE_FUNCTIONS:
        raise Denied(f"With --user, the table functions are {', '.join(TABLE_FUNCTIONS)}.")
    if kind == "SHOW_REF" and (node["table_name"] or not node["query"]):
        raise Denied(
            "With --user, the catalog is not available. Use describe on a table, such as graph.nodes."
        )
    if kind == "BASE_TABLE":
        name = node["table_name"].lower()
        is_cte = name in ctes and not NO_CTE.fullmatch(name)
        if node["catalog_name"] or not (node["schema_name"] or is_cte):
            raise Denied("With --user, name each table as schema.table, such as graph.nodes.")


def _name(ref: Node) -> str:
    return f"{ref['schema_name']}.{ref['table_name']}".lower()


def _joined(ref: Node) -> Iterator[Node]:
    if ref["type"] == "BASE_TABLE":
        yield ref
    elif ref["type"] == "JOIN" and ref["ref_type"] in ("REGULAR", "CROSS") and not ref["sample"]:
        yield from _joined(ref["left"])
        if ref["join_type"] not in ("SEMI", "ANTI"):
            yield from _joined(ref["right"])


def _equalities(condition: Node | None) -> Iterator[tuple[list[str], list[str | int]]]:
    if condition is None:
        return
    if condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _equalities(child)
    elif condition["type"] in ("COMPARE_EQUAL", "COMPARE_IN"):
        column, *constants = condition.get("children") or (condition["left"], condition["right"])
        values = [each["value"].get("value") for each in constants if _is_plain(each)]
        if column["type"] == "COLUMN_REF" and len(values) == len(constants):
            yield [name.lower() for name in column["column_names"]], values


def _is_plain(node: Node) -> bool:
    return node["type"] == "VALUE_CONSTANT" and node["value"]["type"]["id"] in (
        "VARCHAR",
        "INTEGER",
        "BIGINT",
    )
