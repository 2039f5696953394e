"""Reads nodes as numbered records whose attributes are normalised and dictionary-encoded."""

from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.matching.arrays import Array, Lists, distinct, pack, unpack
from fincrime_graph.matching.filters import predicate
from fincrime_graph.matching.normalise import Normaliser
from fincrime_graph.matching.rulesets import Comparison, Ruleset, alternatives, node_types
from fincrime_graph.sql import identifier

# Two lists are compared each value with each, so the work grows with the square of this.
MOST_VALUES = 100


@dataclass(frozen=True)
class Attribute:
    """The distinct normalised values of an attribute, and which of them each record has."""

    values: pa.Array
    codes: Lists


class Nodes:
    """One node type. Records are numbered in key order, and are read once for all rulesets."""

    def __init__(
        self, con: duckdb.DuckDBPyConnection, node_type: str, attributes: set[str], normaliser: Normaliser
    ) -> None:
        self._con = con
        self._table = f"graph.{identifier(node_type)}"
        self._names = {name for each in attributes for parts in alternatives(each) for name in parts}
        types = node_types(con)[node_type]
        self._lists = {name for name in self._names if types[name].endswith("]")}
        self._normaliser = normaliser
        self._attributes: dict[tuple[str, str], Attribute] = {}

    @cached_property
    def _properties(self) -> pa.Table:
        return self._select(", ".join(map(self._as_text, sorted(self._names | {"record_key"}))))

    def _as_text(self, name: str) -> str:
        column = identifier(name)
        if name not in self._lists:
            return f"{column}::varchar as {column}"
        shortened = f"list_sort(list_distinct({column}))[:{MOST_VALUES}]"
        return f"if(len({column}) > {MOST_VALUES}, {shortened}, {column})::varchar[] as {column}"

    @cached_property
    def keys(self) -> pa.Array:
        return self._properties["record_key"].combine_chunks()

    def count(self, condition: str | None) -> tuple[int, int]:
        """How many records pass a filter, and how many of those have a list that is cut short."""
        long = " or ".join(f"len({identifier(name)}) > {MOST_VALUES}" for name in self._lists)
        counts = f"count(*), count(*) filter ({long or 'false'})"
        try:
            rows = self._con.sql(
                f"select {counts} from {self._table} where {predicate(condition)}"
            ).fetchall()
        except duckdb.Error:
            raise Refusal(
                f"The filter {condition} in rulesets.csv fails on a row of {self._table}. "
                "If it converts a value, use try_cast."
            ) from None
        return rows[0][0], rows[0][1]

    def passing(self, condition: str | None) -> Array:
        if condition is None:
            return np.arange(len(self.keys), dtype=np.int32)
        passes = self._select(f"coalesce({predicate(condition)}, false)").column(0)
        return np.flatnonzero(passes.to_numpy(zero_copy_only=False)).astype(np.int32)

    def attribute(self, attribute: str, way: str) -> Attribute:
        if (attribute, way) not in self._attributes:
            self._attributes[attribute, way] = self._normalised(self._properties, attribute, way)
        return self._attributes[attribute, way]

    def attribute_of(self, rows: Array, attribute: str, way: str) -> Attribute:
        """The attribute of a few records, numbered as they are given."""
        names = {name for parts in alternatives(attribute) for name in parts}
        return self._normalised(self._properties.select(names).take(rows), attribute, way)

    def forget_except(self, wanted: set[tuple[str, str]]) -> None:
        self._attributes = {key: value for key, value in self._attributes.items() if key in wanted}

    def _normalised(self, properties: pa.Table, attribute: str, way: str) -> Attribute:
        found = [
            _values([properties[name].combine_chunks() for name in parts], self._normaliser)
            for parts in alternatives(attribute)
        ]
        records = np.concatenate([owners for owners, _ in found])
        raw = pa.concat_arrays([values for _, values in found]).dictionary_encode()
        forms = self._normaliser.forms(way, raw.dictionary)
        encoded = pa.concat_arrays(forms).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy().reshape(len(forms), -1)[:, raw.indices.to_numpy()]
        owners, held = unpack(distinct(pack(records, codes)[codes >= 0]))
        return Attribute(encoded.dictionary, Lists.of(owners, held, len(properties)))

    def _select(self, columns: str) -> pa.Table:
        rows = self._con.sql(f"select {columns} from {self._table} order by record_key")
        return rows.to_arrow_table().combine_chunks()


def _values(parts: list[pa.Array], normaliser: Normaliser) -> tuple[Array, pa.Array]:
    """The values of a list, a property or several joined, each with its record."""
    first = parts[0]
    if pa.types.is_list(first.type):
        owners, values = pc.list_parent_indices(first).to_numpy(), first.flatten()
    else:
        owners, values = np.arange(len(first)), first
    if len(parts) > 1:
        # The first part carries the meaning: a city without its street is no address.
        lead = pc.if_else(normaliser.blank(first), None, first)
        values = pc.binary_join_element_wise(lead, *(part.fill_null("") for part in parts[1:]), " ")
    present = values.is_valid()
    return owners[present.to_numpy(zero_copy_only=False)], values.filter(present)


class Pairing:
    """A ruleset's two sides in one numbering: sources, then targets. A symmetric ruleset has sources only."""

    def __init__(self, ruleset: Ruleset, source: Nodes, target: Nodes) -> None:
        self.symmetric = ruleset.symmetric
        self._source, self._target = source, target
        self._sources = source.passing(ruleset.source_filter)
        self._targets = self._sources[:0] if self.symmetric else target.passing(ruleset.target_filter)
        self.first_target = len(self._sources)
        self.rows = np.concatenate([self._sources, self._targets])

    def attribute(self, comparison: Comparison, among: Array | None = None) -> tuple[Attribute, Array]:
        """Both sides' values in one dictionary, and the records that lost a value for being too common.

        With `among`, only those records get values.
        """
        way, everyone = comparison.normalise, np.arange(len(self.rows), dtype=np.int32)
        records = everyone if among is None else among
        sides = [(self._source, comparison.source_attribute, records[records < self.first_target])]
        if not self.symmetric:
            sides.append((self._target, comparison.target_attribute, records[records >= self.first_target]))
        dictionaries: list[pa.Array] = []
        held = []
        for nodes, name, side in sides:
            rows = self.rows[side]
            found = nodes.attribute(name, way) if among is None else nodes.attribute_of(rows, name, way)
            origin, codes = found.codes.expand(rows if among is None else everyone[: len(rows)])
            held.append((side[origin], codes + sum(map(len, dictionaries))))
            dictionaries.append(found.values)
        owners, codes = map(np.concatenate, zip(*held, strict=True))
        values = dictionaries[0]
        if not self.symmetric:
            # A target's value takes the code of the same value among the sources, if there is one.
            same = pc.index_in(dictionaries[1], values).fill_null(-1).to_numpy()
            shared = np.arange(len(values) + len(same), dtype=np.int32)
            shared[len(values) :][same >= 0] = same[same >= 0]
            values, codes = pa.concat_arrays(dictionaries), shared[codes]
        holders = np.bincount(codes[owners < self.first_target], minlength=len(values))
        common = holders[codes] > (comparison.common_above or len(self.rows))
        return Attribute(values, Lists.of(owners[~common], codes[~common], len(self.rows))), owners[common]
