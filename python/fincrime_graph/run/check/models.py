"""Has dbt compile the project, and binds the graph's queries to empty tables of the right shape."""

import json
import os
import re
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb

from fincrime_graph.dbt_process import dbt_run
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.tables import RAISED, RAISED_COLUMNS
from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal
from fincrime_graph.graph.checks import check_columns, check_syntax
from fincrime_graph.graph.types import ELEMENTS, IDS
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.parse_cache import parsed_texts
from fincrime_graph.project.versions import version
from fincrime_graph.run.check.rehearsal import Rehearsal
from fincrime_graph.run.models import query_of
from fincrime_graph.run.project import Node
from fincrime_graph.storage.warehouse.mount import create_view
from fincrime_graph.storage.warehouse.queries import VERSION_COLUMNS, history_name, no_rows
from fincrime_graph.storage.warehouse.segments import describe

# No model's shape depends on the date, so one compilation serves them all.
_ANY_DATE = "2000-01-01"
# The Python models that node types read, whose YAML has all their columns.
_DESCRIBED = ("int_list_entries_assembled", "streamed_alerts")


def compiled(layers: Layers) -> dict[str, Any]:
    """The nodes of dbt's manifest, which is kept until a file that dbt reads changes."""
    target = (layers.root / os.environ.get("DBT_TARGET_PATH", "target") / "check").resolve()
    stamp, inputs = target / "compiled_from", _inputs(layers)
    if not (stamp.exists() and stamp.read_text() == inputs):
        stamp.unlink(missing_ok=True)
        # dbt is shown no warehouse, so that it touches none and its result holds for any.
        with tempfile.TemporaryDirectory() as empty:
            env = {"FCG_WAREHOUSE": empty, "DBT_TARGET_PATH": str(target), "DBT_WRITE_JSON": "true"}
            verb = ["compile", "--exclude", "resource_type:test", "--quiet"]
            if failures := dbt_run(layers.root, {"business_date": _ANY_DATE}, env=env, verb=verb):
                raise Refusal("\n".join(failures))
        stamp.write_text(inputs)
    return dict(json.loads((target / "manifest.json").read_bytes())["nodes"])


def _inputs(layers: Layers) -> str:
    """Of a seed, dbt needs the name alone."""
    profiles = Path(os.environ.get("DBT_PROFILES_DIR") or Path.home() / ".dbt", "profiles.yml")
    others = [path for path in [*sorted(layers.root.glob("*.yml")), profiles] if path.is_file()]
    texts = parsed_texts(layers.projects) | {str(path): path.read_text("latin-1") for path in others}
    texts = {path: "" if path.lower().endswith(".csv") else text for path, text in texts.items()}
    variables = set(re.findall(r"env_var\(\s*['\"](\w+)", "".join(texts.values())))
    variables |= {name for name in os.environ if name.startswith("DBT_")}
    return digest(texts, [(name, os.environ.get(name)) for name in sorted(variables)], version())


def bind_graph(run: Rehearsal, code: dict[str, str]) -> list[Node]:
    """Binds each type's query, the models before it and the user's own. Returns the types that stay unknown."""
    project, known = run.project, _stand_ins(run)
    own = set() if project.layers.is_checkout else {file.shown for file in project.layers.taken}
    types = {model.id for model in project.models if model.materialized in ELEMENTS}
    for id in TopologicalSorter({id: node.parents for id, node in project.nodes.items()}).static_order():
        model = project.nodes.get(id)
        if not model or id in known or model.language != "sql" or run.findings.mention(model.file):
            continue
        if model.file in own or model.stage == "inputs" or types & {id, *project.descendants([id])}:
            with run.findings.of(model.file):
                if _bind(run, model, code[id], model.stage == "inputs" or known.issuperset(model.parents)):
                    known.add(id)
    unbound = {model.file for model in project.models if model.id not in known}
    run.findings.waiting += [file for file in sorted(own & unbound) if not run.findings.mention(file)]
    return [project.nodes[id] for id in sorted(types - known)]


def _stand_ins(run: Rehearsal) -> set[str]:
    """The nodes that are not bound. Only a run can tell what a Python model gives, so its last table must do."""
    con, tables, known = run.draft.con, run.draft.tables, set()
    seeds = con.execute("select table_name from duckdb_tables() where schema_name = 'config'").fetchall()
    loaded = {name for (name,) in seeds}
    create_view(con, RAISED, no_rows(RAISED_COLUMNS))
    for id, node in run.project.nodes.items():
        if node.name in _DESCRIBED and node.relation not in tables:
            create_view(con, node.relation, no_rows(ProjectFiles(run.project.root).columns(node.name)))
        elif node.materialized == "seed":
            if node.name not in loaded:
                continue
        elif node.materialized not in ("ephemeral", "gate"):
            is_stored = (
                node.relation in tables and tables[node.relation].checksum == run.project.files[node.file]
            )
            if not (is_stored and (node.language == "python" or node.materialized == "alerts")):
                continue
        known.add(id)
    return known


def _bind(run: Rehearsal, model: Node, code: str, is_sure: bool) -> bool:
    """Unless all that it reads is known, a failure may not be the model's fault."""
    con, query = run.draft.con, query_of(run, model, code)
    if model.name == "int_nodes_loaded":
        # It lists the warehouse's types, and dbt was shown none.
        query = "select 0::bigint as node_id, '' as node_type, '' as record_key, '' as label"
    try:
        if model.materialized in ELEMENTS:
            check_syntax(model, query)
            check_columns(con, model, query)
        elif not con.extract_statements(query):
            return False  # Other lists of the warehouse's tables compile to nothing.
        columns = dict.fromkeys(IDS.get(model.materialized, []), "BIGINT") | describe(con, query)
    except (Refusal, duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        # A model between the inputs and the types may read a table that the run makes on its way.
        if not is_sure or (isinstance(error, duckdb.CatalogException) and "Table with name" in str(error)):
            return False
        cause = str(error).partition("\n\nLINE")[0]
        raise Refusal(cause if isinstance(error, Refusal) else f"{model.file}: {cause}") from None
    create_view(con, model.relation, no_rows(columns))
    create_view(con, history_name(model.relation), no_rows(columns | VERSION_COLUMNS))
    return True
