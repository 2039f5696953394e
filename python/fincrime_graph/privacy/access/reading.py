"""One command's read: checked, logged, and limited to what its user may see."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from fincrime_graph import progress
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.admission import admit
from fincrime_graph.privacy.access.log import LogEntry, logged
from fincrime_graph.privacy.access.session import Session, open_session
from fincrime_graph.privacy.access.users import Denied, Permission, User


@dataclass(frozen=True)
class Reading:
    session: Session
    entry: LogEntry
    command: str

    @property
    def con(self) -> DuckDBPyConnection:
        return self.session.con


@contextmanager
def reading(
    root: Path,
    user: str | None,
    command: str,
    about: str = "",
    as_of: date | None = None,
    tables: str | None = "",
    permission: Permission = Permission.read,
) -> Iterator[Reading]:
    """For the product's own SQL. `about` is what the user asked for, and is logged as the query.

    `tables` is a query, or any text that names tables: showing those alone is quicker. None shows none.
    """
    with (
        logged(root, user, command, about, as_of) as entry,
        open_session(root, user, as_of) as session,
        progress.following(session.con),
    ):
        if session.user:
            session.user.require(permission)
        if tables is not None:
            session.show(tables)
        yield Reading(session, entry, command)


@contextmanager
def querying(
    root: Path,
    user: str | None,
    sql: str,
    as_of: date | None = None,
    parameters: Mapping[str, object] | None = None,
) -> Iterator[Reading]:
    """For a select that the user wrote. Run that, and nothing else, on the connection."""
    try:
        with reading(root, user, "query", logged_text(sql, parameters or {}), as_of, tables=None) as read:
            read.session.show(sql) if user is None else admit(read.session, sql)
            if [each.type for each in read.con.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise Refusal("A query only reads. Give one select statement.")
            yield read
    except duckdb.Error as error:
        undated = as_of and isinstance(error, duckdb.CatalogException)
        hint = "\nWith --as-of, tables that keep no history are not there." if undated else ""
        raise Refusal(f"{error}{hint}") from None


def logged_text(query: str, parameters: Mapping[str, object]) -> str:
    """A user's query with its parameters, which are not escaped, so that an erasure finds a name."""
    lines = [query]
    for name, value in parameters.items():
        lines.append(f"${name} = {', '.join(map(str, value)) if isinstance(value, list | tuple) else value}")
    text = "\n".join(lines)
    if text.encode(errors="replace").decode() != text:
        raise Refusal("The query is not UTF-8 text. Check the terminal's encoding.")
    return text


def require(root: Path, user: str | None, permission: Permission, unrestricted: bool = False) -> User | None:
    """Refuse a user who lacks a permission or, for a command that cannot redact, who is not `unrestricted`."""
    if user is None:
        return None
    with open_session(root, user) as session:
        assert session.user
        session.user.require(permission)
        if unrestricted:
            check_unrestricted(session.user)
        return session.user


def check_unrestricted(user: User) -> None:
    if user.is_restricted:
        raise Denied(
            f"This reads every record unredacted, which the role {user.role} does not allow. "
            "Roles are in seeds/access/roles.csv."
        )
