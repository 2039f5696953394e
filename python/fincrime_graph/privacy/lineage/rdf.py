"""Origins, sharing and consent as triples in PROV-O and GDPRov, of what one user may see. Needs the extra `rdf`."""

import json
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from pyoxigraph import Literal, NamedNode, Quad

from fincrime_graph.digest import digest
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.lineage.consent import CONSENTS, ENTITY_CONSENTS
from fincrime_graph.privacy.lineage.purposes import PURPOSES
from fincrime_graph.privacy.lineage.sharing import SHARING
from fincrime_graph.privacy.lineage.terms import PREFIXES, iri_text
from fincrime_graph.privacy.lineage.trace import Origin
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.sql import literals

_DOCUMENTS = "inputs.documents"
_EVENT_FIELDS = ("eventType", "componentName", "componentType", "transitUri")


def iri(*parts: object) -> NamedNode:
    return NamedNode(iri_text(*parts))


def origins(session: Session, traced: Collection[Origin]) -> Iterator[Quad]:
    """value → line → file → run, and for a document the events upstream of its line."""
    lines: dict[NamedNode, Origin] = {}
    for label, key in {(each.type, each.key) for each in traced}:
        yield from _said(iri(label, key), "prov:Collection", fcg_type=label, fcg_key=key)
    for each in traced:
        value = iri(each.type, each.key, each.property, digest(each.value)[:16])
        kind = "prov:Entity gdprov:PersonalDataEntity" if each.type in ("customer", ENTITY) else "prov:Entity"
        record = iri("customer", each.taken_from) if each.taken_from else None
        yield from _said(iri(each.type, each.key), prov_hadMember=value)
        yield from _said(value, kind, fcg_property=each.property, prov_value=each.value, fcg_takenFrom=record)
        if each.line is not None:
            line = iri("line", *_file(each), each.line)
            lines[line] = each
            yield from _said(value, prov_wasDerivedFrom=line)
    for line, each in lines.items():
        file, run = iri("file", *_file(each)), iri("run", each.run_id) if each.run_id else None
        source = iri("source", each.source)
        yield from _said(
            line, "prov:Entity", fcg_line=each.line, prov_wasQuotedFrom=file, prov_wasGeneratedBy=run
        )
        yield from _said(
            file, "prov:Entity", fcg_path=each.file, fcg_sha256=each.file_sha256, prov_wasAttributedTo=source
        )
        yield from _said(source, "prov:Agent", rdfs_label=each.source)
        if run:
            kind = "prov:Activity gdprov:DataCollectionActivity"
            yield from _said(
                run, kind, rdfs_label=each.run_id, fcg_businessDate=each.loaded_on, prov_used=file
            )
    for row in _rows(session, "audit.runs", "run_id", {each.run_id for each in lines.values()}):
        times = {"prov_startedAtTime": row["started_at"], "prov_endedAtTime": row["finished_at"]}
        yield from _said(iri("run", row["run_id"]), **times)
    yield from _upstream(session, lines)


def members(session: Session, keys: Collection[str]) -> Iterator[Quad]:
    for row in _rows(session, MEMBERS, "record_key", keys):
        record, person = iri("customer", row["record_key"]), iri("subject", row["entity_id"])
        kind = "prov:Entity gdprov:PersonalDataEntity"
        yield from _said(record, kind, fcg_key=row["record_key"], fcg_about=person)
        yield from _said(person, "prov:Agent gdprov:DataSubject", fcg_entityId=row["entity_id"])
    session.show("config.purposes")
    for purpose, basis, _ in session.con.execute(PURPOSES).fetchall():
        yield from _said(
            iri("purpose", purpose), rdfs_label=purpose, gdprov_hasLegalBasis=iri("basis", basis)
        )
        yield from _said(iri("basis", basis), rdfs_label=basis)


def sharing(session: Session, keys: Collection[str]) -> Iterator[Quad]:
    for row in _rows(session, SHARING, "record_key", keys):
        activity = iri("sharing", row["export_id"] or digest(list(map(str, row.values())))[:16])
        recipient, user = (
            iri("recipient", row["recipient"]),
            row["shared_by"] and iri("user", row["shared_by"]),
        )
        yield from _said(
            activity,
            "prov:Activity gdprov:DataSharingActivity",
            prov_used=iri("customer", row["record_key"]),
            gdprov_hasSharedDataWith=recipient,
            prov_startedAtTime=row["shared_at"],
            prov_wasAssociatedWith=user,
            fcg_command=row["command"],
            fcg_data=row["data"],
            fcg_path=row["source_file"],
            fcg_line=row["source_line"],
        )
        yield from _said(recipient, "prov:Agent", rdfs_label=row["recipient"])
        yield from _purpose(activity, row["purpose"])
        if user:
            yield from _said(user, "prov:Agent", rdfs_label=row["shared_by"])


