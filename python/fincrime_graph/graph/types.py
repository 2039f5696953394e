"""What node and edge types consist of, and how each is loaded."""

import re
from dataclasses import dataclass

import duckdb

from fincrime_graph.errors import refuse_all
from fincrime_graph.storage.warehouse.draft import Draft

ELEMENTS = ("node", "edge")
ENDS = ("source", "target")
# The types that `entities` writes. No query or seed row can have their names.
ENTITY, HAS_RECORD = "entity", "has_record"
NAME = re.compile(r"[a-z][a-z0-9_]*")

# What a query must select, and the ids that the run adds.
REQUIRED = {
    "node": ["record_key", "label"],
    "edge": ["source_type", "source_key", "target_type", "target_key"],
}
IDS = {"node": ["node_id"], "edge": ["edge_id", "source_node_id", "target_node_id"]}


def stable_id(*parts: str) -> str:
    """SQL for a non-negative BIGINT that depends on its text parts alone, not on the order of loading."""
    return f"(md5_number_lower(concat_ws(chr(31), {', '.join(parts)})) >> 1)::bigint"


@dataclass(frozen=True)
class Window:
    column: str
    days: int

    @property
    def start(self) -> str:
        return f"(business_date() - {self.days - 1})"


def window(con: duckdb.DuckDBPyConnection, name: str) -> Window | None:
    """The window of a type, or None if it is loaded by delta."""
    rows = con.execute(
        "select date_column, window_days from config.graph_types where name = ? and load_type = 'windowed'",
        [name],
    ).fetchall()
    return Window(*rows[0]) if rows else None


def check_graph_types(draft: Draft, names: set[str]) -> None:
    problems = []
    rows = draft.con.execute("select line, name, load_type, date_column, window_days from config.graph_types")
    for line, name, load_type, column, days in rows.fetchall():
        if name not in names:
            problems.append(f"graph_types.csv line {line}: there is no node or edge type {name}.")
        elif load_type == "windowed" and not (column and days and 0 < days <= 36_500):
            problems.append(
                f"graph_types.csv line {line}: a windowed type needs date_column, and window_days from 1 to 36500."
            )
    refuse_all(problems)
