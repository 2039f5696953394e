"""Finds nodes by an identifier, however it is spaced."""

import re
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.explore.investigate.packed import Lookup, Packed
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.normalise import Normaliser, letters

_PHONES = ("phone", "other_phones")
# These are searched in any node type that has them.
_COLUMNS = (
    *("record_key", "national_id", "other_identifiers", "identifiers", "email", "other_emails", *_PHONES),
    *("card_number", "counterparty_account_id", "bic", "address", "other_addresses", "addresses"),
)
_PSEUDONYM = "^[0-9a-f]{16}$"
_INTERNATIONAL = r"^\W*(\+|00)"
_TYPED_PHONE = re.compile(r"[\d\W]+((x|ext)\W*\d+)?", re.IGNORECASE)
# Some countries' numbers are shorter than the end by which phones are compared, and so end in their country code.
_SHORT_PHONE = 8


class IdentifierIndex:
    def __init__(self, nodes: Mapping[str, Packed], normaliser: Normaliser) -> None:
        self._nodes, self._normaliser = nodes, normaliser
        self._lookups = {
            (node_type, column): Lookup(self._forms(rows, column), len(rows))
            for node_type, rows in nodes.items()
            for column in _COLUMNS
            if column in rows.schema.names
        }

    def find(self, text: str) -> Iterator[tuple[str, str, Array]]:
        """Each node type and column, with the rows that hold the text."""
        typed = pa.array([text])
        forms = letters(typed).to_pylist()
        phones = self._typed_phones(text) if _TYPED_PHONE.fullmatch(text) else []
        for (node_type, column), lookup in self._lookups.items():
            yield node_type, column, lookup.rows(forms + phones)
            if column == "record_key" and ":" in text:
                rows = lookup.rows(letters(_without_source(typed)).to_pylist())
                keys = [row["record_key"] for row in self._nodes[node_type].take(rows.tolist())]
                same = pc.equal(letters(pa.array(keys, pa.string())), forms[0])
                yield node_type, column, rows[same.to_numpy(False)]

    def _forms(self, rows: Packed, column: str) -> Iterator[tuple[pa.Array, Array]]:
        for values, owners in rows.texts(column):
            whole = letters(_without_source(values) if column == "record_key" else values)
            yield _where(pc.not_equal(whole, ""), whole, owners)
            if column in _PHONES:
                (ends,) = self._normaliser.phone(values)
                is_phone = pc.and_not(pc.not_equal(ends, ""), pc.match_substring_regex(values, _PSEUDONYM))
                yield _where(is_phone, pc.binary_replace_slice(ends, 0, 0, "phone "), owners)
                is_long = pc.and_(is_phone, pc.match_substring_regex(values, _INTERNATIONAL))
                yield _where(is_long, pc.binary_replace_slice(ends, 0, -_SHORT_PHONE, "short "), owners)

    def _typed_phones(self, text: str) -> list[str]:
        end = self._normaliser.phone(pa.array([text]))[0][0].as_py()
        if re.match(_INTERNATIONAL, text):
            return [f"phone {end}", f"phone {end[-_SHORT_PHONE:]}", f"phone 0{end[-_SHORT_PHONE:]}"]
        return [f"phone {end}", f"short {end.removeprefix('0')}"]


def _without_source(keys: pa.Array) -> pa.Array:
    # A pattern would take several times as long.
    parts = pc.split_pattern(keys, ":", max_splits=1)
    return parts.values.take(parts.offsets.to_numpy()[1:] - 1)


def _where(is_kept: pa.Array, forms: pa.Array, owners: Array) -> tuple[pa.Array, Array]:
    return forms.filter(is_kept), owners[is_kept.to_numpy(False)]
