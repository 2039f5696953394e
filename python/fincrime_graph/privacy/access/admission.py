"""Readies a session for SQL that a user wrote."""

from fincrime_graph.privacy.access.session import ONLY_WHEN_NAMED, Session
from fincrime_graph.privacy.access.statement import Statement
from fincrime_graph.privacy.access.users import Denied
from fincrime_graph.privacy.access.views import Views
from fincrime_graph.sql import identifier, literals
from fincrime_graph.storage.warehouse.mount import create_view
from fincrime_graph.storage.warehouse.queries import no_pattern
from fincrime_graph.storage.warehouse.segments import describe

# Comparing these with constants of the same kind cannot fail, so it may come before the barrier.
_COMPARABLE = {"VARCHAR": str, "BIGINT": int}


def admit(session: Session, sql: str) -> None:
    """Check a user's own SQL and lock the session's `con`, which can then run that and nothing else."""
    statement = Statement(session.con, sql)
    if session.views:
        known = session.views.names + _show_guarded(session, session.views, statement)
    else:
        session.show(" ".join(statement.tables))
        listing = "select schema_name || '.' || view_name from duckdb_views() where not internal"
        known = [*ONLY_WHEN_NAMED, *(name for (name,) in session.con.execute(listing).fetchall())]
    if unknown := sorted(statement.tables.keys() - {name.lower() for name in known}):
        tables = sorted({name for name in known if name.startswith(("graph.", "matching.", "resolution."))})
        raise Denied(
            f"There is no table {unknown[0]} for this user. There are, among others: {', '.join(tables)}."
        )
    folders = [
        form for name in ("data", "runs") for form in (session.root / name, no_pattern(session.root / name))
    ]
    session.con.execute(f"""
        set allowed_directories = [{literals(folders)}];
        set enable_external_access = false;
        set autoload_known_extensions = false;
        set python_enable_replacements = false;
        set lock_configuration = true""")


def _show_guarded(session: Session, views: Views, statement: Statement) -> list[str]:
    """Returns the names that it has shown."""
    shown = session.queries(views, statement.tables)
    hides_rows = session.user and not session.user.sees_all_records
    for name, rows in shown.items():
        # DuckDB moves no expression past an offset, so none of the user's can fail on a hidden row.
        guarded = (
            f"from ({rows}) where {_lookup(session, statement, name, rows)} offset 0" if hides_rows else rows
        )
        create_view(session.con, name, guarded)
    if hides_rows:
        # Statistics cover hidden rows too. Without an order to keep, an offset runs on all threads.
        session.con.execute(
            "set disabled_optimizers = 'statistics_propagation'; set preserve_insertion_order = false"
        )
    return list(shown)


def _lookup(session: Session, statement: Statement, name: str, rows: str) -> str:
    conditions = ["true"]
    if lookups := list(statement.lookups(name)):
        types = {column.lower(): kind for column, kind in describe(session.con, rows).items()}
        conditions += [
            f"{identifier(column)} in ({literals(values)})"
            for column, values in lookups
            if {type(value) for value in values} == {_COMPARABLE.get(types.get(column, ""))}
        ]
    return " and ".join(conditions)
