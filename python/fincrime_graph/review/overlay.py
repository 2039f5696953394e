"""Shows readers the decisions that were made since the published run read the ledger."""

from pathlib import Path

import duckdb

from fincrime_graph.graph.types import REQUIRED, stable_id
from fincrime_graph.ledger import open_ledger
from fincrime_graph.ledger.store import FILE
from fincrime_graph.review import evidence, status, tables
from fincrime_graph.review.tables import DECISION_COLUMNS, EXAMINED_COLUMNS, GROUP_COLUMNS, PAIR
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.warehouse.manifest import Manifest
from fincrime_graph.warehouse.mount import create_view
from fincrime_graph.warehouse.queries import no_rows

# The tables that a decision changes at once, and those that must be mounted to work out how.
CHANGED = {
    "review.verdicts",
    "review.decisions",
    "matching.matches",
    "matching.screening_hits",
    "graph.similar_to",
    "graph.screening_hit",
}
READ = {"graph.nodes", "config.lists"}

# As models/graph/edges/similar_to.sql and screening_hit.sql select them.
_EDGES = {
    "similar_to": """
        select left_type as source_type, left_key as source_key, right_type as target_type,
            right_key as target_key, ruleset as edge_key, *
        from recent.matches where status = 'accepted'""",
    "screening_hit": """
        select record_type as source_type, record_key as source_key, list_type as target_type,
            list_key as target_key, list as edge_key, *
        from recent.hits where status <> 'rejected'""",
}


def load(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> bool:
    """Put the ledger's entries after the published position in the schema `recent`. False if there are none."""
    if not (root / FILE).exists():
        return False
    after = tables.positions_read(con, root, manifest)[-1].sequence
    with open_ledger(root) as ledger:
        if ledger.position().sequence <= after:
            return False
        with tables.loaded(con, ledger.entries(after)):
            con.execute(f"""
                create schema if not exists recent;
                create or replace table recent.pairs as {tables.verdicts()};
                create or replace table recent.decisions as {tables.decisions()}""")
    return bool(con.execute("from recent.decisions limit 1").fetchall())


def apply(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
    """Replace the views of the changed tables. Rows of records that no decision touches are read as stored."""

    def stored(name: str, columns: dict[str, str] | None = None) -> str:
        return tables.stored(root, manifest, name, columns)

    def overlay(name: str, key: str, rows: str) -> None:
        create_view(
            con,
            name,
            f"""select {identifiers(manifest.tables[name].columns)} from (
                from ({stored(name)}) anti join recent.records on {key} = touched_key
                union all by name
                from ({rows}) semi join recent.records on {key} = touched_key
            )""",
        )

    groups = stored("resolution.groups", GROUP_COLUMNS)
    _examine(con, manifest)
    con.execute(f"""
        create or replace table recent.records as
        with named as (select unnest([left_key, right_key]) as record_key from recent.pairs)
        select record_key as touched_key from named
        union
        select record_key from ({groups})
        semi join (from ({groups}) semi join named using (record_key)) using (group_key)
    """)
    earlier = f"from ({stored('review.verdicts', EXAMINED_COLUMNS)}) anti join recent.pairs using ({PAIR})"
    create_view(con, "review.verdicts", f"{earlier} union all by name from recent.verdicts")
    earlier = stored("review.decisions", DECISION_COLUMNS)
    create_view(con, "review.decisions", f"from ({earlier}) union all by name from recent.decisions")

    # A row without a score is there for its verdict alone.
    scored = "from ({}) semi join recent.records on {} = touched_key where score is not null".format
    matches = status.matches(scored(stored("matching.matches"), "left_key"), groups=groups)
    create_view(con, "recent.matches", matches)
    create_view(con, "recent.hits", status.hits(scored(stored("matching.screening_hits"), "record_key")))
    overlay("matching.matches", "left_key", "from recent.matches")
    overlay("matching.screening_hits", "record_key", "from recent.hits")
    for name, edges in _EDGES.items():
        if f"graph.{name}" in manifest.tables:
            overlay(f"graph.{name}", "source_key", _with_ids(name, edges))


def _examine(con: duckdb.DuckDBPyConnection, manifest: Manifest) -> None:
    """A verdict that was made on this very publication has seen its records as they are."""
    fresh = f"seen.run_id is not distinct from {literal(manifest.run_id)}"
    con.execute(f"""
        create or replace table recent.verdicts as {no_rows(EXAMINED_COLUMNS)};
        insert into recent.verdicts by name
        select *, true as is_present, false as is_changed from recent.pairs where is_match is not null and {fresh}
    """)
    others = f"from recent.pairs where is_match is not null and not ({fresh})"
    if con.execute(f"{others} limit 1").fetchall():
        con.execute(f"insert into recent.verdicts by name {evidence.examined(others)}")


def _with_ids(name: str, edges: str) -> str:
    return f"""
        select
            {stable_id(literal(name), *REQUIRED["edge"], "edge_key")} as edge_id,
            {stable_id("source_type", "source_key")} as source_node_id,
            {stable_id("target_type", "target_key")} as target_node_id,
            *
        from ({edges})"""
