"""Reads the party records out of `graph.customer`, as party_attributes.csv says."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.names import lexicon
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.learned.particulars import READERS
from fincrime_graph.resolve.learned.parties import Parties
from fincrime_graph.resolve.learned.terms import PARTS
from fincrime_graph.resolve.learned.values import Column
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.filters import predicate
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.pipelines import Pipelines
from fincrime_graph.resolve.matching.rulesets import alternatives
from fincrime_graph.sql import identifier, literal, literals

ONE_BATCH = 2**25
ROLES = ("name", "given_name", "family_name", *READERS)
# The seeds that decide how a record is read.
SEEDS = (*lexicon.SEEDS, "party_attributes")


@dataclass(frozen=True)
class Population:
    """Records of one pipeline and kind, in order of their node ids, so that the order of loading changes nothing."""

    pipeline: str
    ids: Array
    keys: pa.Array
    # Which records the learned ruleset's filter lets through.
    eligible: Array
    parties: Parties
    # The values as they are written, if they are to be read again on other machines.
    rows: pa.Table | None


@dataclass(frozen=True)
class Knowledge:
    """What the seeds say of reading a record. `roles` has the properties that hold each role's values."""

    normaliser: Normaliser
    lexicon: Lexicon
    roles: dict[str, list[list[str]]]

    def parties(self, kind: str, rows: pa.Table) -> Parties:
        columns = {
            role: _column(
                [rows[f"{role}_{n}"].chunk(0) for n in range(len(self.roles.get(role, [])))], len(rows)
            )
            for role in ROLES
        }
        return Parties.read(kind, columns, self.normaliser, self.lexicon)


class Reader:
    """`filters` has the filter of each pipeline's learned ruleset."""

    def __init__(
        self,
        con: DuckDBPyConnection,
        pipelines: Pipelines,
        filters: dict[str, str | None],
        *,
        keep_rows: bool = False,
    ) -> None:
        self._con, self.pipelines, self._filters, self._keep_rows = con, pipelines, filters, keep_rows
        roles = con.sql("select role, attribute from config.party_attributes").fetchall()
        self.knowledge = Knowledge(
            Normaliser.read(con), Lexicon.read(con), {role: alternatives(text) for role, text in roles}
        )

    def read(self, customers: str = "from graph.customer") -> list[Population]:
        table = self._con.sql(self._query(customers)).to_arrow_table(ONE_BATCH)
        cohorts = list(product(self.pipelines.sources, PARTS))
        sizes = np.bincount(table["cohort"].to_numpy(), minlength=len(cohorts))
        return [
            self._population(*cohort, table.slice(end - size, size).combine_chunks())
            for cohort, size, end in zip(cohorts, sizes, np.cumsum(sizes), strict=True)
            if size
        ]

    def _query(self, customers: str) -> str:
        shape = self._con.sql(customers)
        lists = {name for name, kind in zip(shape.columns, shape.types, strict=True) if kind.id == "list"}

        def text(parts: list[str]) -> str:
            first, *rest = map(identifier, parts)
            if not rest:
                return f"{first}::varchar{'[]' * (parts[0] in lists)}"
            return f"{first} || concat({', '.join(f'chr(32) || {part}' for part in rest)})"

        values = [
            f"{text(parts)} as {role}_{n}"
            for role, each in self.knowledge.roles.items()
            for n, parts in enumerate(each)
        ]
        pipeline = self.pipelines.of_record
        eligible = [
            f"({pipeline} <> {literal(name)} or {predicate(condition)})"
            for name, condition in self._filters.items()
            if condition
        ]
        # "Person" is the default type, so a legal form or a firm's word, and nothing personal is the better evidence.
        words = self.knowledge.normaliser.words("legal_form", "generic")
        forms = "|".join(word for word in words if len(word) > 2)
        return f"""
            select
                node_id,
                record_key,
                coalesce({" and ".join(eligible) or "true"}, false) as eligible,
                2 * (list_position([{literals(self.pipelines.sources)}], {pipeline}) - 1) + case
                    when customer_type = 'organisation' then true
                    when full_name is null or date_of_birth is not null or gender is not null then false
                    else regexp_matches(full_name, {literal(f"(?i) ({forms})[.]?$")})
                end::integer as cohort,
                {", ".join(values)}
            from ({customers})
            order by 4, 1
        """

    def _population(self, pipeline: str, kind: str, rows: pa.Table) -> Population:
        # Arrow leaves a column in pieces when its text is too long for one array.
        if any(column.num_chunks > 1 for column in rows.columns):
            raise Refusal(
                f"The {len(rows):,} {kind} records of the pipeline {pipeline} have over 2 GB of text in one "
                "property, which is more than can be matched together. Divide their sources in pipelines.csv."
            )
        ids, eligible = rows["node_id"].to_numpy(), rows["eligible"].to_numpy()
        values = (
            rows.drop_columns(["node_id", "record_key", "eligible", "cohort"]) if self._keep_rows else None
        )
        parties = self.knowledge.parties(kind, rows)
        return Population(pipeline, ids, rows["record_key"].chunk(0), eligible, parties, values)


def _column(properties: list[pa.Array], records: int) -> Column:
    owners, values = [np.zeros(0, np.int32)], [pa.array([], pa.string())]
    for texts in (each for each in properties if each.null_count < records):
        rows = np.flatnonzero(texts.is_valid().to_numpy(zero_copy_only=False)).astype(np.int32)
        texts = texts.drop_null()
        if pa.types.is_list(texts.type):
            rows, texts = rows[pc.list_parent_indices(texts).to_numpy()], texts.flatten().fill_null("")
        owners.append(rows)
        values.append(texts)
    return Column(np.concatenate(owners), pa.concat_arrays(values), records)
