"""Builds one model into the draft, in the way that its materialization names."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fincrime_graph.detect.monitoring.run import raise_alerts
from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.graph.store import store_edges, store_nodes
from fincrime_graph.graph.types import ELEMENTS, window
from fincrime_graph.run.project import Node
from fincrime_graph.run.scope import scope_of, tallied
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers
from fincrime_graph.storage.warehouse.queries import tables_named

# Kinds whose result is taken to follow from their code and the stored tables that they read.
SKIPPABLE = ("stored", "history", "node", "edge")


def build(run: Run, model: Node, code: str) -> str:
    """Returns what was done, in a few words."""
    if model.materialized == "incremental":
        raise Refusal(
            f"{model.file}: use materialized='history' with a unique_key, or materialized='log', "
            "in place of incremental."
        )
    tables = run.draft.tables
    # A model's meta can name variables that ask for work which its inputs do not show. The next run redoes it.
    asked = any(map(run.flag, model.config["meta"].get("rebuilt_by", [])))
    built_from = "" if asked else _fingerprint(run, model, code)
    stored = tables.get(model.relation)
    if built_from and stored and stored.fingerprint == built_from and not run.full_refresh:
        return "unchanged"
    with run.draft.session():
        if model.materialized == "self_written":
            summary = str(_call(run, model, code))
        else:
            summary = _BUILDERS[model.materialized](run, model, query_of(run, model, code))
    tables[model.relation] = replace(
        tables[model.relation], fingerprint=built_from, owner=model.id, checksum=run.project.files[model.file]
    )
    return summary


def _fingerprint(run: Run, model: Node, code: str) -> str:
    """What the model's result depends on, or nothing if that cannot be known."""
    tables = run.draft.tables
    parents = [run.project.nodes.get(parent) for parent in model.parents]
    if model.materialized not in SKIPPABLE or None in parents or model.config["meta"].get("never_skipped"):
        return ""
    reads = {parent.relation for parent in parents if parent and parent.materialized != "ephemeral"}
    if not reads <= tables.keys():
        return ""
    if model.language == "sql":
        reads.update(tables_named(code, tables))
    # A seed can hold SQL too, such as a ruleset's filter, and that can name the date.
    names = [parent.name for parent in parents if parent and parent.materialized == "seed"]
    seeds = [path.read_text("latin-1") for name in names for path in run.project.layers.seeds[name].paths]
    # Rows leave a window although nothing that they come from changes.
    if model.materialized in ELEMENTS and (span := window(run.draft.con, model.name)):
        code += span.start
    inputs = run.draft.manifest.inputs_version("".join([code, *seeds]), sorted(reads - {model.relation}))
    return digest(inputs, run.project.checksums[model.id])


def query_of(run: Run, model: Node, code: str) -> str:
    """A query for the model's rows. A Python model runs here, on the connection that will read its result."""
    if model.language == "sql":
        # The line break ends a comment on the last line.
        return code.rstrip().rstrip(";") + "\n"
    run.draft.con.register("python_result", _call(run, model, code))
    return "from python_result"


def _call(run: Run, model: Node, code: str) -> Any:
    session = run.draft.con
    module: dict[str, Any] = {}
    exec(compile(code, model.file, "exec"), module)
    dbt = module["dbtObj"](lambda table: session.sql(f"from {table}"))
    return module["model"](dbt, session)


def _view(run: Run, model: Node, query: str) -> str:
    if model.outside:
        raise Refusal(
            f"{model.file} is a view of {model.outside[0]}, which the warehouse's readers cannot "
            "reach. Start it with {{ config(materialized='stored') }}."
        )
    run.draft.write_view(model.relation, query)
    return "view"


def _table(run: Run, model: Node, query: str) -> str:
    return f"{run.draft.write_table(model.relation, query):,} rows"


def _log(run: Run, model: Node, query: str) -> str:
    return f"{run.draft.write_log(model.relation, query):,} rows"


def _history(run: Run, model: Node, query: str) -> str:
    if not (key := model.config.get("unique_key")):
        raise Refusal(f"{model.file} keeps history, so it needs a unique_key in its config.")
    key = [key] if isinstance(key, str) else key
    tally = model.config["meta"].get("tally")
    scope = tallied(run, model, query, key, tally) if tally else scope_of(run, model, query, columns=key)
    with run.draft.evaluated(scope.query) as rows:
        empty = " or ".join(f"{identifier(column)} is null" for column in key)
        offenders = f"select 1 from {rows} group by {identifiers(key)} having count(*) > 1 or {empty}"
        if count := run.draft.count(offenders):
            raise Refusal(f"{model.file}: {count:,} values of {', '.join(key)} are empty or repeated.")
        return str(run.draft.write_history(model.relation, f"from {rows}", key, scope=scope.predicate))


def _gate(run: Run, model: Node, query: str) -> str:
    run.draft.write_table(model.relation, query)
    found = run.draft.con.execute(f"select message from {model.relation} order by all").fetchall()
    refuse_all([str(message) for (message,) in found])
    return "passed"


_BUILDERS: dict[str, Callable[[Run, Node, str], str]] = {
    "stored_view": _view,
    "view": _view,
    "stored": _table,
    "table": _table,
    "log": _log,
    "history": _history,
    "gate": _gate,
    "node": store_nodes,
    "edge": store_edges,
    "alerts": lambda run, model, query: raise_alerts(run),
}
