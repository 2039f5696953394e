"""An invented leak in the layout of ICIJ's Offshore Leaks, with entries planted to resemble customers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.population import PARTY, Population, is_firm, outsiders
from fincrime_graph.synthetic.records import Records
from fincrime_graph.synthetic.text import Text, dates, digits, join, pick, when
from fincrime_graph.synthetic.words import words

_TAIL = "sourceID valid_until note"
HEADERS = {
    "nodes-entities": "node_id name original_name former_name jurisdiction jurisdiction_description "
    "company_type address internal_id incorporation_date inactivation_date struck_off_date dorm_date status "
    f"service_provider ibcRUC country_codes countries {_TAIL}",
    "nodes-officers": f"node_id name countries country_codes {_TAIL}",
    "nodes-intermediaries": f"node_id name status internal_id address countries country_codes {_TAIL}",
    "nodes-others": "node_id name type incorporation_date struck_off_date closed_date jurisdiction "
    f"jurisdiction_description countries country_codes {_TAIL}",
    "nodes-addresses": f"node_id address name countries country_codes {_TAIL}",
    "relationships": "node_id_start node_id_end rel_type link status start_date end_date sourceID",
}
ENTITY, OFFICER, INTERMEDIARY, OTHER = range(4)
_KINDS = np.array([ENTITY, OFFICER, INTERMEDIARY, OTHER] + [ENTITY, OFFICER] * 18)  # repeats down the entries
_FIRST_ENTRY, _FIRST_ADDRESS = 100_000_000, 200_000_000
_COPY = PARTY - 1


class Leak:
    """A batch of the leak's entries. `founding` holds the bank's records on day 0."""

    def __init__(self, population: Population, entries: Ints, count: int, founding: Ints) -> None:
        self._population, self._entries = population, entries
        self._dice = dice = population.dice(entries)
        self._kind = kind = _KINDS[entries % len(_KINDS)]
        self._bearer = (kind == OFFICER) & dice.chance("bearer", 0.12)

        firms, people = founding[is_firm(founding)], founding[~is_firm(founding)]
        customer = people[dice.below("person", len(people))]
        if len(firms):
            customer = np.where(kind == OFFICER, customer, firms[dice.below("firm", len(firms))])
        self._customer = customer
        planted = (kind <= OFFICER) & ~self._bearer & (is_firm(customer) == (kind == ENTITY))
        planted &= dice.chance("planted", min(0.2, (8 + 0.01 * min(count, population.size)) / count))
        how = dice.weighted("how planted", [2, 1, 1])
        self._by_name, self._by_address = planted & (how < 2), planted & (how != 1)
        self._has_address = self._by_address | (
            ~self._bearer & (kind <= OFFICER) & dice.chance("housed", 0.5)
        )

    def links(self) -> pa.Table:
        """The entries that carry a customer's name, and the addresses that are a customer's."""
        named, housed = self._by_name, self._by_address
        nodes = np.concatenate([_FIRST_ENTRY + self._entries[named], _FIRST_ADDRESS + self._entries[housed]])
        customers = np.concatenate([self._customer[named], self._customer[housed]])
        return pa.table(
            {
                "record_key": join("bank:", self._population.customer_ids(customers)),
                "party_id": customers // PARTY,
                "external_key": join("icij:", digits(nodes)),
                "resembles": pick(["name", "address"], nodes >= _FIRST_ADDRESS),
            }
        )

    def _date(self, days: Ints) -> Text:
        return pc.ascii_upper(pc.strftime(dates(self._population.start, days), "%d-%b-%Y", locale="C"))

    def files(self) -> Iterator[tuple[str, pa.Table]]:
        population, dice, kind, entries = self._population, self._dice, self._kind, self._entries
        stranger = outsiders(entries * 2 + 1, (kind != OFFICER) | dice.chance("corporate officer", 0.15))
        known = self._customer // PARTY * PARTY + _COPY
        name = Records(population, np.where(self._by_name, known, stranger + _COPY)).names()[0]
        name = when(dice.chance("leak capitals", 0.6), pc.utf8_upper(name), name)
        resident = Records(population, np.where(self._by_address, known, stranger + _COPY))
        haven = dice.zipf("haven", len(words("offshore")), 1)
        formed, struck_off = -3_300 - dice.below("formed", 9_000), dice.chance("struck off", 0.4)
        columns = {
            "node_id": digits(_FIRST_ENTRY + entries),
            "name": when(self._bearer, "THE BEARER", name),
            "original_name": name,
            "jurisdiction": words("offshore").take(haven),
            "jurisdiction_description": words("offshore", 1).take(haven),
            "address": when(self._has_address | (kind == INTERMEDIARY), resident.address_line()),
            "internal_id": digits(entries + 1),
            "incorporation_date": self._date(formed),
            "struck_off_date": when(struck_off, self._date(formed + dice.below("lasted", 3_000))),
            "status": pick(["Active", "Defaulted"], struck_off),
            "countries": when(self._bearer, None, pick(["United Kingdom", "United States"], resident.us)),
            "country_codes": when(self._bearer, None, pick(["GBR", "USA"], resident.us)),
            "sourceID": pa.repeat("Invented Papers", len(entries)),
        }
        for number, file in enumerate(list(HEADERS)[: OTHER + 1]):
            yield file, _shaped(file, columns).filter(kind == number)
        address = digits(_FIRST_ADDRESS + entries)
        addresses = _shaped("nodes-addresses", columns | {"node_id": address, "name": None})
        yield "nodes-addresses", addresses.filter(self._has_address)

        # Ties point back to earlier entries, so they exist however many entries there are.
        cycle = len(_KINDS)
        agent = _FIRST_ENTRY + dice.zipf("agent", entries // cycle + 1, 2) * cycle + INTERMEDIARY
        entity, node = digits(_FIRST_ENTRY + entries - 1), columns["node_id"]
        role = dice.choose("role", {"shareholder of": 6, "director of": 3, "beneficiary of": 1})
        for rows, start, end, rel_type, link in (
            (kind == OFFICER, node, entity, "officer_of", role),
            (
                (kind == ENTITY) & (entries % cycle > 0),
                digits(agent),
                node,
                "intermediary_of",
                "intermediary of",
            ),
            (self._has_address, node, address, "registered_address", "registered address"),
        ):
            ties = {
                "node_id_start": start,
                "node_id_end": end,
                "rel_type": pa.repeat(rel_type, len(entries)),
                "link": pa.repeat(link, len(entries)) if isinstance(link, str) else link,
                "start_date": when(kind == OFFICER, columns["incorporation_date"]),
                "sourceID": columns["sourceID"],
            }
            yield "relationships", _shaped("relationships", ties).filter(rows)


def _shaped(file: str, columns: dict[str, Text | None]) -> pa.Table:
    """The file's columns in their published order, empty where there is no value."""
    empty = pa.nulls(len(columns["sourceID"] or ()), pa.string())
    return pa.table({name: columns.get(name) or empty for name in HEADERS[file].split()})
