"""The rows of an answer that name one party, account or transaction.

Banks that number their tables give a customer, an account and a transaction the same key, so a column's name says
which of them it holds.
"""

import re

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifier, literal, literals

LONGEST_KEY = 1000
TABLES = "resolution.entity_members graph.has_account graph.nodes graph.transaction"

# By kind, the keys that one key stands for.
Meant = dict[str, list[str]]

_ENTITY = re.compile(r"(?:entity:)?([0-9]{1,19})")
_TYPED = re.compile(r"(?:(account|transaction)/)?(.*)")
# `account` is either end of a transaction, so also an outside counterparty.
_ENDINGS = {
    "entity": ("entity_id",),
    "transaction": ("transaction_key",),
    "account": ("account_key", "origin_key", "payer_key", "payee_key", "counterparty_key"),
    "party": ("customer_key", "company_key", "owner_key", "chain_key"),
    "any": ("_key",),
}


def holds(column: str) -> str | None:
    """What a column's values are the keys of, if anything."""
    # A single `record_key` is any type's own column.
    if column == "record_keys":
        return "party"
    return next((kind for kind, ends in _ENDINGS.items() if column.removesuffix("s").endswith(ends)), None)


def narrowed(rows: DuckDBPyRelation, meant: Meant) -> DuckDBPyRelation:
    lists = {
        identifier(column) if type.id == "list" else f"[{identifier(column)}]": kind
        for column, type in zip(rows.columns, rows.types, strict=True)
        if (kind := holds(column))
    }
    if not lists:
        raise Refusal("This question names no keys: none of its columns ends in _key, _keys or entity_id.")
    meant = meant | {"any": [each for kind, keys in meant.items() if kind != "entity" for each in keys]}
    return rows.filter(
        " or ".join(
            f"list_has_any({values}::varchar[], [{literals(meant.get(kind, []))}]::varchar[])"
            for values, kind in lists.items()
        )
    )


def meant_by(con: DuckDBPyConnection, key: str) -> Meant:
    """A mistyped key is refused, since no rows would look like a clean party."""
    written = key.strip()
    if not (
        0 < len(written) <= LONGEST_KEY and written.isprintable() and (typed := _TYPED.fullmatch(written))
    ):
        raise Refusal("That is no key. Give one such as bank:C001, or an entity's id.")
    kind, key = typed.groups()
    if not kind and (party := _party(con, key)):
        return party
    if kind != "transaction":
        types = {*_column(con, f"select node_type from graph.nodes where record_key = {literal(key)}")}
        if "account" in types or (types and not kind):
            return {"account" if types & {"account", "derived_entity"} else "other": [key]}
    # A transfer on two of the bank's accounts is named by its debit.
    legs = f"select record_key from graph.transaction where {literal(key)} in (record_key, paired_record_key)"
    if kind != "account" and (debits := _column(con, legs)):
        return {"transaction": debits}
    raise Refusal("Nothing in view has that key. A key starts with its source, as bank:C001 does.")


def _party(con: DuckDBPyConnection, key: str) -> Meant | None:
    members, given = "resolution.entity_members", _ENTITY.fullmatch(key)
    entity = given[1] if given else f"(select entity_id from {members} where record_key = {literal(key)})"
    rows = con.execute(f"select record_key, entity_id from {members} where entity_id = {entity}").fetchall()
    if not rows:
        return None
    keys = [record_key for record_key, _ in rows]
    accounts = _column(
        con, f"select target_key from graph.has_account where source_key in ({literals(keys)})"
    )
    return {"party": keys, "account": accounts, "entity": [str(rows[0][1])]}


def _column(con: DuckDBPyConnection, query: str) -> list[str]:
    return [value for (value,) in con.execute(query).fetchall()]
