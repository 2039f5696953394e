"""Records as the hashes of their values: all that finding candidates and counting values need.

In a table, each part's first term has a column, and a record's further terms are in the list `more`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import Array, Lists, firsts, pack, unpack

_PLACE = (
    "identifier",
    "phone",
    "email",
    "postcode",
    "postcode district",
    "city",
    "address",
    "address street",
)
_NAME = ("given_name", "given_name start", "middle_name", "family_name", "family_name start", "generation")
_FIRM = [f"organisation_name{form}" for form in ("", " start", " first word", " word", " any word")]
# A part is an attribute, or a loose form of one.
PARTS = {
    "person": (*_NAME, "gender", "occupation", "birth_date", "birth_date year", "birth_date day", *_PLACE),
    "organisation": (*_PLACE, *_FIRM, "number", "legal_form"),
}
COLUMNS = list(dict.fromkeys(part for parts in PARTS.values() for part in parts))
SCHEMA = pa.schema(dict.fromkeys(COLUMNS, pa.int32()) | {"more": pa.list_(pa.int64())})


@dataclass(frozen=True)
class Terms:
    kind: str
    count: int
    parts: dict[str, Held]

    @classmethod
    def from_table(cls, kind: str, table: pa.Table) -> "Terms":
        more = table["more"].combine_chunks()
        holders, (columns, further) = (
            pc.list_parent_indices(more).to_numpy(),
            unpack(more.flatten().to_numpy()),
        )
        parts = {}
        for part in PARTS[kind]:
            its = columns == COLUMNS.index(part)
            parts[part] = Held.of_first(table[part].to_numpy(), holders[its], further[its])
        return cls(kind, len(table), parts)

    def to_table(self) -> pa.Table:
        none = np.full(self.count, -1, np.int32)
        columns = [self.parts[part].first if part in self.parts else none for part in COLUMNS]
        holders: list[Array] = [np.zeros(0, np.int32)]
        further: list[Array] = [np.zeros(0, np.int64)]
        for part, held in self.parts.items():
            if held.lists.sizes.max() > 1:
                later = np.flatnonzero(~firsts(held.owners))
                holders.append(held.owners[later])
                further.append(pack(np.full(len(later), COLUMNS.index(part)), held.lists.items[later]))
        order = np.argsort(owners := np.concatenate(holders), kind="stable")
        more = Lists.of(owners[order], np.concatenate(further)[order], self.count)
        return pa.table([*columns, pa.ListArray.from_arrays(more.offsets, more.items)], schema=SCHEMA)
