"""The bank's other systems, which know some of its customers and some strangers, and send documents."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pyarrow as pa

from fincrime_graph.synthetic import books
from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.population import OUTSIDE_COPY, PARTY, Population, in_firm_group, outsiders
from fincrime_graph.synthetic.records import Records
from fincrime_graph.synthetic.text import digits, join

# The share of the bank's people that each system knows.
SHARES = {"crm": 0.3, "shop": 0.2, "campaign": 0.1}
STRANGERS = 0.1
PARTIES_A_FILE = 10_000

Party = dict[str, Any]


def known(population: Population, founding: Ints, source: str) -> pa.Table:
    """The `id` of each party of a system, and the bank's first `record` of it."""
    people = founding[(founding % PARTY == 0) & ~in_firm_group(founding)]
    # The first draw is the same for every system, so that some people are in all three.
    dice, share = population.dice(people), SHARES[source]
    people = people[dice.chance("in other systems", 0.4) & dice.chance(f"in {source}", share / 0.4)]
    numbers = np.arange(int(len(people) * STRANGERS))
    records = np.concatenate([people, outsiders(numbers, np.zeros(len(numbers), bool))])
    ids = join(source[0].upper(), digits(population.dice(records).scrambled(f"{source} id", 40), 13))
    return pa.table({"id": ids, "record": records}).sort_by("id")


def files(population: Population, founding: Ints, source: str, day: int) -> Iterator[tuple[str, bytes]]:
    """On day 0 every party, in the system's own spelling. Later, those who moved, married or changed phone."""
    parties, today = known(population, founding, source), population.start + timedelta(day)
    if day:
        parties = parties.filter(Records(population, parties["record"].to_numpy(), day).changed_on == day)
    copy = 0 if day else OUTSIDE_COPY + list(SHARES).index(source)
    for number, batch in enumerate(parties.to_batches(PARTIES_A_FILE) if len(parties) else [], 1):
        records = batch["record"].to_numpy()
        written = books.customers(population, records + copy, day).append_column("id", batch["id"])
        consents = population.dice(records).chance(f"{source} consent {day}", 0.7)
        rows = written.append_column("consents", pa.array(consents)).to_pylist()
        pattern, write = _WRITERS[source]
        name, content = pattern.format(number), write(rows, today)
        yield name, content
        yield (
            f"{name}.provenance.json",
            json.dumps(_events(source, name, len(content), today), indent=1).encode(),
        )


def _element(parent: Element, tag: str, **values: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in values.items():
        if value is not None:
            SubElement(element, name).text = str(value)
    return element


def _xml(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _pick(party: Party, *columns: str, **renamed: str) -> Party:
    names = {column: column for column in columns} | renamed
    return {name: party[column] for name, column in names.items() if party[column] is not None}


def _crm(parties: list[Party], today: date) -> bytes:
    root = Element("contacts", exported=str(today))
    for party in parties:
        details = _pick(party, "gender", "phone", "email", "occupation", "jurisdiction", "business_domains")
        contact = _element(
            root, "contact", **_pick(party, "updated_at", birthDate="date_of_birth"), **details
        )
        contact.set("id", party["id"])
        _element(contact, "name", **_pick(party, full="full_name", given="given_name", family="family_name"))
        _element(contact, "address", **_pick(party, "city", "postcode", "country", street="address"))
    return _xml(root)


def _shop(parties: list[Party], today: date) -> bytes:
    def line(party: Party) -> str:
        customer = _pick(
            party, "id", "email", "phone", "jurisdiction", "business_domains", dob="date_of_birth"
        )
        customer |= _pick(party, name="full_name", firstName="given_name", lastName="family_name")
        customer["address"] = _pick(party, "city", "country", line1="address", zip="postcode")
        customer["consents"] = {"newsletter": party["consents"]}
        return json.dumps({"placed": str(today), "customer": customer}, ensure_ascii=False) + "\n"

    return "".join(map(line, parties)).encode()


def _campaign(parties: list[Party], today: date) -> bytes:
    root = Element("campaign", name="Winter savings")
    for party in parties:
        name = _pick(
            party, name="full_name", forename="given_name", surname="family_name", dob="date_of_birth"
        )
        details = _pick(party, "id", "email", "postcode", "jurisdiction", "business_domains")
        recipient = _element(root, "recipient", **details, **name)
        consent = SubElement(recipient, "consent", purpose="marketing", date=str(today))
        consent.text = "yes" if party["consents"] else "no"
    return _xml(root)


_WRITERS = {
    "crm": ("contacts-{:04}.xml", _crm),
    "shop": ("orders-{:04}.jsonl", _shop),
    "campaign": ("recipients-{:04}.xml", _campaign),
}


def _events(source: str, name: str, size: int, today: date) -> list[dict[str, object]]:
    steps = [("RECEIVE", "GetSFTP", f"sftp://{source}.example/out"), ("SEND", "PutFile", "file:/landing")]
    start = datetime.combine(today, time(22), UTC)
    return [
        {
            "eventId": f"{source}-{today}-{name}-{number}",
            "eventOrdinal": number,
            "eventType": kind,
            "timestampMillis": int(start.timestamp() + number) * 1000,
            "timestamp": f"{start + timedelta(seconds=number):%Y-%m-%dT%H:%M:%S}.000Z",
            "componentType": component,
            "componentName": f"{component} {source}",
            "entityId": f"{source}-{today}-{name}",
            "entityType": "org.apache.nifi.flowfile.FlowFile",
            "entitySize": size,
            "updatedAttributes": {"filename": name},
            "transitUri": f"{place}/{name}",
        }
        for number, (kind, component, place) in enumerate(steps)
    ]
