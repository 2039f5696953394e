"""A question is a published view, so a session answers it from what its user may see."""

import re
from dataclasses import dataclass

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.lists import chosen, read_listed
from fincrime_graph.explore.questions import contacts
from fincrime_graph.explore.questions.narrowing import TABLES, meant_by, narrowed
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.access.questions import PREFIX
from fincrime_graph.sql import relation

_FIRST_COMMENT = re.compile(r"\s*--[ \t]*(.*)")


@dataclass(frozen=True)
class Question:
    name: str
    # The comment on its file's first line.
    description: str


def questions(session: Session) -> list[Question]:
    """Those that the session's user may ask, by name."""
    tables = session.manifest.tables
    names = sorted(name for name in tables if name.startswith(PREFIX) and _may_ask(session, name))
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
    if table not in session.manifest.tables or not _may_ask(session, table):
        known = ", ".join(question.name for question in questions(session))
        raise Refusal(
            f"There is no such question for this user. There are: {known}."
            if known
            else "No questions are published yet. Run the latest business date again."
        )
    needs_sanctions = name == "sanctioned_ownership"
    if cursor is None:
        session.show(
            " ".join([table, TABLES * (key is not None), "graph.nodes config.lists" * needs_sanctions])
        )
    con = cursor or session.con
    if needs_sanctions:
        _require_sanctions(con)
    query = f"from {relation(table)}"
    if key is None:
        return con.sql(query)
    meant = meant_by(con, key)
    if table == contacts.QUESTION and cursor is None:
        query = contacts.around(session, meant.get("party", [])) or query
    return narrowed(con.sql(query), meant)


def _may_ask(session: Session, table: str) -> bool:
    """Whether a question's table is there for this user on this date."""
    if session.views:
        known = session.views.questions
        # Once `show` has checked them all, this leaves `con` alone, so any thread may call it.
        if table in known.names and table not in known.checked:
            with session.among_stored():
                return known.may_ask(table)
        return known.checked.get(table, False)
    stored = session.manifest.tables[table]
    is_undated = session.as_of and stored.kind == "table"
    return not is_undated and all(_may_ask(session, read) for read in stored.reads)


def _require_sanctions(con: DuckDBPyConnection) -> None:
    """Without a list, an empty answer would look like a clean one."""
    if not len(chosen(read_listed(con), ["sanctions"])):
        raise Refusal(
            "No enabled sanctions list has entries, so no owner is known to be sanctioned. "
            "Land one and run a date: see `fcg docs screening`."
        )
