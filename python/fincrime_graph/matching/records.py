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
from fincrime_graph.sql import identifier, identifiers


@dataclass(frozen=True)
class Attribute:
    """The distinct normalised values of an attribute, and which of them each record has."""

    values: pa.Array
    codes: Lists


class Nodes:
    """One node type. Records are numbered in key order, and each attribute is read once for all rulesets."""

    def __init__(self, con: duckdb.DuckDBPyConnection, node_type: str, normaliser: Normaliser) -> None:
        self._con = con
        self._table = f"graph.{identifier(node_type)}"
        self._types = node_types(con)[node_type]
        self._normaliser = normaliser
        self._attributes: dict[tuple[str, str], Attribute] = {}

    @cached_property
    def keys(self) -> pa.Array:
        return self._column("record_key")

    def count(self, condition: str | None) -> int:
        """How many records pass a filter."""
        try:
            rows = self._con.sql(
                f"select count(*) from {self._table} where {predicate(condition)}"
            ).fetchall()
        except duckdb.Error:
            raise Refusal(
                f"The filter {condition} in rulesets.csv fails on a row of {self._table}. "
                "If it converts a value, use try_cast."
            ) from None
        return int(rows[0][0])

    def passing(self, condition: str | None) -> Array:
        if condition is None:
            return np.arange(len(self.keys), dtype=np.int32)
        passes = self._column(f"coalesce({predicate(condition)}, false)")
        return np.flatnonzero(passes.to_numpy(zero_copy_only=False)).astype(np.int32)

    def attribute(self, attribute: str, way: str) -> Attribute:
        if (attribute, way) not in self._attributes:
            self._attributes[attribute, way] = self._read(attribute, way)
        return self._attributes[attribute, way]

    def forget_except(self, wanted: set[tuple[str, str]]) -> None:
        self._attributes = {key: value for key, value in self._attributes.items() if key in wanted}

    def _read(self, attribute: str, way: str) -> Attribute:
        lists = self._column(f"list_concat({', '.join(map(self._as_list, alternatives(attribute)))})")
        present = lists.flatten().is_valid()
        records = pc.list_parent_indices(lists).filter(present).to_numpy()
        raw = lists.flatten().filter(present).dictionary_encode()
        forms = self._normaliser.forms(way, raw.dictionary)
        encoded = pa.concat_arrays(forms).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy().reshape(len(forms), -1)[:, raw.indices.to_numpy()]
        owners, held = unpack(distinct(pack(records, codes)[codes >= 0]))
        return Attribute(encoded.dictionary, Lists.of(owners, held, len(lists)))

    def _as_list(self, properties: list[str]) -> str:
        first = identifier(properties[0])
        if self._types[properties[0]].endswith("]"):
            return f"{first}::varchar[]"
        # The first part carries the meaning: a city without its street is no address.
        return f"[if(trim({first}::varchar) != '', concat_ws(' ', {identifiers(properties)}), null)]"

    def _column(self, expression: str) -> pa.Array:
        rows = self._con.sql(f"select {expression} from {self._table} order by record_key")
        return rows.to_arrow_table().column(0).combine_chunks()


class Pairing:
    """A ruleset's two sides in one numbering: sources, then targets. A symmetric ruleset has sources only."""

    def __init__(self, ruleset: Ruleset, source: Nodes, target: Nodes) -> None:
        self.symmetric = ruleset.symmetric
        self._source, self._target = source, target
        self._sources = source.passing(ruleset.source_filter)
        self._targets = self._sources[:0] if self.symmetric else target.passing(ruleset.target_filter)
        self.first_target = len(self._sources)
        self.rows = np.concatenate([self._sources, self._targets])

    def attribute(self, comparison: Comparison) -> tuple[Attribute, Array]:
        """Both sides' values in one dictionary, and the records that lost a value for being too common."""
        source = self._source.attribute(comparison.source_attribute, comparison.normalise)
        values = source.values
        owners, codes = source.codes.expand(self._sources)
        if not self.symmetric:
            target = self._target.attribute(comparison.target_attribute, comparison.normalise)
            target_owners, target_codes = target.codes.expand(self._targets)
            shared = pa.concat_arrays([source.values, target.values]).dictionary_encode()
            values = shared.dictionary
            owners = np.concatenate([owners, target_owners + self.first_target])
            codes = np.concatenate([codes, shared.indices.to_numpy()[target_codes + len(source.values)]])
        holders = np.bincount(codes[owners < self.first_target], minlength=len(values))
        common = holders[codes] > (comparison.common_above or len(self.rows))
        return Attribute(values, Lists.of(owners[~common], codes[~common], len(self.rows))), owners[common]
