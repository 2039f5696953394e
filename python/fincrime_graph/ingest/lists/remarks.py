"""Finds birth dates, weak aliases, countries and identifiers in remarks written as OFAC writes them."""

import re

FACTS = ("weak_aliases", "birth_dates", "identifiers", "countries")

_ALIAS = re.compile(r"[afn]\.k\.a\. '(.+)'")
_BIRTH = re.compile(r"DOB:? (.+)")
_COUNTRY = re.compile(r"(?i:nationality|citizen) (?:of Registration |possibly )?([A-Z].*)")
_BIC = re.compile(r"SWIFT/BIC ([A-Z0-9 ]{8,})")
# Documents have hundreds of labels, which these words and an issuing country in brackets cover between them.
_DOCUMENT = re.compile(
    r"(?i:passport|\bid|\bno\b|number|registr|licen[cs]e|code|card|certificate|currency address)"
    r"|#|^[A-Z. ]{3,}\b|\d\S* \([A-Z]"
)
_NO_DOCUMENT = re.compile(
    r"phone|\b(fax|telex|date|linked to|website|email|sanctions|executive order|pob|model|commercial code)\b",
    re.IGNORECASE,
)
_VALIDITY = re.compile(r"\b(issued|expire[sd]|expiry)\b.*", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(
    r"(?:\b(?P<series>[A-Z]{1,4}(?:-[A-Z])?) )?(?<![\w./-])(?P<number>(?: ?(?=[A-Za-z./-]*\d)[\w./-]+)+)"
)
_SHORTEST_NUMBER = 4
# A document's label and number fit in this. The patterns take the square of a text's length.
_LONGEST_DOCUMENT = 300


def facts(remarks: str) -> dict[str, list[str]]:
    """The values of each of FACTS."""
    found: dict[str, list[str]] = {name: [] for name in FACTS}
    for clause in remarks.strip().removesuffix(".").split(";"):
        clause = clause.strip().removeprefix("alt. ")
        if match := _ALIAS.fullmatch(clause):
            found["weak_aliases"].append(match[1])
        elif match := _BIRTH.fullmatch(clause):
            found["birth_dates"].append(match[1])
        elif match := _COUNTRY.fullmatch(clause):
            found["countries"].append(match[1])
        elif match := _BIC.match(clause):
            found["identifiers"].append(match[1].strip())
        elif _DOCUMENT.search(clause[:_LONGEST_DOCUMENT]) and not _NO_DOCUMENT.search(
            re.split(r"\d", clause)[0]
        ):
            found["identifiers"] += document_numbers(clause)
    return found


def document_numbers(text: str) -> list[str]:
    """The first number in the text, with and without the letters before it, which may be its series."""
    for match in _NUMBER.finditer(_VALIDITY.sub("", text[:_LONGEST_DOCUMENT])):
        number = match["number"].strip(" ./-")
        if len(number) >= _SHORTEST_NUMBER:
            return [number, *([f"{match['series']} {number}"] if match["series"] else [])]
    return []
