"""The dbt-duckdb plugin: all that the project's macros can ask of the library, as `adapter.fincrime`."""

import fnmatch
import gc
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.flags import get_flags
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import DbtRuntimeError

from fincrime_graph import places
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.graph.types import window
from fincrime_graph.ingest.landing.views import signed_inputs
from fincrime_graph.review import status
from fincrime_graph.run import active, lifecycle, models
from fincrime_graph.run.project import Project
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.reader import published

WRITING_COMMANDS = ("run", "build")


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
        self.writes = get_flags().WHICH in WRITING_COMMANDS
        if not self.writes:
            with _reported():
                # Tests judge the latest run, so they do not see the decisions made since.
                reading = published(con, places.warehouse(self._root), decisions=False)
                self._manifest = self._held.enter_context(reading)

    def begin(self, graph: Mapping[str, Any], config: Any) -> None:
        if not self.writes:
            if get_flags().WHICH == "test" and not self._manifest.business_date:
                raise DbtRuntimeError(
                    "Nothing is published, so there is nothing to test. Run a business date."
                )
            return
        # The paths in dbt's parse cache go stale when a project is copied; these do not.
        roots = {name: Path(package.project_root) for name, package in config.dependencies.items()}
        project = Project(graph["nodes"].values(), roots)
        with _reported():
            if get_flags().EMPTY or get_flags().SAMPLE:
                raise Refusal(
                    "--empty and --sample would publish part of the data as all of it. Use dbt compile."
                )
            run = lifecycle.open_run(
                self._con, self._root, project, config.cli_vars, get_flags().FULL_REFRESH, _say
            )
            self._manifest = self._held.enter_context(run).draft.manifest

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


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        # dbt has no public way to give macros a function. A UDF would do, but might hold one of DuckDB's threads.
        DuckDBAdapter.fincrime = Bridge(conn.cursor())
        DuckDBAdapter._available_ |= {"fincrime"}
        # dbt's classes and the parsed project last as long as the process, so searching them for garbage is waste.
        gc.freeze()
