"""A connection that shows one user exactly what they may see."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring.tables import RAISED
from fincrime_graph.detect.stream import scores
from fincrime_graph.graph.types import stable_id
from fincrime_graph.privacy.access import log
from fincrime_graph.privacy.access.statement import Statement
from fincrime_graph.privacy.access.stored import CATALOG, Stored
from fincrime_graph.privacy.access.users import Denied, User, find_user
from fincrime_graph.privacy.access.views import Views
from fincrime_graph.review import overlay
from fincrime_graph.review.pairs import decidable_types
from fincrime_graph.sql import identifier, literal, literals
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import create_view, set_business_date
from fincrime_graph.storage.warehouse.queries import current, no_pattern, qualified_names
from fincrime_graph.storage.warehouse.reader import check_exists, held, show
from fincrime_graph.storage.warehouse.segments import describe

# Comparing these with constants of the same kind cannot fail, so it may come before the barrier.
_COMPARABLE = {"VARCHAR": str, "BIGINT": int}


@contextmanager
def open_session(
    root: Path, user: str | None, as_of: date | None = None, copy: Path | None = None
) -> Iterator["Session"]:
    """It logs nothing: use `reading`, or keep a session and put each use of it under `logged`.

    Given a `copy` of the warehouse, it shows that, under the rules of the original.
    """
    check_exists(root)
    with duckdb.connect() as con, held(con, root, as_of) as (manifest, day):
        found = None if user is None else find_user(con, root, manifest, user)
        if copy is None:
            yield Session(con, root, manifest, day, found, root)
            return
    with duckdb.connect() as con, held(con, copy, as_of) as (manifest, day):
        yield Session(con, copy, manifest, day, found, root)


def published_user(root: Path, name: str) -> User:
    check_exists(root)
    with duckdb.connect() as con, held(con, root, None) as (manifest, _):
        return find_user(con, root, manifest, name)


def published_users(root: Path) -> list[User]:
    """One for each role, jurisdictions and domains, those that most users have first."""
    check_exists(root)
    with duckdb.connect() as con, held(con, root, None) as (manifest, _):
        if "config.users" not in manifest.tables:
            return []
        names = con.execute(f"""
            select min(user_name) from ({current(root, manifest.tables["config.users"])})
            group by lower(role), jurisdictions, business_domains order by count(*) desc, min(line)""").fetchall()
        return [find_user(con, root, manifest, name) for (name,) in names]


class Session:
    """`con` and its cursors are for the product's own SQL. A user's goes through `admit`."""

    def __init__(
        self,
        con: duckdb.DuckDBPyConnection,
        root: Path,
        manifest: Manifest,
        as_of: date | None,
        user: User | None,
        original: Path,
        as_then: bool = False,
    ) -> None:
        self.con, self.manifest, self.user = con, manifest, user
        self.root, self.as_of = root, as_of
        self._views: Views | None = None
        self._follows_decisions = False
        # DuckDB can wait for ever once a union of joins, as a limited user's views are, fills its buffer of rows.
        # For the others, with its small default all threads but one would wait for the reader.
        buffer = "32MB" if user is None or user.sees_all_records else "1TB"
        self._buffering = f"set streaming_buffer_size = '{buffer}'"
        con.execute(self._buffering)
        # `con` may be busy in another thread when a cursor is wanted.
        self._idle = con.cursor()
        if user and user.is_restricted:
            con.execute(f"attach ':memory:' as {CATALOG}")
            self._stored = Stored(con, root, manifest, as_of, as_then)
            self._views = Views(self._stored, user, log.pseudonym_key(original))
            set_business_date(con, self._stored.day)
            with self._among_stored():
                set_business_date(con, self._stored.day)

    @property
    def is_restricted(self) -> bool:
        return self._views is not None

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Another connection to the same tables. One from `con.cursor` would lack the session's settings."""
        return self._idle.cursor().execute(self._buffering)

    @contextmanager
    def on(self, as_of: date | None, as_then: bool = False) -> Iterator["Session"]:
        """The same user and publication on another date.

        `as_then` keeps the records that have since left the user's sight. Pass on nothing of those but their ids.
        """
        with duckdb.connect() as con, held(con, self.root, None):
            yield Session(con, self.root, self.manifest, as_of, self.user, self.root, as_then)

    def show(self, query: str = "") -> None:
        """Give `con` the tables that a query names, or all of them."""
        named = qualified_names(query)
        if self._views:
            # Scores are copied into memory, so only a query that names them gets them.
            every = [name for name in self._views.names if name != scores.TABLE]
            for name, rows in self._queries(self._views, named if query else every).items():
                create_view(self.con, name, rows)
            return
        show(self.con, self.root, self.manifest, self.as_of, query)
        if log.TABLE in named:
            log.mount_log(self.con, self.root)

    def show_decisions(self) -> None:
        """Bring the tables that decisions change up to date, for a session that is kept open.

        The first call takes the scores into memory, and each later one costs what was decided in between.
        """
        if self.as_of or not self.manifest.tables.keys() >= overlay.NEEDED:
            return
        with self._among_stored() if self._views else nullcontext():
            if self._follows_decisions:
                overlay.catch_up(self.con, self.root, self.manifest)
                return
            overlay.begin(self.con, self.root, self.manifest, in_memory=True)
            if self._views:
                self._stored.follow_decisions(decidable_types(self.con, self.root, self.manifest))
        changed = [*overlay.CHANGED, "graph.edges", "audit.screenings"]
        self.show(" ".join(changed + (self._views.questions.reading(changed) if self._views else [])))
        self._follows_decisions = True

    def decided_keys(self, after: int) -> list[str]:
        """The keys whose pairs `show_decisions` has changed since a ledger position. Some may be hidden nodes'."""
        recent = f"{CATALOG}.recent" if self._views else "recent"
        found = self.con.execute(f"""
            select {self.shown_key("touched_type", "touched_key")} from {recent}.records where sequence > {after}
            union
            select {self.shown_key("left_type", "left_key")} from {recent}.decisions where decision_id > {after}""")
        return [key for (key,) in found.fetchall()]

    def may_ask(self, table: str) -> bool:
        """Whether a question's table is there for this user on this date."""
        if self._views:
            questions = self._views.questions
            # Once `show` has checked them all, this leaves `con` alone, so any thread may call it.
            if table in questions.names and table not in questions.checked:
                with self._among_stored():
                    return questions.may_ask(table)
            return questions.checked.get(table, False)
        tables = self.manifest.tables
        is_undated = self.as_of and tables[table].kind == "table"
        return not is_undated and all(map(self.may_ask, tables[table].reads))

    def admit(self, sql: str) -> None:
        """Check a user's own SQL and lock `con`, which can then run that and nothing else."""
        statement = Statement(self.con, sql)
        if self._views:
            known = self._views.names + self._show_guarded(self._views, statement)
        else:
            self.show(" ".join(statement.tables))
            listing = "select schema_name || '.' || view_name from duckdb_views() where not internal"
            known = [log.TABLE, scores.TABLE, *(name for (name,) in self.con.execute(listing).fetchall())]
        if unknown := sorted(statement.tables.keys() - {name.lower() for name in known}):
            tables = sorted(
                {name for name in known if name.startswith(("graph.", "matching.", "resolution."))}
            )
            raise Denied(
                f"There is no table {unknown[0]} for this user. There are, among others: {', '.join(tables)}."
            )
        folders = [
            form for name in ("data", "runs") for form in (self.root / name, no_pattern(self.root / name))
        ]
        self.con.execute(f"""
            set allowed_directories = [{literals(folders)}];
            set enable_external_access = false;
            set autoload_known_extensions = false;
            set python_enable_replacements = false;
            set lock_configuration = true""")

    def stored_key(self, shown: str) -> str:
        """The key of the node that the user knows by this one. A hidden node is refused as an absent one is."""
        if not self._views:
            return shown
        with self._among_stored():
            for label in self._stored.types("node"):
                columns = self._stored.tables[f"graph.{label}"].columns
                key = self._views.redactor.nodes(label, columns)["record_key"]
                nodes = self._stored.current(f"graph.{label}")
                found = self.con.execute(
                    f"select record_key from ({nodes}) where {key} = ?", [shown]
                ).fetchall()
                if found and self._seen(self._views, label, {found[0][0]}):
                    return str(found[0][0])
        raise Denied("A key is not that of a node which this user can see. Write it as fcg review list does.")

    def stored_keys(self, label: str, shown: Collection[str]) -> dict[str, str]:
        """The stored key for each that the user was shown of a node type. It does not check who may see them."""
        if not self._views or self._views.redactor.rule("node", label, "record_key") == "show":
            return {key: key for key in shown}
        with self.unrestricted(f"graph.{label}") as con:
            pairs = f"select {self.shown(label, 'record_key')} as shown, record_key from graph.{identifier(label)}"
            # Binding a long list takes far longer than parsing one text.
            wanted = """select unnest(from_json(?, '["varchar"]'))"""
            found = con.execute(f"from ({pairs}) where shown in ({wanted})", [json.dumps([*shown])])
            return dict(found.fetchall())

    def shown(self, label: str, column: str) -> str:
        """SQL on a stored node or edge for what the user is shown of one column."""
        if not self._views:
            return identifier(column)
        table, redactor = self._stored.tables[f"graph.{label}"], self._views.redactor
        return (redactor.nodes if table.element == "node" else redactor.edges)(label, table.columns)[column]

    def shown_key(self, node_type: str, key: str) -> str:
        """SQL for the key that the user knows a node by, from SQL for its type and stored key."""
        return self._views.redactor.key(node_type, key) if self._views else key

    def shown_alerts(self, rows: str) -> str:
        """SQL for what the user sees of rows like those of `monitoring.raised_alerts`. Other columns stay."""
        if not self._views:
            return rows
        if RAISED not in self.manifest.tables:
            raise Denied("Who may see which alerts is not published yet. Run the latest business date again.")
        with self._among_stored():
            return self._views.alerts(rows)

    def redaction(self, label: str, column: str) -> str:
        """How a node type's column is shown: `show`, `mask`, `pseudonym` and so on."""
        return self._views.redactor.rule("node", label, column) if self._views else "show"

    @contextmanager
    def unrestricted(self, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """`con` with the tables of a query as the owner sees them. The caller answers for what it passes on."""
        with self._among_stored() if self._views else nullcontext():
            show(self.con, self.root, self.manifest, self.as_of, query)
            yield self.con

    def sees(self, nodes: Collection[tuple[str, str]]) -> bool:
        """Whether all these nodes, given by type and stored key, are visible."""
        return self.visible(nodes) == {*nodes}

    def visible(self, nodes: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        if not self._views:
            return {*nodes}
        with self._among_stored():
            return {
                (label, key)
                for label in {kind for kind, _ in nodes}
                for key in self._seen(self._views, label, {key for kind, key in nodes if kind == label})
            }

    def _seen(self, views: Views, label: str, keys: set[str]) -> set[str]:
        if views.now.node(label) == "true":
            return keys
        ids = ", ".join(stable_id(literal(label), literal(key)) for key in keys)
        found = self.con.execute(
            f"select record_key from ({views.now.nodes(label)}) where node_id in ({ids})"
        )
        return {key for (key,) in found.fetchall()}

    def _show_guarded(self, views: Views, statement: Statement) -> list[str]:
        """Returns the names that it has shown."""
        shown = self._queries(views, statement.tables)
        hides_rows = self.user and not self.user.sees_all_records
        for name, rows in shown.items():
            # DuckDB moves no expression past an offset, so none of the user's can fail on a hidden row.
            guarded = (
                f"from ({rows}) where {self._lookup(statement, name, rows)} offset 0" if hides_rows else rows
            )
            create_view(self.con, name, guarded)
        if hides_rows:
            # Statistics cover hidden rows too. Without an order to keep, an offset runs on all threads.
            self.con.execute(
                "set disabled_optimizers = 'statistics_propagation'; set preserve_insertion_order = false"
            )
        return list(shown)

    def _lookup(self, statement: Statement, name: str, rows: str) -> str:
        conditions = ["true"]
        if lookups := list(statement.lookups(name)):
            types = {column.lower(): kind for column, kind in describe(self.con, rows).items()}
            conditions += [
                f"{identifier(column)} in ({literals(values)})"
                for column, values in lookups
                if {type(value) for value in values} == {_COMPARABLE.get(types.get(column, ""))}
            ]
        return " and ".join(conditions)

    def _queries(self, views: Views, names: Collection[str]) -> dict[str, str]:
        with self._among_stored():
            tables = {name.lower(): name for name in views.names}
            if any(name.startswith("graph.") and name not in tables for name in names):
                providers = f"select 'graph.' || provider, table_name from ({views.query('graph.providers')})"
                tables = dict(self.con.execute(providers).fetchall()) | tables
            return {name: views.query(tables[name]) for name in map(str.lower, names) if name in tables}

    @contextmanager
    def _among_stored(self) -> Iterator[None]:
        self.con.execute(f"use {CATALOG}")
        try:
            yield
        finally:
            self.con.execute("use memory")
