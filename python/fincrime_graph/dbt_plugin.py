"""The dbt-duckdb plugin: all that the project's macros can ask of the library, as `adapter.fincrime`."""

import fnmatch
import gc
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import duckdb
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.flags import get_flags
from dbt_common.events.contextvars import get_node_info
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import DbtRuntimeError

from fincrime_graph import places
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.graph.types import window
from fincrime_graph.ingest.landing.views import signed_inputs
from fincrime_graph.project.layers import PACKAGE, Layers
from fincrime_graph.review import status
from fincrime_graph.run import active, lifecycle, models
from fincrime_graph.run.project import Project
from fincrime_graph.sql import identifier, literal
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.reader import published
from fincrime_graph.unasked import leave_pandas_out

WRITING_COMMANDS = ("run", "build")
_UNTESTABLE = "Nothing is published, so there is nothing to test. Run a business date."


def _say(message: str) -> None:
    fire_event(Note(msg=message))


@contextmanager
def _reported(where: str = "") -> Iterator[None]:
    """dbt prints its own errors as a message, and others with a traceback."""
    try:
        yield
    except Refusal as error:
        raise DbtRuntimeError(str(error)) from None
    except (duckdb.Error, OSError) as error:
        raise DbtRuntimeError(where + describe_failure(error)) from None


class Bridge:
    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._con = con
        self._held = ExitStack()
        # DuckDB uses every core for one model, so dbt's threads take turns.
        self._turn = threading.RLock()
        self._manifest = Manifest()
        self._built = 0
        self._root = Path(get_flags().PROJECT_DIR)
        self.writes = False
        self.readers: set[str] = set()
        # What models say when there is no run.
        self._idle = ""
        if get_flags().WHICH not in WRITING_COMMANDS:
            self._show_published()

    def _show_published(self) -> None:
        with _reported():
            # Tests judge the latest run, so they do not see the decisions made since.
            reading = published(self._con, places.warehouse(self._root), decisions=False)
            self._manifest = self._held.enter_context(reading)

    def begin(self, graph: Mapping[str, Any], config: Any, selected: Sequence[str]) -> None:
        self.readers = _readers(graph["nodes"])
        others = [id for id in selected if not _is_ours(id)]
        if get_flags().WHICH not in WRITING_COMMANDS:
            if get_flags().WHICH == "test" and not self._manifest.business_date:
                if not others:
                    raise DbtRuntimeError(_UNTESTABLE)
                _say(f"{_UNTESTABLE} Until then, add --exclude package:{PACKAGE}")
            return
        has_own_work = any(not id.startswith(("test.", "operation.")) for id in others)
        if has_own_work and (config.cli_vars.get("business_date") is None or others == selected):
            self._idle = "left as published"
            _say(f"Without a business_date and its models, {PACKAGE} is left as it was published.")
            self._show_published()
            return
        with _reported():
            if get_flags().EMPTY or get_flags().SAMPLE:
                raise Refusal(
                    "--empty and --sample would publish part of the data as all of it. Use dbt compile."
                )
            project = Project(graph["nodes"].values(), Layers(self._root))
            run = lifecycle.open_run(
                self._con, self._root, project, config.cli_vars, get_flags().FULL_REFRESH, _say
            )
            self._manifest = self._held.enter_context(run).draft.manifest
        self.writes = True

    def tables(self, pattern: str) -> list[str]:
        """The names of the stored tables that match a pattern such as `received.*`."""
        return sorted(fnmatch.filter(list(self._manifest.tables), pattern))

    def graph_types(self, element: str, retired: bool) -> list[str]:
        return sorted(
            name.removeprefix("graph.")
            for name, table in list(self._manifest.tables.items())
            if table.element == element and (retired or table.owner)
        )

    def follows_on(self) -> bool:
        return self.writes and active().follows_on

    def days_since_last_date(self) -> int:
        run = active()
        return (run.draft.business_date - date.fromisoformat(run.last_date)).days

    def signed_changes(self, table: str) -> str:
        run = active()
        with self._turn:
            return signed_inputs(run.draft, run.sources, table)

    def window_start(self, name: str) -> str:
        span = window(self._con, name) if self._manifest.tables else None
        return span.start if span else "date '-infinity'"

    def rule_setting(self, rule: str, name: str) -> object:
        with _reported():
            return self._files.setting(rule, name)

    @cached_property
    def _files(self) -> ProjectFiles:
        return ProjectFiles(self._root)

    def with_status(self, kind: str, scored: str) -> str:
        return status.hits(f"from {scored}") if kind == "hits" else status.matches(f"from {scored}")

    def build(self, model_id: str, code: str) -> str:
        if self._idle:
            return self._idle
        with _reported():
            run = active()
        model = run.project.nodes[model_id]
        with self._turn, _reported(f"{model.file}: "):
            if lifecycle.waits(run, model):
                return "waits for models that were not selected"
            self._built += 1
            with lifecycle.building(run, model):
                return models.build(run, model, code)

    def finish(self, results: Sequence[Any]) -> None:
        run = active()
        for result in results:
            if model := run.project.nodes.get(result.node.unique_id):
                step = {"model": model.name, "stage": model.stage, "status": str(result.status)}
                run.record.steps.append(step | {"seconds": result.execution_time})
        failures = [str(result.message) for result in results if str(result.status) in ("error", "fail")]
        with _reported(), self._held:
            if run.draft.manifest.pending and not (failures or self._built):
                raise Refusal(
                    "What the selected models need has not run for this date. Put + before the selector."
                )
            _say(lifecycle.finish(run, failures))


