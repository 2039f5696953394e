"""What a page or a download needs of an answer: its columns' meaning, names for its keys, and whom it is about."""

from collections.abc import Collection
from typing import Literal

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.explore.questions.narrowing import holds
from fincrime_graph.privacy.access.questions import PREFIX
from fincrime_graph.review.overlay import CHANGED
from fincrime_graph.sql import identifier, literals, registered
from fincrime_graph.storage.warehouse.manifest import Manifest

Kind = Literal["node", "account", "entity", "number", "time", "text"]
# A transaction is an edge, and has no page.
_KEY_KINDS: dict[str, Kind] = {"entity": "entity", "account": "account", "transaction": "text"}
_NAMED = ("entity", "customer", "list_entry", "external_entity", "derived_entity")
_NUMBERS = ("int", "integer", "decimal", "double", "float")


def kinds(rows: DuckDBPyRelation) -> dict[str, Kind]:
    """For each column, what its values are, or those of its lists."""

    def kind(column: str, type_id: str) -> Kind:
        if held := holds(column):
            return _KEY_KINDS.get(held, "node")
        return (
            "number" if type_id.endswith(_NUMBERS) else "time" if type_id.startswith("timestamp") else "text"
        )

    return {column: kind(column, type.id) for column, type in zip(rows.columns, rows.types, strict=True)}


def as_lists(rows: DuckDBPyRelation) -> dict[str, str]:
    """For each column, SQL for its values as a list of texts, in which an entity's id has become its key."""
    found = {}
    for (column, kind), type in zip(kinds(rows).items(), rows.types, strict=True):
        values = identifier(column) if type.id == "list" else f"[{identifier(column)}]"
        text = "'entity:' || item" if kind == "entity" else "item::varchar"
        found[column] = f"coalesce([{text} for item in {values} if item is not null], [])"
    return found


def labels(con: DuckDBPyConnection, keys: Collection[str]) -> dict[str, str]:
    """The names of those nodes that are parties."""
    wanted = f"record_key in ({literals(sorted(keys))}) and label <> record_key"
    named = " union all ".join(
        f"select record_key, label from graph.{label} where {wanted}" for label in _NAMED
    )
    return dict(con.execute(named).fetchall()) if keys else {}


def accounts(con: DuckDBPyConnection, keys: Collection[str]) -> list[str]:
    """Those that are the bank's accounts."""
    found = (
        f"select record_key from graph.account where record_key in ({literals(sorted(keys))}) order by all"
    )
    return [key for (key,) in con.execute(found).fetchall()] if keys else []


def parties(con: DuckDBPyConnection, rows: DuckDBPyRelation) -> list[str]:
    """The party records that the rows name: by their own key, their entity or their account."""
    values = as_lists(rows)

    def keys(*held: str) -> pa.Table:
        lists = ", ".join(values[column] for column in rows.columns if holds(column) in (*held, "any"))
        return rows.select(f"unnest(flatten([{lists}]::varchar[][])) as key").to_arrow_table()

    with registered(con, _named=keys("party", "entity"), _accounts=keys("account")):
        found = con.execute("""
            select record_key from resolution.entity_members
            where record_key in (from _named) or 'entity:' || entity_id in (from _named)
            union
            select source_key from graph.has_account where target_key in (from _accounts)""")
        return [key for (key,) in found.fetchall()]


def follows_decisions(manifest: Manifest, name: str) -> bool:
    """Whether a decision can change the answer before the next run."""

    def reaches(table: str) -> bool:
        stored = manifest.tables.get(table)
        return table in CHANGED or bool(stored and stored.kind == "view" and any(map(reaches, stored.reads)))

    return reaches(PREFIX + name)
