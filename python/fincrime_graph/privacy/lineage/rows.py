"""Finds the input rows behind stored nodes and edges, and the load that brought each. It applies no rule of access."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.types import ENDS, ENTITY, HAS_RECORD, IDS, REQUIRED
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.lineage.links import LINKS, Gives, Link
from fincrime_graph.sql import identifier, identifiers, is_among, literal, literals
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Table
from fincrime_graph.storage.warehouse.segments import describe

MOST_ORIGINS = 500_000
# These are worked out from the two records that they join.
_OF_THEIR_ENDS = ("similar_to", "screening_hit", HAS_RECORD)
_LOADS = {"file": "varchar", "input_table": "varchar", "business_date": "date"}
_LOADS |= {"sha256": "varchar", "run_id": "varchar"}


class Row(NamedTuple):
    element_id: int
    property: str
    # The part of a list that this row gave.
    item: str | None
    table: str
    column: str | None
    source: str | None = None
    file: str | None = None
    line: int | None = None
    # The row's key in its table.
    identity: str | None = None


class Load(NamedTuple):
    business_date: date
    sha256: str
    run_id: str | None


def rows_of(session: Session, label: str, ids: Collection[int], sees_all: bool) -> list[Row]:
    """Without `sees_all`, rows that can belong to other records than the element's own are left out."""
    table = session.manifest.tables[f"graph.{label}"]
    with session.unrestricted(f"graph.{label}") as con:
        con.execute(f"""create or replace temporary table traced as
            select {table.key[0]} as _id, * from graph.{identifier(label)} where {is_among("_id", ids)}""")
    if label in _OF_THEIR_ENDS:
        return list(_of_ends(session, table, sees_all))
    links = [link for link in LINKS.get(label, []) if sees_all or not link.reaches_others]
    links = [link for link in links if not link.through or link.through in session.manifest.tables]
    found = [row for link in links for row in _linked(session, table, link)]
    if sees_all and table.sql:
        # A property that somebody has added to a shipped type is traced as an analyst's is.
        known = {name for link in links for name in _gives(session, table, link)}
        if names := [name for name in properties(table) if name not in known]:
            found += _by_sql(session, table, names)
    return found


def properties(table: Table) -> list[str]:
    return [
        name
        for name in table.columns
        if name not in (*IDS[table.element], *REQUIRED["edge"][::2], "edge_key")
    ]


def loads(session: Session, rows: Collection[Row]) -> dict[Row, Load]:
    """A file that changed was loaded more than once, and a row's line is in the version that brought the row."""
    filed = [row for row in rows if row.file]
    with session.unrestricted("landing.files") as con:
        receipts = _fetched(con, f"""
            select {identifiers(_LOADS)} from (from landing.files where status = 'loaded'
                union all by name {queries.no_rows(_LOADS)})
            where file in ({literals({row.file for row in filed} or [None])})""")  # fmt: skip
    versions: dict[tuple[str | None, str], dict[date, Load]] = {}
    for file, table, *load in receipts:
        versions.setdefault((file, table), {})[load[0]] = Load(*load)
    # A document gives rows of several tables, and has one receipt.
    by_file = {file: each for (file, _), each in versions.items()}
    found, dates = {}, {}
    for row in filed:
        each = versions.get((row.file, row.table)) or by_file.get(row.file, {})
        if len(each) == 1:
            found[row] = next(iter(each.values()))
        elif each:
            if (file := (row.source, row.table, row.file)) not in dates:
                dates[file] = _dates_stored(session, row, {r.line for r in filed if r.file == row.file})
            days = {day for key, day in dates[file].get(row.line, []) if row.identity in (None, key)}
            if len(days) == 1 and (earlier := [day for day in each if day <= min(days)]):
                found[row] = each[max(earlier)]
    return found


def _dates_stored(
    session: Session, row: Row, lines: set[int | None]
) -> dict[int | None, list[tuple[str, date]]]:
    table = session.manifest.tables[f"received.{row.source}__{row.table}"]
    stored = f"""select source_line, {_identity(session, row.table)}, _date
        from ({queries.live(session.root, table, session.as_of)}) as r
        where source_file = {literal(row.file)} and source_line in ({literals(lines)})"""
    dates: dict[int | None, list[tuple[str, date]]] = {}
    for line, identity, day in _fetched(session.con, stored):
        dates.setdefault(line, []).append((identity, day))
    return dates


def _identity(session: Session, input_table: str) -> str:
    feeds = [t for name, t in session.manifest.tables.items() if name.startswith("received.")
             and name.endswith(f"__{input_table}")]  # fmt: skip
    key = [name for name in (feeds[0].key if feeds else []) if not name.startswith("source_")]
    return f"json_array({', '.join(f'r.{identifier(name)}' for name in key)})::varchar"


