"""Traces published values to their file, line and run, for one user. Nothing is stored for this."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from typing import NamedTuple

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.lineage.rows import Row, loads, properties, rows_of
from fincrime_graph.resolve.entities.rules import attributes_of
from fincrime_graph.sql import identifier, is_among, literals

MOST_ELEMENTS = 20_000


class Origin(NamedTuple):
    """One value and one place that it came from. A value whose origin is not known has an empty place."""

    type: str
    # A node's key, or an edge's id.
    key: str
    property: str
    value: str
    # For a golden value, the record that it was taken from.
    taken_from: str | None = None
    source: str | None = None
    input_table: str | None = None
    column: str | None = None
    file: str | None = None
    line: int | None = None
    file_sha256: str | None = None
    loaded_on: date | None = None
    run_id: str | None = None


def types_of(session: Session, keys: Collection[str]) -> list[str]:
    """The types of the nodes that have these keys. A hidden node is refused as an absent one is."""
    session.show("graph.nodes")
    nodes = f"select record_key, node_type from graph.nodes where record_key in ({literals(keys)})"
    found = session.con.execute(nodes).fetchall()
    if set(keys) - {key for key, _ in found}:
        raise Refusal("A key is not that of a node which can be seen on this date. Write it as in bank:C001.")
    return sorted({label for _, label in found})


def trace(session: Session, label: str, keys: Collection[str]) -> list[Origin]:
    """The origins of all that the user sees of a type's nodes with these keys, as of the session's date.

    For an edge type, a key is that of a node at either end, or an edge's id, `edge_key` or `record_key`.
    The type `entity` gives golden records.
    """
    table = session.manifest.tables.get(f"graph.{label}")
    if not table or not table.element:
        known = sorted(
            name.removeprefix("graph.") for name, each in session.manifest.tables.items() if each.element
        )
        raise Refusal(f"There is no node or edge type {label!r}. The types are {', '.join(known)}.")
    if not keys:
        return []
    return list(_golden(session, keys) if label == ENTITY else _elements(session, label, keys))


def _elements(session: Session, label: str, keys: Collection[str]) -> Iterator[Origin]:
    table = session.manifest.tables[f"graph.{label}"]
    id_column, names = table.key[0], properties(table)
    known_by = ["record_key"]
    if table.element == "edge":
        known_by = [
            n for n in ("edge_id", "source_key", "target_key", "edge_key", "record_key") if n in table.columns
        ]
    wanted = " or ".join(f"{name}::varchar in ({literals(keys)})" for name in known_by)
    values = ", ".join(f"{identifier(name)}::varchar" for name in names)
    session.show(f"graph.{label}")
    shown = session.con.execute(f"""
        select {id_column}, {known_by[0]}::varchar, {values} from graph.{identifier(label)} where {wanted}
        order by 2 limit {MOST_ELEMENTS + 1}""").fetchall()
    if len(shown) > MOST_ELEMENTS:
        raise Refusal(
            f"These keys name more than {MOST_ELEMENTS:,} {label} {table.element}s. Ask about fewer."
        )
    if not shown:
        return

    ids = {element: element for element, *_ in shown}
    if (as_shown := session.shown(label, id_column)).strip('"') != id_column:
        with session.unrestricted(f"graph.{label}") as con:
            pairs = f"select {id_column} as stored, {as_shown} as shown from graph.{identifier(label)}"
            ids = dict(con.execute(f"from ({pairs}) where shown in ({literals(ids)})").fetchall())
    rows = rows_of(session, label, ids, not session.user or session.user.sees_all_records)
    loaded, is_redacted = loads(session, rows), session.user and session.user.is_redacted
    places = defaultdict(list)
    for row in sorted(set(rows), key=_order):
        places[ids[row.element_id], row.property].append(row)

    for element, key, *texts in shown:
        for name, text in zip(names, texts, strict=True):
            if text is None or (text == "[]" and table.columns[name].endswith("[]")):
                continue
            value = Origin(label, key, name, text)
            if not places[element, name]:
                yield value
            for row in places[element, name]:
                found = value._replace(
                    source=row.source, input_table=row.table, column=row.column, line=row.line
                )
                if load := loaded.get(row):
                    found = found._replace(
                        file_sha256=load.sha256, loaded_on=load.business_date, run_id=load.run_id
                    )
                # A file can be named after a person, and its hash confirms a guess of what it holds.
                if is_redacted:
                    yield found._replace(file_sha256=None)
                else:
                    yield found._replace(file=row.file, value=row.item or text)


def _order(row: Row) -> tuple[str, int, str, str]:
    return row.file or "", row.line or 0, row.column or "", row.item or ""


def _golden(session: Session, keys: Collection[str]) -> Iterator[Origin]:
    session.show(f"resolution.entities, graph.{ENTITY}")
    wanted = f"record_key in ({literals(keys)})"
    named = dict(
        session.con.execute(f"select entity_id, record_key from graph.{ENTITY} where {wanted}").fetchall()
    )
    if not named:
        return
    attributes = list(attributes_of(session.manifest.tables["graph.customer"].columns).values())
    entities = session.con.sql(f"from resolution.entities where {is_among('entity_id', named)}")
    kinds = dict(zip(entities.columns, entities.types, strict=True))
    pairs = [
        f"{identifier(column)}::varchar[]"
        if kinds[column].id == "list"
        else f"[{identifier(column)}::varchar]"
        for each in attributes
        for column in (each.column, each.origin)
    ]
    values = [
        (named[entity], each, value, record)
        for entity, *cells in entities.select(", ".join(["entity_id", *pairs])).order("entity_id").fetchall()
        for each, items, records in zip(attributes, cells[::2], cells[1::2], strict=True)
        for value, record in zip(items or [], records or [], strict=False)
        if value is not None
    ]
    members = defaultdict(list)
    for origin in trace(session, "customer", {record for *_, record in values}):
        members[origin.key, origin.property.lower()].append(origin)
    for key, each, value, record in values:
        origins = members[record, each.name]
        exact = [origin for origin in origins if origin.value == value]
        for origin in exact or origins or [Origin(ENTITY, key, each.column, value)]:
            yield origin._replace(type=ENTITY, key=key, property=each.column, value=value, taken_from=record)
