"""A connection that shows one user exactly what they may see."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring.tables import RAISED
from fincrime_graph.detect.stream import scores
from fincrime_graph.graph.types import stable_id
from fincrime_graph.privacy.access import log
from fincrime_graph.privacy.access.stored import CATALOG, Stored, opened
from fincrime_graph.privacy.access.users import Denied, User, find_user
from fincrime_graph.privacy.access.views import Views
from fincrime_graph.sql import identifier, literal
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import create_view, set_business_date
from fincrime_graph.storage.warehouse.queries import qualified_names
from fincrime_graph.storage.warehouse.reader import show

# These are copied into memory, so only a query that names them gets them.
ONLY_WHEN_NAMED = (log.TABLE, scores.TABLE)


@contextmanager
def open_session(
    root: Path, user: str | None, as_of: date | None = None, copy: Path | None = None
) -> Iterator["Session"]:
    """It logs nothing: use `reading`, or keep a session and put each use of it under `logged`.

    Given a `copy` of the warehouse, it shows that, under the rules of the original.
    """
    with opened(root, as_of) as (con, manifest, day):
        found = None if user is None else find_user(con, root, manifest, user)
        if copy is None:
            yield Session(con, root, manifest, day, found, root)
            return
    with opened(copy, as_of) as (con, manifest, day):
        yield Session(con, copy, manifest, day, found, root)


class Session:
    """`con` and its cursors are for the product's own SQL. A user's goes through `admission.admit`."""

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
        self.views: Views | None = None
        # DuckDB can wait for ever once a union of joins, as a limited user's views are, fills its buffer of rows.
        # For the others, with its small default all threads but one would wait for the reader.
        buffer = "32MB" if user is None or user.sees_all_records else "1TB"
        self._buffering = f"set streaming_buffer_size = '{buffer}'"
        con.execute(self._buffering)
        # `con` may be busy in another thread when a cursor is wanted.
        self._idle = con.cursor()
        if user and user.is_restricted:
            con.execute(f"attach ':memory:' as {CATALOG}")
            self.stored = Stored(con, root, manifest, as_of, as_then)
            self.views = Views(self.stored, user, log.pseudonym_key(original))
            set_business_date(con, self.stored.day)
            with self.among_stored():
                set_business_date(con, self.stored.day)

    @property
    def is_restricted(self) -> bool:
        return self.views is not None

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Another connection to the same tables. One from `con.cursor` would lack the session's settings."""
        return self._idle.cursor().execute(self._buffering)

    @contextmanager
    def on(self, as_of: date | None, as_then: bool = False) -> Iterator["Session"]:
        """The same user and publication on another date.

        `as_then` keeps the records that have since left the user's sight. Pass on nothing of those but their ids.
        """
        with opened(self.root) as (con, *_):
            yield Session(con, self.root, self.manifest, as_of, self.user, self.root, as_then)

    def show(self, query: str = "") -> None:
        """Give `con` the tables that a query names, or all of them."""
        named = qualified_names(query)
        if self.views:
            every = [name for name in self.views.names if name not in ONLY_WHEN_NAMED]
            for name, rows in self.queries(self.views, named if query else every).items():
                create_view(self.con, name, rows)
            return
        show(self.con, self.root, self.manifest, self.as_of, query)
        if log.TABLE in named:
            log.mount_log(self.con, self.root)

    def stored_key(self, shown: str) -> str:
        """The key of the node that the user knows by this one. A hidden node is refused as an absent one is."""
        if not self.views:
            return shown
        with self.among_stored():
            for label in self.stored.types("node"):
                columns = self.stored.tables[f"graph.{label}"].columns
                key = self.views.redactor.nodes(label, columns)["record_key"]
                nodes = self.stored.current(f"graph.{label}")
                found = self.con.execute(
                    f"select record_key from ({nodes}) where {key} = ?", [shown]
                ).fetchall()
                if found and self._seen(self.views, label, {found[0][0]}):
                    return str(found[0][0])
        raise Denied("A key is not that of a node which this user can see. Write it as fcg review list does.")

    def stored_keys(self, label: str, shown: Collection[str]) -> dict[str, str]:
        """The stored key for each that the user was shown of a node type. It does not check who may see them."""
        if not self.views or self.views.redactor.rule("node", label, "record_key") == "show":
            return {key: key for key in shown}
        with self.unrestricted(f"graph.{label}") as con:
            pairs = f"select {self.shown(label, 'record_key')} as shown, record_key from graph.{identifier(label)}"
            # Binding a long list takes far longer than parsing one text.
            wanted = """select unnest(from_json(?, '["varchar"]'))"""
            found = con.execute(f"from ({pairs}) where shown in ({wanted})", [json.dumps([*shown])])
            return dict(found.fetchall())

    def shown(self, label: str, column: str) -> str:
        """SQL on a stored node or edge for what the user is shown of one column."""
        if not self.views:
            return identifier(column)
        table, redactor = self.stored.tables[f"graph.{label}"], self.views.redactor
        return (redactor.nodes if table.element == "node" else redactor.edges)(label, table.columns)[column]

    def shown_key(self, node_type: str, key: str) -> str:
        """SQL for the key that the user knows a node by, from SQL for its type and stored key."""
        return self.views.redactor.key(node_type, key) if self.views else key

    def shown_alerts(self, rows: str) -> str:
        """SQL for what the user sees of rows like those of `monitoring.raised_alerts`. Other columns stay."""
        if not self.views:
            return rows
        if RAISED not in self.manifest.tables:
            raise Denied("Who may see which alerts is not published yet. Run the latest business date again.")
        with self.among_stored():
            return self.views.alerts(rows)

    def redaction(self, label: str, column: str) -> str:
        """How a node type's column is shown: `show`, `mask`, `pseudonym` and so on."""
        return self.views.redactor.rule("node", label, column) if self.views else "show"

    @contextmanager
    def unrestricted(self, query: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """`con` with the tables of a query as the owner sees them. The caller answers for what it passes on."""
        with self.among_stored():
            show(self.con, self.root, self.manifest, self.as_of, query)
            yield self.con

    def sees(self, nodes: Collection[tuple[str, str]]) -> bool:
        """Whether all these nodes, given by type and stored key, are visible."""
        return self.visible(nodes) == {*nodes}

    def visible(self, nodes: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        if not self.views:
            return {*nodes}
        with self.among_stored():
            return {
                (label, key)
                for label in {kind for kind, _ in nodes}
                for key in self._seen(self.views, label, {key for kind, key in nodes if kind == label})
            }

    def _seen(self, views: Views, label: str, keys: set[str]) -> set[str]:
        if views.now.node(label) == "true":
            return keys
        ids = ", ".join(stable_id(literal(label), literal(key)) for key in keys)
        found = self.con.execute(
            f"select record_key from ({views.now.nodes(label)}) where node_id in ({ids})"
        )
        return {key for (key,) in found.fetchall()}

    def queries(self, views: Views, names: Collection[str]) -> dict[str, str]:
        with self.among_stored():
            tables = {name.lower(): name for name in views.names}
            if any(name.startswith("graph.") and name not in tables for name in names):
                providers = f"select 'graph.' || provider, table_name from ({views.query('graph.providers')})"
                tables = dict(self.con.execute(providers).fetchall()) | tables
            return {name: views.query(tables[name]) for name in map(str.lower, names) if name in tables}

    @contextmanager
    def among_stored(self) -> Iterator[None]:
        """Meanwhile, names on `con` are those of the stored tables."""
        if not self.views:
            yield
            return
        self.con.execute(f"use {CATALOG}")
        try:
            yield
        finally:
            self.con.execute("use memory")