def _gives(session: Session, table: Table, link: Link) -> dict[str, list[Gives]]:
    copied = {}
    if link.by_name:
        with session.unrestricted(f"staging.{link.table}") as con:
            columns = describe(con, f"from staging.{link.table}")
        copied = {name: [Gives(name, f"r.{identifier(name)} is not null")] for name in columns}
    return {name: gives for name, gives in (copied | dict(link.gives)).items() if name in table.columns}


def _linked(session: Session, table: Table, link: Link) -> list[Row]:
    given = ", ".join(
        f"""if({each.when}, struct_pack(
            property := {literal(name)}, item := ({each.item})::varchar, read := {literal(each.column)}::varchar
        ), null)"""
        for name, gives in _gives(session, table, link).items()
        for each in gives
    )
    first = "qualify row_number() over (partition by _id, given order by ts, file, line) = 1"
    narrowed = ""
    if link.is_own:
        # The join alone would read every column of every row.
        keys = [key for (key,) in session.con.execute("select record_key from traced").fetchall()]
        narrowed = f"where {is_among('r.record_key', keys)}"
    query = f"""
        select _id, given.property, given.item, {literal(link.table)}, given.read, source, file, line, identity
        from (
            select e._id, unnest([{given}]) as given, r.source, r.source_file as file, r.source_line as line,
                {_identity(session, link.table)} as identity {", r.ts" * link.first_only}
            from traced as e {link.joins} {narrowed}
        ) where given is not null {first * link.first_only}"""
    with session.unrestricted(query) as con:
        return [Row(*row) for row in _fetched(con, query)]


def _of_ends(session: Session, table: Table, sees_all: bool) -> Iterator[Row]:
    ends = " union all ".join(
        f"select _id, '{end}_key', {end}_type, {end}_node_id from traced" for end in ENDS
    )
    edges = session.con.execute(ends).fetchall()
    computed = [name for name in properties(table) if name not in REQUIRED["edge"]]
    # An entity has no row of its own.
    computed += {key for _, key, kind, _ in edges if kind == ENTITY}
    for label in {kind for _, _, kind, _ in edges} - {ENTITY}:
        nodes: dict[int, list[Row]] = {node: [] for _, _, kind, node in edges if kind == label}
        for row in rows_of(session, label, nodes, sees_all):
            if row.property == "record_key":
                nodes[row.element_id].append(row)
        for edge, key, _, node in edges:
            for row in nodes.get(node, []):
                yield row._replace(element_id=edge, property=key)
                yield from (row._replace(element_id=edge, property=name, column=None) for name in computed)


def _by_sql(session: Session, table: Table, names: list[str]) -> list[Row]:
    """What the SQL does not show is left without an origin."""
    from sqlglot.errors import SqlglotError

    from fincrime_graph.privacy.lineage.analysts import ROWS, Query

    key = [*REQUIRED[table.element]] if table.element == "edge" else ["record_key"]
    if table.element == "edge":
        key += ["edge_key"] if "edge_key" in table.columns else properties(table)
    same = " and ".join(
        f"e.{name}::varchar is not distinct from q.{name}::varchar" for name in map(identifier, key)
    )
    ids = [element for (element,) in session.con.execute("select _id from traced").fetchall()]
    found: list[Row] = []
    whole: list[str | None] = [None]
    with (
        session.unrestricted(table.sql) as con,
        suppress(SqlglotError, duckdb.ProgrammingError, duckdb.DataError),
    ):
        query = Query(con, session.manifest, table.sql)
        made_of = {name: query.columns(name) for name in names}
        carried = f"select e._id, unnest(q.{ROWS}) as r from ({query.carrying()}) as q inner join traced as e on {same}"
        inputs = _fetched(con, f"select distinct _id, r.* from ({carried}) where r.file is not null")
        for name, columns in made_of.items():
            found += [
                Row(e, name, None, other, column) for at, other, column in columns if at is None for e in ids
            ]
            for element, place, *where in inputs:
                # A count or a constant reads no column, and rests on every row.
                read = [column for at, _, column in columns if at == place] if columns else whole
                found += [Row(element, name, None, query.inputs[place], column, *where) for column in read]
            _check_size(found)
    return found


def _fetched(con: duckdb.DuckDBPyConnection, query: str) -> list[Any]:
    rows = con.execute(f"from ({query}) limit {MOST_ORIGINS + 1}").fetchall()
    _check_size(rows)
    return rows


def _check_size(rows: list[Any]) -> None:
    if len(rows) > MOST_ORIGINS:
        raise Refusal(f"These values have more than {MOST_ORIGINS:,} origins. Ask about fewer keys.")
