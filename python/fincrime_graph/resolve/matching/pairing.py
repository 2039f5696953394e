"""A ruleset's two sides as one set of records, with one dictionary for each attribute that it compares."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, locate
from fincrime_graph.resolve.matching.records import Attribute, Nodes
from fincrime_graph.resolve.matching.rulesets import Comparison, Reading, Ruleset


@dataclass(frozen=True)
class Compared(Attribute):
    """`codes` leaves out the values that are too common, and `held` does not. Those `blanked` lost one."""

    held: Lists
    blanked: Array


@dataclass(frozen=True)
class Side:
    """The rows of `nodes` that are records, numbered from `first`."""

    nodes: Nodes
    rows: Array
    first: int

    def holds(self, records: Array) -> Array:
        return np.asarray((records >= self.first) & (records < self.first + len(self.rows)))


@dataclass(frozen=True)
class Part:
    """Some nodes' ids by type, and the hashes of the values that are too common among all nodes."""

    ids: Mapping[str, Array]
    common: Mapping[Reading, Array]


class Pairing:
    """Sources are numbered first, then targets. A symmetric ruleset has sources only."""

    def __init__(self, ruleset: Ruleset, nodes: Mapping[str, Nodes], part: Part | None = None) -> None:
        self.symmetric = ruleset.symmetric
        self.sides: list[Side] = []
        for name, condition in ruleset.sides:
            chosen = nodes[name].passing(condition)
            if part:
                chosen &= np.isin(nodes[name].ids, part.ids[name])
            first = sum(len(side.rows) for side in self.sides)
            self.sides.append(Side(nodes[name], np.flatnonzero(chosen).astype(np.int32), first))
        self.first_target = len(self.sides[0].rows)
        self.rows = np.concatenate([side.rows for side in self.sides])
        self._part = part
        self._attributes: dict[Reading, Compared] = {}

    def attribute(self, each: Comparison, among: Array | None = None) -> Compared:
        """With `among`, only those records need values, then and from then on."""
        if each.reads not in self._attributes:
            self._attributes[each.reads] = self._compared(each, None if each.common_above else among)
        return self._attributes[each.reads]

    def _compared(self, each: Comparison, among: Array | None) -> Compared:
        found, owners = self._both_sides(each, among)
        values, hashes, held = found.values, found.hashes, found.codes
        if not each.common_above:
            return Compared(values, hashes, held, held, owners[:0])
        if self._part:
            common = locate(hashes, self._part.common[each.reads]) >= 0
        else:
            holders = np.bincount(held.items[owners < self.first_target], minlength=len(values))
            common = holders > each.common_above
        blank = common[held.items]
        codes = Lists.of(owners[~blank], held.items[~blank], len(self.rows))
        return Compared(values, hashes, codes, held, owners[blank])

    def _both_sides(self, each: Comparison, among: Array | None) -> tuple[Attribute, Array]:
        """The attribute, and the record of each of its codes."""
        found, owners, codes = [], [], []
        for side, name in zip(self.sides, (each.source_attribute, each.target_attribute), strict=False):
            if among is None:
                records = np.arange(side.first, side.first + len(side.rows), dtype=np.int32)
                attribute, rows = side.nodes.attribute(name, each.normalise), side.rows
            else:
                records = among[side.holds(among)]
                attribute = side.nodes.attribute_of(self.rows[records], name, each.normalise)
                rows = np.arange(len(records))
            origin, held = attribute.codes.expand(rows)
            found.append(attribute)
            owners.append(records[origin])
            codes.append(held)
        values, hashes = found[0].values, found[0].hashes
        if not self.symmetric:
            codes[1] = _shared_codes(*found)[codes[1]]
            values, hashes = pa.concat_arrays([values, found[1].values]), np.append(hashes, found[1].hashes)
        records = np.concatenate(owners)
        return Attribute(values, hashes, Lists.of(records, np.concatenate(codes), len(self.rows))), records


def _shared_codes(sources: Attribute, targets: Attribute) -> Array:
    """A target's value takes the code of the same value among the sources, or else one after theirs."""
    alike = np.flatnonzero(locate(sources.hashes, distinct(targets.hashes)) >= 0)
    same = pc.index_in(targets.values, sources.values.take(alike)).fill_null(-1).to_numpy()
    codes = np.arange(len(same), dtype=np.int32) + len(sources.values)
    codes[same >= 0] = alike[same[same >= 0]]
    return codes
