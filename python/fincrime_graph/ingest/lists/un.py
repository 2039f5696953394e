"""The UN Security Council's consolidated list, as XML."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.envelope import MAX_BYTES
from fincrime_graph.ingest.documents.trees import BadDocument, Node, format_of, parse, plain
from fincrime_graph.ingest.landing.delimited import Rows, opened
from fincrime_graph.ingest.lists.births import periods
from fincrime_graph.ingest.lists.records import ENTRIES, Record, as_rows, one_line
from fincrime_graph.ingest.lists.remarks import document_numbers

_KINDS = {"individual": "person", "entity": "organisation"}
_NAME_PARTS = ("FIRST_NAME", "SECOND_NAME", "THIRD_NAME", "FOURTH_NAME")
_ADDRESS_PARTS = ("STREET", "CITY", "STATE_PROVINCE", "ZIP_CODE")
_BRACKETED = re.compile(r"\(([^()]*)\)")


def read_xml(path: Path, where: str, encoding: str) -> Rows:
    with opened(path, where, encoding) as stream:
        data = stream.read(MAX_BYTES + 1).removeprefix("\ufeff").encode()
    try:
        if len(data) > MAX_BYTES:
            raise BadDocument(f"it is larger than {MAX_BYTES // 2**20} MB")
        roots = _all(parse(data), "CONSOLIDATED_LIST") if format_of(data) == "xml" else []
    except BadDocument as problem:
        raise Refusal(f"{where} was not read: {problem}. Land the UN's file as it is published.") from None
    if not roots:
        raise Refusal(f"{where} is not the UN's consolidated list: it has no CONSOLIDATED_LIST. Replace it.")
    return as_rows(_entries(roots[0], data), ENTRIES)


def _entries(root: Element, data: bytes) -> Iterator[Record]:
    line, counted = 1, 0
    for party in cast(list[Node], root.findall("*/*")):
        if party.tag in _KINDS:
            line, counted = line + data.count(b"\n", counted, party.start), party.start
            yield {"line": line, **_entry(party)}


def _all(element: Element, path: str) -> list[Element]:
    return element.findall("/".join(map(plain, path.split("/"))))


def _texts(element: Element, *paths: str) -> list[str]:
    found = (" ".join((child.text or "").split()) for path in paths for child in _all(element, path))
    return [text for text in found if text]


def _entry(party: Element) -> Record:
    tag = party.tag.upper()
    name = " ".join(_texts(party, *_NAME_PARTS))
    good, weak = [name, *_texts(party, "NAME_ORIGINAL_SCRIPT")], list[str]()
    for alias in _all(party, f"{tag}_ALIAS"):
        is_weak = [quality.lower() for quality in _texts(alias, "QUALITY")] == ["low"]
        (weak if is_weak else good).extend(_texts(alias, "ALIAS_NAME"))
    if tag == "ENTITY":
        weak += [short for text in good for short in re.findall(r"\(([A-Z][A-Z-]{2,})\)$", text)]
    births = [birth for element in _all(party, f"{tag}_DATE_OF_BIRTH") for birth in _births(element)]
    documents = _texts(party, f"{tag}_DOCUMENT/NUMBER")
    return {
        "entry_id": " ".join(_texts(party, "DATAID")),
        "kind": _KINDS[party.tag],
        "name": name,
        "aliases": [each for text in good for each in _names(text) if each != name],
        "weak_aliases": [each for text in weak for each in _names(text)],
        "birth_dates": births + _texts(party, f"{tag}_ALIAS/DATE_OF_BIRTH"),
        "identifiers": [number for text in documents for number in document_numbers(text)],
        "countries": _texts(party, "NATIONALITY/VALUE", f"{tag}_ADDRESS/COUNTRY"),
        "addresses": [
            one_line(_texts(address, *_ADDRESS_PARTS, "COUNTRY"))
            for address in _all(party, f"{tag}_ADDRESS")
            if _texts(address, *_ADDRESS_PARTS)
        ],
        "programs": _texts(party, "UN_LIST_TYPE"),
        "note": " ".join(_texts(party, "REFERENCE_NUMBER", "COMMENTS1")),
    }


def _names(text: str) -> Iterator[str]:
    """One element may hold several names, a comment in brackets, or the name again in its own script."""
    for inside in _BRACKETED.findall(text):
        if not re.search("[A-Za-z0-9]", inside):
            yield inside
    for name in re.split(r";|\b[a-z]\) ", _BRACKETED.sub(" ", text)):
        yield " ".join(name.partition(", born ")[0].split())


def _births(birth: Element) -> list[str]:
    dates = _texts(birth, "DATE", "YEAR")
    if years := _texts(birth, "FROM_YEAR", "TO_YEAR"):
        dates.append(" to ".join(years))
    # A month without a day is given only in the note.
    for note in [] if dates else _texts(birth, "NOTE"):
        dates += [note] if periods(note) else list(filter(periods, re.findall(r"\b\d{4}\b", note)))
    is_circa = _texts(birth, "TYPE_OF_DATE") == ["APPROXIMATELY"]
    return [f"circa {text}" if is_circa else text for text in dates]
