"""The UN Security Council's consolidated list, as XML."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import Rows, opened
from fincrime_graph.ingest.lists.births import periods
from fincrime_graph.ingest.lists.records import ENTRIES, Record, as_rows, one_line
from fincrime_graph.ingest.lists.remarks import document_numbers

_KINDS = {"INDIVIDUAL": "person", "ENTITY": "organisation"}
_NAME_PARTS = ("FIRST_NAME", "SECOND_NAME", "THIRD_NAME", "FOURTH_NAME")
_ADDRESS_PARTS = ("STREET", "CITY", "STATE_PROVINCE", "ZIP_CODE")
_BRACKETED = re.compile(r"\(([^()]*)\)")


def read_xml(path: Path, where: str, encoding: str) -> Rows:
    root = _parse(path, where, encoding)
    if root.tag != "CONSOLIDATED_LIST":
        raise Refusal(f"{where} is not the UN's consolidated list: it has no CONSOLIDATED_LIST. Replace it.")
    return as_rows((_entry(party) for party in root.iterfind("*/*") if party.tag in _KINDS), ENTRIES)


def _parse(path: Path, where: str, encoding: str) -> Element:
    """Each element has its line as its only attribute."""

    def refuse_doctype(*_: object) -> None:
        raise Refusal(f"{where} has a DOCTYPE, which could declare entities. The UN's file has none: use it.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda tag, _: builder.start(tag, {"line": str(parser.CurrentLineNumber)})
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        with opened(path, where, encoding) as stream:
            parser.Parse(stream.read().lstrip("\ufeff"), True)
    except expat.ExpatError as error:
        raise Refusal(f"{where} is truncated or is not XML ({error}). Have it sent again.") from None
    return builder.close()


def _texts(element: Element, *paths: str) -> list[str]:
    found = (" ".join((child.text or "").split()) for path in paths for child in element.iterfind(path))
    return [text for text in found if text]


def _entry(party: Element) -> Record:
    tag = party.tag
    name = " ".join(_texts(party, *_NAME_PARTS))
    good, weak = [name, *_texts(party, "NAME_ORIGINAL_SCRIPT")], list[str]()
    for alias in party.iterfind(f"{tag}_ALIAS"):
        is_weak = [quality.lower() for quality in _texts(alias, "QUALITY")] == ["low"]
        (weak if is_weak else good).extend(_texts(alias, "ALIAS_NAME"))
    if tag == "ENTITY":
        weak += [short for text in good for short in re.findall(r"\(([A-Z][A-Z-]{2,})\)$", text)]
    births = [birth for element in party.iterfind(f"{tag}_DATE_OF_BIRTH") for birth in _births(element)]
    documents = _texts(party, f"{tag}_DOCUMENT/NUMBER")
    return {
        "line": int(party.attrib["line"]),
        "entry_id": " ".join(_texts(party, "DATAID")),
        "kind": _KINDS[tag],
        "name": name,
        "aliases": [each for text in good for each in _names(text) if each != name],
        "weak_aliases": [each for text in weak for each in _names(text)],
        "birth_dates": births + _texts(party, f"{tag}_ALIAS/DATE_OF_BIRTH"),
        "identifiers": [number for text in documents for number in document_numbers(text)],
        "countries": _texts(party, "NATIONALITY/VALUE", f"{tag}_ADDRESS/COUNTRY"),
        "addresses": [
            one_line(_texts(address, *_ADDRESS_PARTS, "COUNTRY"))
            for address in party.iterfind(f"{tag}_ADDRESS")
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
