"""Reads a country's English name or ISO 3166 code as its two-letter code."""

from functools import cache

import pyarrow as pa
import pycountry

from fincrime_graph.resolve.matching.normalise import plain

_ISO_FIELDS = ("alpha_2", "alpha_3", "name", "official_name", "common_name")
# Everyday names that ISO 3166 lacks, and the sanctions lists' own.
_OTHER_NAMES = {
    "AE": ["UAE"],
    "BN": ["Brunei"],
    "CD": ["Democratic Republic of the Congo", "DR Congo", "DRC"],
    "CI": ["Ivory Coast"],
    "CV": ["Cape Verde"],
    "GB": ["UK", "Great Britain", "England", "Scotland", "Wales", "Northern Ireland"],
    "HK": ["Hong Kong SAR"],
    "MK": ["Macedonia", "The Former Yugoslav Republic of Macedonia"],
    "MM": ["Burma"],
    "MO": ["Macau"],
    "NL": ["Holland"],
    "PS": ["Palestine", "Palestinian", "West Bank", "Gaza"],
    "RU": ["Russia"],
    "SZ": ["Swaziland"],
    "TL": ["East Timor"],
    "TR": ["Turkey"],
    "VA": ["Vatican", "Holy See"],
    "XK": ["Kosovo", "XK", "XKX"],
}


def country_codes(written: pa.Array) -> pa.Array:
    """Null for a text that names no country."""
    encoded, known = written.dictionary_encode(), _known()
    codes = [known.get(key) for key in _keys(encoded.dictionary)]
    return pa.array(codes, pa.string()).take(encoded.indices)


@cache
def _known() -> dict[str, str]:
    codes = {name: code for code, names in _OTHER_NAMES.items() for name in names}
    for country in pycountry.countries:
        codes |= {getattr(country, field, country.name): country.alpha_2 for field in _ISO_FIELDS}
    return dict(zip(_keys(pa.array(list(codes))), codes.values(), strict=True))


def _keys(names: pa.Array) -> list[str]:
    """The words in any order, so that "Korea, North" is "North Korea"."""
    return [_key(name.split()) for name in plain(names).to_pylist()]


def _key(words: list[str]) -> str:
    if all(len(word) == 1 for word in words):
        return "".join(words)
    # Alone, AND is Andorra and ST is Sao Tome.
    telling = [word for word in words if word not in ("the", "of", "and", "st", "saint")]
    return " ".join(sorted(telling or words))
