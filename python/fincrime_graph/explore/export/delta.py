"""The inserts, updates and deletes that turn an earlier date's export into this one.

The two dates are compared as the user is shown them, so a change to a hidden value is no update, and a record that
leaves their sight is a delete. History says which elements are worth comparing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pyarrow as pa

from fincrime_graph.explore.export.graph import CHANGE, END_COLUMNS, Graph, Part
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import Session
from fincrime_graph.review import overlay
from fincrime_graph.sql import identifier, identifiers, literal, registered, relation
from fincrime_graph.storage.warehouse import queries

# For each edge type, the ids that decisions had changed since the run, with the ends of those that were exported.
Unsettled = Mapping[str, list[dict[str, Any]]]
_UNSETTLED = pa.schema(
    {"id": pa.int64()}
    | {name: pa.string() if kind == "VARCHAR" else pa.int64() for name, kind in END_COLUMNS.items()}
)


@dataclass(frozen=True)
class Base:
    """What the recipient holds."""

    day: date
    # That date as it was exported then and, where it can differ, as it would be exported now.
    graphs: Sequence[Graph]
    # Elements can come and go with no change of their own.
    is_selective: bool
    unsettled: Unsettled
    has_other_metrics: bool


def unsettled(graph: Graph) -> Unsettled:
    """History will not tell a later delta about a decision that is undone before the next run."""
    session, found = graph.session, {}
    parts = [part for part in graph.parts if part.table in overlay.CHANGED]
    if session.as_of or not parts:
        return {}
    with session.unrestricted(" ".join(part.table for part in parts)) as con:
        decided = [con.execute(_decided(session, part)).to_arrow_table() for part in parts]
    for part, ids in zip(parts, decided, strict=True):
        if len(ids):
            with registered(con, ids=ids):
                rows = (
                    f"select id, {identifiers(END_COLUMNS)} from ids left join ({part.rows}) on id = edge_id"
                )
                found[part.name] = con.execute(rows).to_arrow_table().to_pylist()
    return found


def _decided(session: Session, part: Part) -> str:
    shown = f"from {relation(part.table)}"
    stored = queries.current(session.root, session.manifest.tables[part.table])
    differing = f"(({shown}) except ({stored})) union all (({stored}) except ({shown}))"
    return f"select distinct {session.shown(part.name, 'edge_id')} as id from ({differing})"


def delta(compared: Graph, written: Graph, base: Base) -> Graph:
    """`written` is `compared` with its metrics, which have no history to compare."""
    parts = [
        _changed(compared, part, whole, base)
        for part, whole in zip(compared.parts, written.parts, strict=True)
    ]
    return replace(written, parts=parts, is_delta=True)


def _changed(graph: Graph, part: Part, whole: Part, base: Base) -> Part:
    changes = identifier(f"changes of {part.name}")
    if not _find_changes(graph, part, base, changes):
        return whole
    counts = graph.con.execute(f"select {CHANGE}, count(*) from {changes} group by all order by all")
    rows = f"""
        select * from ({whole.rows}) inner join (
            select id as {part.id}, {CHANGE} from {changes} where {CHANGE} <> 'delete') using ({part.id})
        union all by name
        select id as {part.id}, * exclude (id) from {changes} where {CHANGE} = 'delete'"""
    return replace(whole, rows=rows, changes=dict(counts.fetchall()))


def _find_changes(graph: Graph, part: Part, base: Base, changes: str) -> bool:
    """Makes the table `changes`, unless it is plain that there are none."""
    if not graph.session.manifest.tables[part.table].segments and part.table not in overlay.CHANGED:
        return False
    con, ends = graph.con, [*END_COLUMNS] if part.element == "edge" else []
    olds = [(old, next(each for each in old.parts if each.name == part.name)) for old in base.graphs]
    columns = sorted({name for each in (part, *(old for _, old in olds)) for name in each.columns})
    touched, is_remeasured = (
        _touched(graph, part, olds, base),
        part.element == "node" and base.has_other_metrics,
    )
    if touched is not None and not len(touched) and not is_remeasured:
        return False
    new = _digests(graph, part, columns, [], touched)
    old = {f"old_{n}": _digests(*each, columns, ends, touched) for n, each in enumerate(olds)}
    noted = pa.Table.from_pylist(base.unsettled.get(part.name, []), _UNSETTLED)
    # Where two say what an element's change is, the first counts: both of `insert` and `update` bring the whole row.
    found = []
    if len(noted):
        found += [
            f"select id, if(source_type is null, 'insert', 'update') as {CHANGE} from noted semi join new using (id)",
            f"select *, 'delete' as {CHANGE} from noted anti join new using (id) where source_type is not null",
        ]
    change = (
        "case when old.digest is null then 'insert' when new.digest is null then 'delete' else 'update' end"
    )
    found += [
        f"""select {identifiers(["id", *ends])}, {change} as {CHANGE}
        from new full join {name} as old using (id) where new.digest is distinct from old.digest"""
        for name in old
    ]
    if is_remeasured:
        found.append(f"select node_id as id, 'update' as {CHANGE} from ({part.rows})")
    ranked = " union all by name ".join(
        f"select *, {n} as rank from ({each})" for n, each in enumerate(found)
    )
    with registered(con, new=new, noted=noted, **old):
        con.execute(f"""
            create temporary table {changes} as
            select distinct on (id) {identifiers(["id", CHANGE, *ends])} from ({ranked}) order by id, rank""")
    return True


def _touched(graph: Graph, part: Part, olds: list[tuple[Graph, Part]], base: Base) -> pa.Table | None:
    """The ids that may have changed. None stands for all."""
    is_retyped = any(old.columns != part.columns for _, old in olds)
    # Decisions are laid over history, and an entity is made of the records that are visible.
    if is_retyped or part.table in overlay.CHANGED or (base.is_selective and part.name == ENTITY):
        return None
    session = graph.session
    versions = queries.versions(session.root, session.manifest.tables[part.table], session.as_of)
    found = [
        f"select {session.shown(part.name, part.id)} as id from ({versions}) where _date > {literal(base.day)}"
    ]
    ids = {}
    if base.is_selective:
        for name, (each, rows) in {
            "new": (graph, part),
            **{f"old_{n}": old for n, old in enumerate(olds)},
        }.items():
            ids[name] = each.con.execute(f"select {part.id} as id from ({rows.rows})").to_arrow_table()
        found += [
            f"select id from new full join {name} as old using (id) where new.id is null or old.id is null"
            for name in ids.keys() - {"new"}
        ]
    with registered(graph.con, **ids):
        return graph.con.execute(" union all ".join(found)).to_arrow_table()


def _digests(graph: Graph, part: Part, columns: list[str], ends: list[str], ids: pa.Table | None) -> pa.Table:
    """Not `hash()`, which gives some different values the same one. A column that a date lacks is null."""
    texts = [
        f"{literal(f'{part.columns[name]} ')} || {identifier(name)}::varchar"
        if name in part.columns
        else "null"
        for name in columns
    ]
    digest = f"md5_number_lower(json_array({', '.join(texts)})::varchar) as digest"
    selected = f"select {', '.join([f'{part.id} as id', digest, *ends])} from ({part.rows}) as elements"
    if ids is None:
        return graph.con.execute(selected).to_arrow_table()
    with registered(graph.con, touched=ids):
        return graph.con.execute(f"{selected} where elements.{part.id} in (from touched)").to_arrow_table()
