"""Asks `shared_contacts` about one party without normalising everyone's addresses and phones.

A form has only its value's letters and the few that standard spellings add. Looking for letters is cheap, and DuckDB
does it before it normalises.
"""

from collections.abc import Collection

from duckdb import DuckDBPyConnection

from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.access.questions import CONTACTS, PREFIX
from fincrime_graph.sql import is_among, literal, literals
from fincrime_graph.storage.warehouse.queries import replace_table

QUESTION = f"{PREFIX}shared_contacts"
# Past these, the search costs about as much as the whole answer.
MOST_FORMS = 100
MOST_PASSES = 4

_FORMS = "[form, line_form, town_form]"


def around(session: Session, party: Collection[str]) -> str | None:
    """The question's SQL for the session's user, with the right rows for these records but not for others."""
    tables = session.manifest.tables
    if CONTACTS not in tables[QUESTION].reads or "added_letters" not in tables[CONTACTS].query:
        return None
    stored = session.stored_keys("customer", party).values()
    with session.among_stored():
        # Hidden records can only add to those found, and the question leaves them out again.
        every = session.stored.current(CONTACTS) if session.views else f"from {CONTACTS}"
        shown = session.shown_key("'customer'", "record_key")
        keys = linked(session.con, f"select *, {shown} as shown_key from ({every})", stored)
        if keys is None:
            return None
        some = f"(from {CONTACTS} where {is_among('record_key', keys)})"
        query = replace_table(tables[QUESTION].query, CONTACTS, some)
        return session.views.questions.query(QUESTION, query) if session.views else query


def linked(con: DuckDBPyConnection, contacts: str, party: Collection[str]) -> set[str] | None:
    """The `shown_key` of each record that a chain of equal forms joins to these. None if that is too far to seek."""
    keys: set[str] = set()
    sought: set[str] = set()
    wanted = f"from ({contacts}) where {is_among('record_key', party)}"
    for _ in range(1 + MOST_PASSES):
        rows = con.execute(f"select shown_key, {_FORMS}, added_letters from ({wanted})").fetchall()
        keys |= {key for key, _, _ in rows}
        new = {form for _, forms, _ in rows for form in forms if form is not None} - sought
        if not new:
            return keys
        if len(new) > MOST_FORMS:
            break
        sought |= new
        wanted = _having(contacts, new, "".join({added for *_, added in rows}))
    return None


def _having(contacts: str, forms: Collection[str], added: str) -> str:
    needs = {frozenset(form) - {*added} for form in forms}
    tests = (
        " and ".join(f"contains(text, {literal(letter)})" for letter in sorted(need)) or "true"
        for need in needs
        if not any(other < need for other in needs)
    )
    # Without the list, DuckDB would fold the value again for each letter. Without `if`, it would try them all.
    is_possible = f"[if({' or '.join(tests)}, true, false) for text in [given_letters]][1]"
    return f"""
        with possible as materialized (
            select shown_key, form, line_form, town_form, added_letters
            from ({contacts}) where {is_possible}
        )
        from possible where list_has_any({_FORMS}, [{literals(forms)}])"""