def _is_ours(node_id: str) -> bool:
    return node_id.split(".")[1:2] == [PACKAGE]


def _readers(nodes: Mapping[str, Any]) -> set[str]:
    """The project's own nodes whose SQL reaches the package's views, which name tables without a database."""

    @cache
    def reads(id: str) -> bool:
        parents = [parent for parent in nodes[id]["depends_on"].get("nodes", []) if parent in nodes]
        unbuilt = (p for p in parents if nodes[p]["config"]["materialized"] in ("view", "ephemeral"))
        return any(map(_is_ours, parents)) or any(map(reads, unbuilt))

    return {id for id in nodes if not _is_ours(id) and reads(id)}


class Plugin(BasePlugin):  # type: ignore[misc]
    """A project's own database file is attached, not opened, so that no cursor of the library's starts in it."""

    _file = ""

    def update_connection_config(self, creds: Any, config: dict[str, Any]) -> None:
        creds.keep_open = True
        if not creds.path.startswith(":memory:"):
            if creds.database == "memory":
                raise DbtRuntimeError(
                    f"{creds.path} has the name that {PACKAGE} gives its database. Rename it."
                )
            self._file, creds.path = creds.path, ":memory:"

    def configure_cursor(self, cursor: duckdb.DuckDBPyConnection) -> None:
        if _is_ours(node := get_node_info().get("unique_id") or ""):
            cursor.execute("set session TimeZone = 'UTC'")
            return
        if self._file and node not in DuckDBAdapter.fincrime.readers:
            cursor.execute(f"use {identifier(self.creds.database)}")
        # The library sets UTC for all, which would move the dates in the project's own tables.
        if "timezone" not in map(str.lower, self.creds.settings or {}):
            cursor.execute(f"set session TimeZone = {literal(self._zone)}")

    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        leave_pandas_out()
        ((self._zone,),) = conn.execute("select current_setting('TimeZone')").fetchall()
        if self._file:
            self.creds.path = self._file
            conn.execute(f"attach {literal(self._file)} as {identifier(self.creds.database)}")
        # dbt has no public way to give macros a function. A UDF would do, but might hold one of DuckDB's threads.
        DuckDBAdapter.fincrime = Bridge(conn.cursor())
        DuckDBAdapter._available_ |= {"fincrime"}
        # dbt's classes and the parsed project last as long as the process, so searching them for garbage is waste.
        gc.freeze()
