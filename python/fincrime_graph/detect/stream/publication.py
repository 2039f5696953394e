"""Gives the rules the tables of the latest publication, without holding up the stream to copy them."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring.rules import Rule, prepare
from fincrime_graph.detect.monitoring.tables import last_taken
from fincrime_graph.privacy.access import logged
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.mount import configure
from fincrime_graph.storage.warehouse.reader import held


def logged_tables(root: Path, command: str, rules: Sequence[Rule]) -> AbstractContextManager[object]:
    """Logs the owner's read of published tables, if any rule makes one."""
    joining = ", ".join(rule.name for rule in rules if rule.tables or "currency" in rule.reads)
    return logged(root, None, command, joining) if joining and Folder(root).serial() else nullcontext()


class Publication:
    def __init__(self, project: Path, root: Path, rules: Sequence[Rule]) -> None:
        self._project, self._root, self._rules = project, root, rules
        self._copier = ThreadPoolExecutor(1, "publication")
        self._next: Future[duckdb.DuckDBPyConnection] | None = None
        self.serial = Folder(root).serial()
        self.con = self._connected()

    def renew(self) -> bool:
        """Whether `con` has just become that of a later publication."""
        if self._next and self._next.done():
            self.con, self._next = self._next.result(), None
            return True
        if not self._next and (serial := Folder(self._root).serial()) != self.serial:
            self.serial, self._next = serial, self._copier.submit(self._connected)
        return False

    def close(self) -> None:
        self._copier.shutdown()

    def _connected(self) -> duckdb.DuckDBPyConnection:
        with duckdb.connect() as con, held(con, self._root, None) as (manifest, _):
            self.alerts_taken = last_taken(con, self._root, manifest)
        con = duckdb.connect()
        configure(con, None)
        with logged_tables(self._root, "stream run", self._rules):
            prepare(con, self._project, self._root, self._rules)
        # Batches are too small to share out, and the other cores have the sender and other workers.
        con.execute("set threads = 1")
        return con
