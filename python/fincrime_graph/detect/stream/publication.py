"""Gives the rules the tables of the latest publication, without holding up the stream to copy them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from fincrime_graph.detect.monitoring.rules import Rule, prepare
from fincrime_graph.detect.monitoring.tables import last_taken
from fincrime_graph.detect.stream.evidence import screened
from fincrime_graph.privacy.access import logged
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.privacy.rights.withholding import ERASURES, erasure_ids
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.mount import configure
from fincrime_graph.storage.warehouse.reader import held


def logged_tables(root: Path, command: str, rules: Sequence[Rule]) -> AbstractContextManager[object]:
    """Logs the owner's read of published tables, if any rule makes one."""
    joining = ", ".join(rule.name for rule in rules if rule.tables or "currency" in rule.reads)
    return logged(root, None, command, joining) if joining and Folder(root).serial() else nullcontext()


@dataclass(frozen=True)
class _Copy:
    con: duckdb.DuckDBPyConnection
    serial: int
    alerts_taken: int
    # Those that had been carried out in it.
    erasures: set[int]
    # The publication is held for as long as its rows are in memory, so an erasure cannot end before they go.
    hold: ExitStack


class Publication:
    def __init__(self, project: Path, root: Path, rules: Sequence[Rule]) -> None:
        self._project, self._root, self._rules = project, root, rules
        self._joining = [rule.name for rule in rules if rule.tables]
        self._copier = ThreadPoolExecutor(1, "publication")
        self._next: Future[_Copy] | None = None
        self.current = self._copied()

    def renew(self, use: Callable[[duckdb.DuckDBPyConnection], None]) -> bool:
        """Whether a later publication has just been given to `use`."""
        if self._next and self._next.done():
            former, self.current, self._next = self.current, self._next.result(), None
            with former.hold:
                use(self.current.con)
            return True
        if not self._next and Folder(self._root).serial() != self.current.serial:
            self._next = self._copier.submit(self._copied)
        return False

    def without_erased(self, alerts: pa.Table, erasures: set[int]) -> pa.Table:
        """While the copied tables still have an erased person, the rules that join them give no evidence."""
        if erasures <= self.current.erasures:
            return alerts
        rows = zip(alerts["rule"].to_pylist(), alerts["evidence"].to_pylist(), strict=True)
        kept = pa.array([None if rule in self._joining else text for rule, text in rows], pa.string())
        return screened(alerts, lambda _: kept)

    def close(self) -> None:
        self._copier.shutdown()
        self.current.hold.close()
        if self._next and not self._next.exception():
            self._next.result().hold.close()

    def _copied(self) -> _Copy:
        with ExitStack() as hold:
            # Each later read is of this publication or a newer one, which has no more of the erased.
            serial = hold.enter_context(Folder(self._root).reading()).serial
            with duckdb.connect() as con, held(con, self._root, None) as (manifest, _):
                taken = last_taken(con, self._root, manifest)
                erasures = erasure_ids(Store(con, self._root, manifest.tables), ERASURES)
            con = hold.enter_context(duckdb.connect())
            configure(con, None)
            with logged_tables(self._root, "stream run", self._rules):
                prepare(con, self._project, self._root, self._rules)
            # Batches are too small to share out, and the other cores have the sender and other workers.
            con.execute("set threads = 1")
            return _Copy(con, serial, taken, erasures, hold.pop_all())
