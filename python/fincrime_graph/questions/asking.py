"""A question is a published view, so a session answers it from what its user may see."""

import re
from dataclasses import dataclass

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.access import Session
from fincrime_graph.access.questions import PREFIX
from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifier, literal, literals, relation

LONGEST_KEY = 1000

_FIRST_COMMENT = re.compile(r"\s*--[ \t]*(.*)")
_ENTITY = re.compile(r"(?:entity:)?([0-9]{1,19})")
_HOLDINGS = "resolution.entity_members graph.has_account"


@dataclass(frozen=True)
class Question:
    name: str
    # The comment on its file's first line.
    description: str


def questions(session: Session) -> list[Question]:
    """Those that the session's user may ask, by name."""
    tables = session.manifest.tables
    names = sorted(name for name in tables if name.startswith(PREFIX) and session.may_ask(name))
    comments = {name: _FIRST_COMMENT.match(tables[name].query) for name in names}
    return [
        Question(name.removeprefix(PREFIX), found[1].strip() if found else "")
        for name, found in comments.items()
    ]


def ask(
    session: Session, name: str, key: str | None = None, cursor: DuckDBPyConnection | None = None
) -> DuckDBPyRelation:
    """The answer's rows, which are worked out when they are fetched.

    `key` is a node's key or an entity's id, and keeps the rows that name it. A party stands for all the records
    of its entity and their accounts. Threads that share a session call `session.show()` once, and each gives
    its own `cursor`.
    """
    table = PREFIX + name
    if table not in session.manifest.tables or not session.may_ask(table):
        known = ", ".join(question.name for question in questions(session))
        raise Refusal(
            f"There is no such question for this user. There are: {known}."
            if known
            else "No questions are published yet. Run the latest business date again."
        )
    if cursor is None:
        session.show(f"{table} {_HOLDINGS if key is not None else ''}")
    con = cursor or session.con
    rows = con.sql(f"from {relation(table)}")
    return rows if key is None else narrowed(con, rows, key)


def narrowed(con: DuckDBPyConnection, rows: DuckDBPyRelation, key: str) -> DuckDBPyRelation:
    return rows.filter(_naming(rows, *_meant(con, key.strip())))


def _meant(con: DuckDBPyConnection, key: str) -> tuple[list[str], list[int]]:
    """The keys and the entity that a key stands for."""
    if not 0 < len(key) <= LONGEST_KEY or not key.isprintable():
        raise Refusal("That is no key. Give one such as bank:C001, or an entity's id.")
    members = "resolution.entity_members"
    given = _ENTITY.fullmatch(key)
    if not given and ":" not in key:
        raise Refusal("A key starts with its source, as bank:C001 does.")
    entity = given[1] if given else f"(select entity_id from {members} where record_key = {literal(key)})"
    records = con.execute(
        f"select record_key, entity_id from {members} where entity_id = {entity}"
    ).fetchall()
    keys = [key, *(record_key for record_key, _ in records)]
    accounts = f"select target_key from graph.has_account where source_key in ({literals(keys)})"
    keys += [account for (account,) in con.execute(accounts).fetchall()]
    return keys, [entity_id for _, entity_id in records[:1]]


def _naming(rows: DuckDBPyRelation, keys: list[str], entity_ids: list[int]) -> str:
    wanted = {"_key": f"[{literals(keys)}]", "entity_id": f"[{literals(entity_ids)}]::bigint[]"}
    tests = [
        f"list_has_any({identifier(column) if kind.id == 'list' else f'[{identifier(column)}]'}, {values})"
        for column, kind in zip(rows.columns, rows.types, strict=True)
        for ending, values in wanted.items()
        if column.removesuffix("s").endswith(ending)
    ]
    if not tests:
        raise Refusal("This question names no keys: none of its columns ends in _key, _keys or entity_id.")
    return " or ".join(tests)
