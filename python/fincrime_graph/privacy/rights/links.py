"""Which derived rows are about an erased person. The conditions read the temporary tables of `purge`."""

from collections.abc import Collection, Iterator, Mapping

from fincrime_graph.privacy.discovery.tables import FINDINGS
from fincrime_graph.privacy.rights.entries import Mark, is_marked, joined
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.sql import identifier, literal

# Tables whose `record_key` is no party's, and may equal one.
_OTHER_KEYS = {
    "graph.account": "account",
    "intermediate.int_accounts_unknown": "account",
    **{f"graph.{name}": name for name in ("transaction", "event", "case", "institution")},
}
_NO_PARTY = ("edge_key", "case_key", "institution_key")
_ENTITY_IDS = ("entity_id", "retired_id", "last_id")


def is_gone(kind: str, key: str) -> str:
    return f"{key} in (select key from gone where kind = {literal(kind)})"


def links(name: str, columns: Mapping[str, str]) -> Iterator[str]:
    """The conditions under which a derived row is about the person, by the names of its columns."""
    if name == FINDINGS:
        yield is_marked("normalised", Mark.finding)
    for column, kind in columns.items():
        if column in _ENTITY_IDS and kind == "BIGINT" and name != MEMBERS:
            ended = "where not lives_on" if name.startswith("resolution.") else ""
            yield f"{column} in (select entity_id from entities {ended})"
        elif column.endswith("_key") and kind == "VARCHAR" and not column.endswith(_NO_PARTY):
            yield _key_link(name, column, columns)
        elif column.endswith("_record_key") and kind == "VARCHAR[]":
            yield f"list_has_any({identifier(column)}, (select list(key) from gone where kind = '{Mark.customer}'))"


def _key_link(name: str, column: str, columns: Collection[str]) -> str:
    """Keys of different types can be equal, such as those of customer 1 and account 1."""
    key, its_type = identifier(column), f"{column.removesuffix('_key')}_type"
    if column.endswith("account_key"):
        return is_gone(Mark.account, key)
    if its_type in columns and column != "customer_key":
        return f"{joined(identifier(its_type), key)} in (select {joined('kind', 'key')} from gone)"
    if column.endswith("record_key") and name in _OTHER_KEYS:
        return is_gone(_OTHER_KEYS[name], key)
    return f"{is_gone(Mark.customer, key)} or {is_gone(Mark.counterparty, key)}"
