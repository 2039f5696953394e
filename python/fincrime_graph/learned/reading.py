"""Reads the party records out of `graph.customer`, as party_attributes.csv says."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.learned.particulars import READERS
from fincrime_graph.learned.parties import Parties
from fincrime_graph.learned.values import Column
from fincrime_graph.matching.arrays import Array
from fincrime_graph.matching.filters import predicate
from fincrime_graph.matching.normalise import Normaliser
from fincrime_graph.matching.rulesets import alternatives
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.sql import identifier, literal

_ONE_BATCH = 2**25
ROLES = ("name", "given_name", "family_name", *READERS)


@dataclass(frozen=True)
class Population:
    """The records of one kind, in order of their node ids, so that the order of loading changes nothing."""

    keys: pa.Array
    # Which records the learned ruleset's filter lets through.
    eligible: Array
    parties: Parties


def read_populations(con: DuckDBPyConnection, condition: str | None = None) -> list[Population]:
    normaliser = Normaliser(
        *(con.sql(f"from config.{seed}").to_arrow_table() for seed in ("words", "placeholders"))
    )
    lexicon = Lexicon.read(con)
    roles = {
        role: alternatives(text)
        for role, text in con.sql("select role, attribute from config.party_attributes").fetchall()
    }
    customers = con.sql("from graph.customer")
    lists = {name for name, kind in zip(customers.columns, customers.types, strict=True) if kind.id == "list"}

    def text(parts: list[str]) -> str:
        if len(parts) == 1:
            return f"{identifier(parts[0])}::varchar{'[]' * (parts[0] in lists)}"
        return (
            f"{identifier(parts[0])} || concat({', '.join(f'chr(32) || {identifier(p)}' for p in parts[1:])})"
        )

    selected = [f"{text(parts)} as {role}_{n}" for role in roles for n, parts in enumerate(roles[role])]
    # "Person" is the default type, so a legal form or a firm's word, and nothing personal is the better evidence.
    forms = "|".join(word for word in normaliser.words("legal_form", "generic") if len(word) > 2)
    ends_in_form = literal(f"(?i) ({forms})[.]?$")
    table = con.sql(f"""
        select
            record_key,
            coalesce({predicate(condition) if condition else "true"}, false) as eligible,
            case
                when customer_type = 'organisation' then true
                when full_name is null or date_of_birth is not null or gender is not null then false
                else regexp_matches(full_name, {ends_in_form})
            end as is_organisation,
            {", ".join(selected)}
        from graph.customer
        order by is_organisation, node_id
    """).to_arrow_table(_ONE_BATCH)
    populations = []
    people = len(table) - (pc.sum(table["is_organisation"]).as_py() or 0)
    for kind, part in (("person", table.slice(0, people)), ("organisation", table.slice(people))):
        if len(rows := part.combine_chunks()):
            columns = {
                role: _column(
                    [rows[f"{role}_{n}"].chunk(0) for n in range(len(roles.get(role, [])))], len(rows)
                )
                for role in ROLES
            }
            parties = Parties.read(kind, len(table), columns, normaliser, lexicon)
            populations.append(Population(rows["record_key"].chunk(0), rows["eligible"].to_numpy(), parties))
    return populations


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
