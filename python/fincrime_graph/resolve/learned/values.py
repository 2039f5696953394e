"""Which values each record or entity holds, as numbers into a vocabulary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, firsts, pack, ranks, unpack

# An entity is compared by its most used values. Past this many, further spellings add only time.
MOST_VALUES = 24


@dataclass(frozen=True)
class Held:
    """The values of each *unit*: a record, or the pooled records of an entity."""

    lists: Lists
    # For each item of `lists`, how many of the unit's records have it. None when units are records.
    uses: Array | None = None
    # And that as a share of the uses of the unit's most used value.
    shares: Array | None = None

    @classmethod
    def of(cls, owners: Array, codes: Array, count: int) -> "Held":
        """From pairs in any order. A negative code is a blank."""
        owners, codes = owners[codes >= 0], codes[codes >= 0]
        if not np.all(owners[1:] > owners[:-1]):
            owners, codes = unpack(distinct(pack(owners, codes)))
        return cls(Lists.of(owners, codes, count))

    @classmethod
    def of_first(cls, first: Array, owners: Array, further: Array) -> "Held":
        """From each unit's first value or -1, and its further values in order."""
        filled = first >= 0
        items, sizes = first[filled], filled.astype(np.int32)
        if len(owners):
            items = np.insert(items, np.cumsum(sizes)[owners], further)
            np.add.at(sizes, owners, 1)
        held = cls(Lists(np.append(np.int32(0), np.cumsum(sizes, dtype=np.int32)), items))
        held.__dict__["first"] = first
        return held

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.lists.sizes), dtype=np.int32), self.lists.sizes)

    @cached_property
    def first(self) -> Array:
        """Each unit's first value, or -1."""
        return np.where(
            self.lists.sizes > 0, np.append(self.lists.items, np.int32(-1))[self.lists.offsets[:-1]], -1
        )

    @property
    def fill_rate(self) -> float:
        return round(float(np.mean(self.lists.sizes > 0)), 4)

    def mapped(self, codes: Array | Lists) -> "Held":
        """With each value replaced by another, or by several."""
        if isinstance(codes, Lists):
            origin, several = codes.expand(self.lists.items)
            return Held.of(self.owners[origin], several, len(self.lists.sizes))
        return Held.of(self.owners, codes[self.lists.items], len(self.lists.sizes))

    def limited(self, terms: Array) -> "Held":
        """Without the values past the limit. Their `terms` choose, since codes depend on the other records."""
        if self.lists.sizes.max(initial=0) <= MOST_VALUES:
            return self
        codes = self.lists.items[np.lexsort((terms[self.lists.items], self.owners))]
        keep = ranks(self.owners) < MOST_VALUES
        return Held.of(self.owners[keep], codes[keep], len(self.lists.sizes))

    def pooled(self, units: Array, records: Array, count: int, terms: Array, vague: Array | None) -> "Held":
        """The values of `count` units, of which `units[i]` holds `records[i]`.

        A `vague` value, such as an initial, is dropped where there is a better one: it would agree with anyone.
        """
        origin, codes = self.lists.expand(records)
        pairs = np.sort(pack(units[origin], codes))
        starts = np.flatnonzero(firsts(pairs))
        uses = np.diff(starts, append=len(pairs))
        owners, codes = unpack(pairs[starts])
        keep = np.ones(len(owners), bool)
        if vague is not None:
            keep = ~vague[codes] | (np.bincount(owners[~vague[codes]], minlength=count) == 0)[owners]
        if len(owners) and np.bincount(owners).max() > MOST_VALUES:
            most_used_first = np.lexsort((terms[codes], -uses, owners))
            keep[most_used_first] &= ranks(owners) < MOST_VALUES
        owners, uses = owners[keep], uses[keep]
        most = np.zeros(count, np.int64)
        np.maximum.at(most, owners, uses)
        return Held(Lists.of(owners, codes[keep], count), uses, uses / most[owners])


@dataclass(frozen=True)
class Column:
    """The raw values of one role. Record `owners[i]` has `values[i]`."""

    owners: Array
    values: pa.Array
    records: int

    def encoded(self, normalised: pa.Array) -> tuple[pa.Array, Held]:
        """The distinct normalised values, and who holds each. Null is a blank."""
        encoded = normalised.dictionary_encode()
        return encoded.dictionary, Held.of(
            self.owners, encoded.indices.fill_null(-1).to_numpy(), self.records
        )
