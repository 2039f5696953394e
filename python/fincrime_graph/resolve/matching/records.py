"""Reads nodes as numbered records whose attributes are normalised and dictionary-encoded."""

from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, pack, unpack
from fincrime_graph.resolve.matching.filters import predicate
from fincrime_graph.resolve.matching.hashes import hashed
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.rulesets import alternatives, node_types
from fincrime_graph.sql import identifier

# Two lists are compared each value with each, so the work grows with the square of this.
MOST_VALUES = 100


@dataclass(frozen=True)
class Attribute:
    """The distinct normalised values of an attribute, and which of them each record has."""

    values: pa.Array
    hashes: Array
    codes: Lists


@dataclass(frozen=True)
class _Raw:
    """An attribute of `count` records as it is written, which all ways of normalising it start from."""

    records: Array
    values: pa.DictionaryArray
    blank: pa.Array
    count: int


class NodeType:
    """The properties that rulesets compare, of all nodes of one type. Each is read once, when it is needed."""

    def __init__(self, con: duckdb.DuckDBPyConnection, name: str, attributes: set[str]) -> None:
        self._con = con
        self._table = f"graph.{identifier(name)}"
        names = {name for each in attributes for parts in alternatives(each) for name in parts}
        types = node_types(con)[name]
        self._lists = {name for name in names if types[name].endswith("]")}
        self._columns = ", ".join(map(self._as_text, sorted(names | {"record_key"})))
        self._counts: dict[str | None, tuple[int, int]] = {}
        self._passing: dict[str, pa.Array] = {}
        self._unordered: pa.Table | None = None

    def rows(self, ids: Array | None) -> pa.Table:
        """In key order. The column `#` has their ids."""
        query = f'select node_id as "#", {self._columns} from {self._table}'
        if ids is None:
            self._unordered = None
            return self._con.sql(f"{query} order by record_key").to_arrow_table().combine_chunks()
        # Parts are asked for in turn, and one scan serves them all.
        if self._unordered is None:
            self._unordered = self._con.sql(query).to_arrow_table()
        chosen = self._unordered.filter(pc.is_in(self._unordered["#"], pa.array(ids, pa.int64())))
        return chosen.sort_by("record_key").combine_chunks()

    def count(self, condition: str | None) -> tuple[int, int]:
        """How many records pass a filter, and how many of those have a list that is cut short."""
        if condition not in self._counts:
            long = " or ".join(f"len({identifier(name)}) > {MOST_VALUES}" for name in self._lists)
            counts = self._where(f"count(*), count(*) filter ({long or 'false'})", condition)
            self._counts[condition] = counts[0][0].as_py(), counts[1][0].as_py()
        return self._counts[condition]

    def passing(self, condition: str) -> pa.Array:
        """The ids of the nodes that pass a filter."""
        if condition not in self._passing:
            self._passing[condition] = self._where("node_id", condition)[0].combine_chunks()
        return self._passing[condition]

    def _where(self, columns: str, condition: str | None) -> pa.Table:
        try:
            query = f"select {columns} from {self._table} where {predicate(condition)}"
            return self._con.execute(query).to_arrow_table()
        except duckdb.Error:
            raise Refusal(
                f"The filter {condition} in rulesets.csv fails on a row of {self._table}. "
                "If it converts a value, use try_cast."
            ) from None

    def _as_text(self, name: str) -> str:
        column = identifier(name)
        if name not in self._lists:
            return f"{column}::varchar as {column}"
        shortened = f"list_sort(list_distinct({column}))[:{MOST_VALUES}]"
        return f"if(len({column}) > {MOST_VALUES}, {shortened}, {column})::varchar[] as {column}"


class Nodes:
    """The nodes of a type, or those with these ids. Records are numbered in key order."""

    def __init__(self, node_type: NodeType, normaliser: Normaliser, ids: Array | None = None) -> None:
        self._type, self._normaliser, self._wanted = node_type, normaliser, ids
        self._attributes: dict[tuple[str, str], Attribute] = {}
        self._raw: dict[str, _Raw] = {}

    @cached_property
    def _properties(self) -> pa.Table:
        return self._type.rows(self._wanted)

    @cached_property
    def keys(self) -> pa.Array:
        return self._properties["record_key"].combine_chunks()

    @cached_property
    def ids(self) -> Array:
        return np.asarray(self._properties["#"].to_numpy())

    def passing(self, condition: str | None) -> Array:
        """Marks the records that pass a filter."""
        if condition is None:
            return np.ones(len(self.keys), bool)
        return np.isin(self.ids, self._type.passing(condition).to_numpy())

    def attribute(self, attribute: str, way: str) -> Attribute:
        if attribute not in self._raw:
            self._raw[attribute] = self._read(self._properties, attribute)
        if (attribute, way) not in self._attributes:
            self._attributes[attribute, way] = self._normalised(self._raw[attribute], way)
        return self._attributes[attribute, way]

    def attribute_of(self, rows: Array, attribute: str, way: str) -> Attribute:
        """The attribute of a few records, numbered as they are given."""
        names = {name for parts in alternatives(attribute) for name in parts}
        return self._normalised(self._read(self._properties.select(names).take(rows), attribute), way)

    def forget_except(self, wanted: set[tuple[str, str]]) -> None:
        self._attributes = {key: value for key, value in self._attributes.items() if key in wanted}
        self._raw = {name: raw for name, raw in self._raw.items() if name in dict(wanted)}

    def _read(self, properties: pa.Table, attribute: str) -> _Raw:
        found = [
            _values([properties[name].combine_chunks() for name in parts], self._normaliser)
            for parts in alternatives(attribute)
        ]
        records = np.concatenate([owners for owners, _ in found])
        values = pa.concat_arrays([values for _, values in found]).dictionary_encode()
        return _Raw(records, values, self._normaliser.blank(values.dictionary), len(properties))

    def _normalised(self, raw: _Raw, way: str) -> Attribute:
        forms = self._normaliser.forms(way, raw.values.dictionary, raw.blank)
        encoded = pa.concat_arrays(forms).dictionary_encode()
        codes = (
            encoded.indices.fill_null(-1).to_numpy().reshape(len(forms), -1)[:, raw.values.indices.to_numpy()]
        )
        owners, held = unpack(distinct(pack(raw.records, codes)[codes >= 0]))
        return Attribute(encoded.dictionary, hashed(encoded.dictionary), Lists.of(owners, held, raw.count))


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
