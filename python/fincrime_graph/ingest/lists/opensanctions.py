"""OpenSanctions' two exports: the simplified CSV, and FollowTheMoney entities as JSON lines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import Rows, opened, read_delimited
from fincrime_graph.ingest.lists.records import ENTRIES, Record, as_rows, one_line

MAX_ENTITY_CHARACTERS = 2**24

_KINDS = {
    "person": "person",
    "company": "organisation",
    "organization": "organisation",
    "publicbody": "organisation",
    "vessel": "vessel",
    "airplane": "aircraft",
    "legalentity": None,
    "cryptowallet": None,
}
# FollowTheMoney's risk topics. The others, such as fin.bank and gov.soe, only say what a party is.
_RISK = re.compile(
    r"(crime|sanction|export|invest|mare|reg|debarment|wanted|poi)(\..*)?"
    r"|corp\.(clone|disqual)|geo\.risk|role\.(pep|rca|oligarch)(\..*)?"
)
_CSV_COLUMNS = {
    "id": "entry_id",
    "schema": "kind",
    "name": "name",
    "aliases": "aliases",
    "birth_date": "birth_dates",
    "countries": "countries",
    "addresses": "addresses",
    "identifiers": "identifiers",
    "program_ids": "programs",
    "dataset": "note",
}
_NAME_PARTS = ("firstName", "middleName", "fatherName", "lastName")
_PROPERTIES = {
    "aliases": "name alias previousName",
    "weak_aliases": "weakAlias abbreviation",
    "birth_dates": "birthDate",
    "countries": "country nationality citizenship jurisdiction mainCountry flag",
    "addresses": "address",
    "programs": "programId",
    "identifiers": (
        "idNumber passportNumber socialSecurityNumber taxNumber vatCode registrationNumber innCode ogrnCode "
        "okpoCode uscCode leiCode dunsCode swiftBic imoNumber mmsi callSign serialNumber publicKey "
        "cryptoAddress licenseNumber crsNumber uniqueEntityId npiCode"
    ),
}


def read_csv(path: Path, where: str, encoding: str) -> Rows:
    rows = read_delimited(path, _CSV_COLUMNS, where, encoding)
    if missing := [name for name in ("id", "name") if name not in rows.columns]:
        raise Refusal(f"{where} lacks the column {missing[0]}. Land targets.simple.csv as it is published.")
    absent = pa.chunked_array([pa.nulls(len(rows.lines), pa.string())])
    columns = {ours: rows.columns.get(theirs, absent) for theirs, ours in _CSV_COLUMNS.items()}
    schemas = pc.index_in(pc.ascii_lower(columns["kind"]), pa.array(_KINDS.keys()))
    return replace(rows, columns=columns | {"kind": pc.take(pa.array(_KINDS.values()), schemas)})


@dataclass(frozen=True)
class _Entity:
    line: int
    schema: str
    fields: dict[str, Any]

    def values(self, names: str) -> list[str]:
        return [value for name in names.split() for value in self.fields["properties"].get(name, [])]

    @property
    def is_listed(self) -> bool:
        """An export also holds unlisted neighbours, which are no target and have no risk topic."""
        is_risk = any(map(_RISK.fullmatch, self.values("topics")))
        return self.schema in _KINDS and bool(self.fields.get("target", True) or is_risk)


def read_ftm(path: Path, where: str, encoding: str) -> Rows:
    """Addresses and documents are entities of their own, anywhere in the file, so it is read twice."""
    addresses, documents = {}, defaultdict[str, list[str]](list)
    for entity in _entities(path, where, encoding):
        if entity.schema == "address":
            parts = one_line(entity.values("postOfficeBox street street2 city postalCode region state"))
            addresses[entity.fields["id"]] = entity.values("full") or [parts]
        elif entity.schema in ("passport", "identification"):
            for holder in entity.values("holder"):
                documents[holder] += entity.values("number passportNumber personalNumber")
    listed = (entity for entity in _entities(path, where, encoding) if entity.is_listed)
    return as_rows((_entry(entity, addresses, documents) for entity in listed), ENTRIES)


def _entry(entity: _Entity, addresses: dict[str, list[str]], documents: dict[str, list[str]]) -> Record:
    lists = {column: entity.values(names) for column, names in _PROPERTIES.items()}
    lists["addresses"] += [text for id in entity.values("addressEntity") for text in addresses.get(id, [])]
    lists["identifiers"] += documents.get(entity.fields["id"], [])
    if not lists["aliases"]:
        lists["aliases"] = [" ".join(value for part in _NAME_PARTS for value in entity.values(part)[:1])]
    caption = entity.fields.get("caption")
    name = caption if caption in lists["aliases"] else min(lists["aliases"])
    return lists | {
        "line": entity.line,
        "entry_id": entity.fields["id"],
        "kind": _KINDS[entity.schema],
        "name": name or min(lists["identifiers"] + lists["weak_aliases"], default=None),
        "aliases": [alias for alias in lists["aliases"] if alias != name],
        "note": one_line(sorted(entity.values("topics"))),
    }


def _entities(path: Path, where: str, encoding: str) -> Iterator[_Entity]:
    """A damaged line stops the file: it has no id by which its entry could keep its last version."""
    with opened(path, where, encoding) as stream:
        for line, text in enumerate(iter(lambda: stream.readline(MAX_ENTITY_CHARACTERS), ""), 1):
            if not (text := text.lstrip("\ufeff").strip()):
                continue
            try:
                fields = json.loads(text)
                if "\\ud" in text or "\\uD" in text:
                    # An escape can give half a character, which cannot be stored.
                    fields = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
            except (ValueError, RecursionError):
                fields = None
            if not _is_entity(fields):
                raise Refusal(
                    f"{where} is truncated or damaged: line {line} is not one FollowTheMoney entity in JSON, "
                    f"of at most {MAX_ENTITY_CHARACTERS:,} characters. Land entities.ftm.json as it is published."
                )
            yield _Entity(line, fields["schema"].lower(), fields)


def _is_entity(fields: object) -> bool:
    match fields:
        case {"id": str(), "schema": str(), "properties": dict(properties)}:
            return all(
                isinstance(values, list) and all(isinstance(value, str) for value in values)
                for values in properties.values()
            )
    return False
