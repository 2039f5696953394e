"""A publication's tables as SQL, before any rule of access."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from fincrime_graph.detect.monitoring.tables import RAISED
from fincrime_graph.privacy.lineage.sharing import SHARING
from fincrime_graph.review import overlay
from fincrime_graph.sql import relation
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.reader import check_exists, held, show

# Whatever a restricted user's views rest on lies in this catalog, and nothing of it in the default one.
CATALOG = "stored"


@contextmanager
def opened(
    root: Path, as_of: date | None = None
) -> Iterator[tuple[DuckDBPyConnection, Manifest, date | None]]:
    """A connection with no tables yet, the last publication, and `as_of` if that is before its date."""
    check_exists(root)
    with duckdb.connect() as con, held(con, root, as_of) as (manifest, day):
        yield con, manifest, day


def substituted(query: str, reads: list[str], rows: Callable[[str], str]) -> str:
    """A view's query, with each table that it reads replaced by that table's `rows`."""
    for name in queries.qualified_names(query) & {*reads, *map(queries.history_name, reads)}:
        query = queries.replace_table(query, name, f"({rows(name)})")
    return query


class Stored:
    """Use it while `CATALOG` is the connection's default."""

    def __init__(
        self,
        con: DuckDBPyConnection,
        root: Path,
        manifest: Manifest,
        as_of: date | None,
        as_then: bool = False,
    ) -> None:
        self.con, self.root, self.manifest, self.as_of = con, root, manifest, as_of
        self.day = as_of or date.fromisoformat(manifest.business_date)
        self.tables = {
            name: table.on(self.day)
            for name, table in manifest.tables.items()
            if not (as_of and table.kind == "table")
        }
        self._has_decisions: bool | None = None
        self.as_then = as_then
        # The node types that later decisions may bring into the tables that they change.
        self.decidable: set[str] = set()

    def types(self, element: str) -> list[str]:
        return [
            name.removeprefix("graph.") for name, table in self.tables.items() if table.element == element
        ]

    def current(self, name: str) -> str:
        if name not in self.tables:
            return self.versions(next(each for each in self.tables if queries.history_name(each) == name))
        table = self.tables[name]
        if name in (SHARING, RAISED):
            self.mount(name)
            return f"from {CATALOG}.{name}"
        if table.kind == "view":
            return substituted(table.query, table.reads, self.current)
        if name in overlay.CHANGED and self._decided_since():
            return f"from {CATALOG}.{relation(name)}"
        return queries.current(self.root, table, self.as_of)

    def versions(self, name: str) -> str:
        return queries.versions(self.root, self.tables[name], self.as_of)

    def ever(self, name: str) -> str:
        """Every row that a table has had."""
        if self.tables[name].kind != "history":
            return self.current(name)
        return f"from ({self.versions(name)}) where _change <> 'delete'"

    def mount(self, *names: str) -> None:
        show(self.con, self.root, self.manifest, self.as_of, " ".join(names))

    def follow_decisions(self, decidable: set[str]) -> None:
        self._has_decisions, self.decidable = None, decidable

    def _decided_since(self) -> bool:
        if self._has_decisions is None:
            self._has_decisions = not self.as_of and overlay.is_due(self.con, self.root, self.manifest)
            if self._has_decisions:
                self.mount(*overlay.CHANGED)
        return self._has_decisions
