"""Shows readers the decisions that were made since the published run read the ledger.

The schema `recent` holds what they changed, and how far the ledger has been read. A connection that is kept open
thus works only on the entries that are new to it.
"""

from pathlib import Path

import duckdb

from fincrime_graph.graph.types import REQUIRED, stable_id
from fincrime_graph.review import evidence, status, tables
from fincrime_graph.review.tables import DECISION_COLUMNS, EXAMINED_COLUMNS, GROUP_COLUMNS, PAIR
from fincrime_graph.sql import identifiers, literal, literals
from fincrime_graph.storage.ledger import Position, open_ledger
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import create_view
from fincrime_graph.storage.warehouse.queries import no_rows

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
NEEDED = {"matching.matches", "matching.screening_hits", "config.rulesets", *READ}

# Each table in `recent` that has scores: the one that it amends, and the column of its first key.
_SCORED = {
    "matches": ("matching.matches", "left_key"),
    "hits": ("matching.screening_hits", "record_key"),
}
# DuckDB uses an index where a scan's only condition is that its column is among given values or a few rows'.
_INDEXED = (
    ("stored_matches", "left_key"),
    ("stored_hits", "record_key"),
    ("groups", "record_key"),
    ("groups", "group_key"),
)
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


def is_due(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> bool:
    """Whether the stored tables fall short: `con` has an overlay, or the ledger has decisions for one."""
    if _position(con, manifest):
        return True
    with open_ledger(root) as ledger:
        if not ledger.position().sequence:
            return False
        after = tables.positions_read(con, root, manifest)[-1].sequence
        return any(entry.kind == tables.DECISION for entry in ledger.entries(after))


def begin(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest, in_memory: bool = False) -> None:
    """An overlay of no decisions. With the scores `in_memory`, each `catch_up` is spared reading their files."""
    read = tables.positions_read(con, root, manifest)[-1]
    copy = "table" if in_memory else "view"
    con.execute(f"""
        drop schema if exists recent cascade;
        create schema recent;
        create {copy} recent.groups as {tables.stored(root, manifest, "resolution.groups", GROUP_COLUMNS)};
        create {copy} recent.stored_verdicts as
            {tables.stored(root, manifest, "review.verdicts", EXAMINED_COLUMNS)};
        create table recent.pairs as {no_rows(tables.VERDICT_COLUMNS)};
        create table recent.verdicts as {no_rows(EXAMINED_COLUMNS)};
        create table recent.decisions as {no_rows(DECISION_COLUMNS)};
        create table recent.records (touched_type varchar, touched_key varchar, sequence bigint)""")
    for name, (table, key) in _SCORED.items():
        # Through a view, DuckDB finds an index only if it is on the table's first column.
        con.execute(f"""
            create {copy} recent.stored_{name} as
                select {key}, * exclude ({key}) from ({tables.stored(root, manifest, table)});
            create table recent.{name} as from recent.stored_{name} limit 0""")
    # A ruleset may list a pair the other way round.
    con.execute(f"""
        create {copy} recent.turned as select left_key, right_key from recent.stored_matches
        where left_type <> 'customer' and left_type <> right_type;
        create table recent.position (run_id varchar, sequence bigint, hash varchar);
        insert into recent.position values ({literals([manifest.run_id, *read])})""")
    for table, column in _INDEXED if in_memory else ():
        con.execute(f"create index {table}_by_{column} on recent.{table} ({column})")


def apply(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
    """Replace the views of the changed tables. Rows of records that no decision touches are read as stored."""

    def overlay(name: str, key: str, stored: str, rows: str) -> None:
        create_view(
            con,
            name,
            f"""select {identifiers(manifest.tables[name].columns)} from (
                from ({stored}) anti join recent.records on {key} = touched_key union all by name from ({rows})
            )""",
        )

    if not _position(con, manifest):
        begin(con, root, manifest)
    earlier = f"from recent.stored_verdicts anti join recent.pairs using ({PAIR})"
    create_view(con, "review.verdicts", f"{earlier} union all by name from recent.verdicts")
    earlier = tables.stored(root, manifest, "review.decisions", DECISION_COLUMNS)
    create_view(con, "review.decisions", f"from ({earlier}) union all by name from recent.decisions")
    for name, (table, key) in _SCORED.items():
        overlay(table, key, f"from recent.stored_{name}", f"from recent.{name}")
    for name, edges in _EDGES.items():
        if (table := f"graph.{name}") in manifest.tables:
            overlay(table, "source_key", tables.stored(root, manifest, table), _with_ids(name, edges))
    catch_up(con, root, manifest)


def catch_up(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
    """Take in the ledger's new entries. Other cursors see all of them or none."""
    last = _position(con, manifest)
    assert last
    with open_ledger(root) as ledger:
        if (end := ledger.position()).sequence <= last.sequence:
            return
        with tables.loaded(con, ledger.entries(last.sequence, end.sequence)):
            con.execute(f"""
                create or replace temporary table new_pairs as {tables.verdicts()};
                create or replace temporary table new_decisions as {tables.decisions()}""")
    con.begin()
    try:
        con.execute(f"""
            update recent.position set sequence = {end.sequence}, hash = {literal(end.hash)};
            insert into recent.decisions by name from new_decisions""")
        if con.execute("from new_pairs limit 1").fetchall():
            _examine(con, manifest)
            _judge(con, end.sequence)
    except BaseException:
        con.rollback()
        raise
    con.commit()


def _position(con: duckdb.DuckDBPyConnection, manifest: Manifest) -> Position | None:
    try:
        found = con.execute(
            f"select sequence, hash from recent.position where run_id = {literal(manifest.run_id)}"
        )
    except duckdb.CatalogException:
        return None
    return next(map(Position._make, found.fetchall()), None)


def _examine(con: duckdb.DuckDBPyConnection, manifest: Manifest) -> None:
    """A verdict that was made on this very publication has seen its records as they are."""
    fresh = f"seen.run_id is not distinct from {literal(manifest.run_id)}"
    con.execute(f"""
        delete from recent.verdicts where ({PAIR}) in (select ({PAIR}) from new_pairs);
        insert into recent.pairs by name from new_pairs;
        insert into recent.verdicts by name
        select *, true as is_present, false as is_changed from new_pairs where is_match is not null and {fresh}
    """)
    others = f"from new_pairs where is_match is not null and not ({fresh})"
    if con.execute(f"{others} limit 1").fetchall():
        con.execute(f"insert into recent.verdicts by name {evidence.examined(others)}")


def _judge(con: duckdb.DuckDBPyConnection, sequence: int) -> None:
    """Work out again the rows of the newly decided records, and of the others in their groups."""
    con.execute(f"""
        create or replace temporary table new_records as
        with named as (
            select unnest([left_type, right_type]) as touched_type, unnest([left_key, right_key]) as touched_key
            from new_pairs
        )
        from named
        union
        select 'customer', record_key from recent.groups
        semi join (from recent.groups semi join named on record_key = touched_key) using (group_key);
        insert into recent.records select *, {sequence} from new_records;

        create or replace temporary table near_verdicts as
        from review.verdicts where left_key in (select touched_key from new_records)
        union
        from review.verdicts where right_key in (select touched_key from new_records)""")
    # A row without a score is there for its verdict alone.
    con.execute("""
        create or replace temporary table near_hits as
        from recent.stored_hits semi join new_records on record_key = touched_key;
        delete from near_hits where score is null;
        create or replace temporary table near_matches as
        from recent.stored_matches where left_key in (
            select touched_key from new_records
            union all
            select left_key from recent.turned semi join new_records on right_key = touched_key
        );
        delete from near_matches where score is null;
        create or replace temporary table near_groups as
        from recent.groups where record_key in (
            select unnest([left_key, right_key]) from near_matches
            union all select unnest([left_key, right_key]) from near_verdicts
        )""")
    judged = {
        "matches": status.matches("from near_matches", "from near_verdicts", "from near_groups"),
        "hits": status.hits("from near_hits", "from near_verdicts"),
    }
    for name, (_, key) in _SCORED.items():
        con.execute(f"""
            delete from recent.{name} where {key} in (select touched_key from new_records);
            insert into recent.{name} by name from ({judged[name]}) semi join new_records on {key} = touched_key""")


def _with_ids(name: str, edges: str) -> str:
    return f"""
        select
            {stable_id(literal(name), *REQUIRED["edge"], "edge_key")} as edge_id,
            {stable_id("source_type", "source_key")} as source_node_id,
            {stable_id("target_type", "target_key")} as target_node_id,
            *
        from ({edges})"""