def consents(session: Session, keys: Collection[str]) -> Iterator[Quad]:
    entities = {row["record_key"]: row["entity_id"] for row in _rows(session, MEMBERS, "record_key", keys)}
    for row in _rows(session, CONSENTS, "record_key", entities):
        event = iri("consent", row["record_key"], row["source"], row["purpose"], row["ts"], row["granted"])
        kind = "gdprov:AcquireConsentActivity" if row["granted"] else "gdprov:WithdrawConsentActivity"
        yield from _said(
            event,
            f"prov:Activity {kind}",
            prov_wasAssociatedWith=iri("subject", entities[row["record_key"]]),
            prov_startedAtTime=row["ts"],
            fcg_record=iri("customer", row["record_key"]),
            fcg_granted=row["granted"],
            fcg_path=row["source_file"],
            fcg_line=row["source_line"],
        )
        yield from _purpose(event, row["purpose"])
    for row in _rows(session, ENTITY_CONSENTS, "entity_id", set(entities.values())):
        if row["granted"]:
            yield from _said(iri("subject", row["entity_id"]), fcg_consentsTo=iri("purpose", row["purpose"]))


def _upstream(session: Session, lines: dict[NamedNode, Origin]) -> Iterator[Quad]:
    """Only the lines that the user was shown by name lead to a document."""
    places = {(each.file, each.file_sha256, each.line): each for each in lines.values() if each.file}
    if not places or _DOCUMENTS not in session.manifest.tables:
        return
    with session.unrestricted(_DOCUMENTS) as con:
        documents = con.execute(f"""
            select distinct source_file, file_sha256, provenance from {_DOCUMENTS}
            where provenance is not null and source_file in ({literals({file for file, _, _ in places})})""").fetchall()
    files = {(file, sha256): iri("file", *_file(each)) for (file, sha256, _), each in places.items()}
    for name, sha256, events in documents:
        if file := files.get((name, sha256)):
            yield from _events(file, sha256, json.loads(events))


def _events(file: NamedNode, sha256: str, events: list[dict[str, Any]]) -> Iterator[Quad]:
    def millis(event: dict[str, Any]) -> int:
        given = event.get("timestampMillis")
        return given if isinstance(given, int) and 0 < given < 2**45 else 0

    last = None
    for number, event in enumerate(sorted(events, key=millis)):
        activity = iri("event", sha256, number)
        fields = {f"fcg_{name}": str(event[name]) for name in _EVENT_FIELDS if event.get(name)}
        time = datetime.fromtimestamp(millis(event) / 1000, UTC) if millis(event) else None
        yield from _said(
            activity, "prov:Activity", prov_startedAtTime=time, prov_wasInformedBy=last, **fields
        )
        last = activity
    yield from _said(file, prov_wasGeneratedBy=last)


def _file(origin: Origin) -> tuple[object, ...]:
    return origin.loaded_on, origin.file or f"{origin.source}:{origin.input_table}"


def _purpose(activity: NamedNode, purpose: str | None) -> Iterator[Quad]:
    if purpose:
        yield from _said(activity, fcg_purpose=iri("purpose", purpose))
        yield from _said(iri("purpose", purpose), rdfs_label=purpose)


def _rows(session: Session, table: str, column: str, values: Iterable[Any]) -> Iterator[dict[str, Any]]:
    session.show(table)
    rows = session.con.sql(f"from {table} where {column} in ({literals([None, *values])})")
    names = rows.columns
    while batch := rows.fetchmany(10_000):
        yield from (dict(zip(names, row, strict=True)) for row in batch)


def _said(subject: NamedNode, classes: str = "", **objects: Any) -> Iterator[Quad]:
    """`prov_used=x` says `prov:used x`. What is None is not said."""
    for name in classes.split():
        yield Quad(subject, _term("rdf:type"), _term(name))
    for name, value in objects.items():
        if value is not None:
            yield Quad(subject, _term(name.replace("_", ":", 1)), _object(value))


def _term(name: str) -> NamedNode:
    prefix, _, local = name.partition(":")
    return NamedNode(PREFIXES[prefix] + local)


def _object(value: NamedNode | date | str | int) -> NamedNode | Literal:
    if isinstance(value, datetime):
        return Literal(value.replace(tzinfo=UTC).isoformat(), datatype=_term("xsd:dateTime"))
    if isinstance(value, date):
        return Literal(value.isoformat(), datatype=_term("xsd:date"))
    return value if isinstance(value, NamedNode) else Literal(value)
