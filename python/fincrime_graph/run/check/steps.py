"""The checks, in the order in which a run comes to them."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import jinja2

from fincrime_graph import places
from fincrime_graph.detect.monitoring.rules import read_rules
from fincrime_graph.detect.monitoring.run import check_rules
from fincrime_graph.errors import refuse_all
from fincrime_graph.explore.network.run import metric_settings
from fincrime_graph.graph.checks import check_queries
from fincrime_graph.graph.providers import declared_types
from fincrime_graph.ingest.landing.arrival import still_arriving
from fincrime_graph.ingest.landing.audit import Audit, Receipt, read_receipts
from fincrime_graph.ingest.landing.checks import seed_problems
from fincrime_graph.ingest.landing.gates import Gates
from fincrime_graph.ingest.landing.load import read_landing
from fincrime_graph.ingest.landing.notices import late_extracts
from fincrime_graph.ingest.landing.views import write_views
from fincrime_graph.privacy.discovery.logs import Logs
from fincrime_graph.privacy.discovery.scanning import read_patterns
from fincrime_graph.privacy.rights.retention import check_periods
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.resolve.entities.rules import Survival
from fincrime_graph.resolve.spark.runner import on_spark
from fincrime_graph.review.run import check_ledger
from fincrime_graph.run.check import models, surroundings
from fincrime_graph.run.check.rehearsal import Findings, Rehearsal
from fincrime_graph.run.lifecycle import check_start
from fincrime_graph.run.models import query_of
from fincrime_graph.run.project import Project
from fincrime_graph.run.seeds import typed_rows
from fincrime_graph.screening.settings import check_lists
from fincrime_graph.sql import relation
from fincrime_graph.storage.encryption.keys import NO_KEY
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import configure, create_view, mount
from fincrime_graph.storage.warehouse.queries import no_rows
from fincrime_graph.storage.warehouse.runs import RunRecord

_MATCHED = "select source_type, target_type from config.rulesets where enabled"
_SEED_CHECKS: dict[str, Callable[[duckdb.DuckDBPyConnection], object]] = {
    "lists.csv": check_lists,
    "metrics.csv": metric_settings,
    "retention.csv": check_periods,
    "data_patterns.csv": read_patterns,
    "scanner_columns.csv": Logs,
}


def check(root: Path, day: date | None, variables: Mapping[str, object]) -> tuple[date, Findings]:
    """Without a date, the newest that has landed or is published."""
    findings, layers, landing = Findings(), Layers(root), places.landing(root)
    with ThreadPoolExecutor(1) as pool, duckdb.connect() as con, ExitStack() as held:
        compiling = pool.submit(models.compiled, layers)
        folder, manifest = Folder(places.warehouse(root), NO_KEY), None
        with findings.of("the warehouse"):
            folder = Folder(folder.root)
            surroundings.check_warehouse(folder)
            # With no folder to spill to, nothing of the bank's is written anywhere.
            configure(con, None)
            manifest = held.enter_context(folder.reading())
        is_open, manifest = manifest is not None, manifest or Manifest()
        day = day or _newest(landing, manifest)
        manifest = replace(manifest, business_date=day.isoformat())
        mount(con, folder.root, manifest)
        draft, record = Draft(con, folder, manifest, Path()), RunRecord(day.isoformat())
        run = Rehearsal(
            draft, Project([], layers), record, landing, variables, False, print, findings=findings
        )

        # The setting and its extra are checked at once. Spark would start only with the first job.
        with findings.of("Spark"), on_spark(bool(folder.key), print):
            pass
        _seeds(run)
        has_inputs = _landing(run, is_open)
        nodes = None
        with findings.of("the models"):
            nodes = compiling.result()
        if nodes:
            run.project = Project(nodes.values(), layers)
            _models(run, nodes, has_inputs)
        else:
            findings.waiting += ["node and edge queries", "rulesets"]
            with findings.of("monitoring rules"):
                read_rules(root)
    return day, findings


def _newest(landing: Path, manifest: Manifest) -> date:
    days = [date.fromisoformat(day) for day in manifest.configurations]
    for folder in landing.glob("[!._~]*/*/"):
        with suppress(ValueError):
            days.append(date.fromisoformat(folder.name))
    return max(days, default=date.today())


def _seeds(run: Rehearsal) -> None:
    con, layers = run.draft.con, run.project.layers
    con.execute("create schema if not exists config")
    for name in layers.seeds:
        table = relation(f"config.{name}")
        con.execute(f"drop view if exists {table}")
        with run.findings.of(f"{name}.csv"), typed_rows(con, Seed.of(layers, name)) as typed:
            con.execute(f"create table {table} as {typed}")
    with run.findings.of("the access seeds"):
        refuse_all(_gate_of_seeds(run, "access/access_checked.sql"))
    for seed, check_seed in _SEED_CHECKS.items():
        with run.findings.of(seed):
            check_seed(con)


def _gate_of_seeds(run: Rehearsal, file: str) -> list[str]:
    """Rendered without dbt, so that it neither waits for it nor depends on its success."""
    code = run.project.layers.models[file].path.read_text(encoding="utf-8")
    return _messages(
        run, jinja2.Template(code).render(ref=lambda seed: relation(f"config.{seed}"), config=lambda **_: "")
    )


def _messages(run: Rehearsal, gate: str) -> list[str]:
    found = run.draft.con.execute(f"select message from ({gate}\n) order by all").fetchall()
    return [message for (message,) in found]


def _landing(run: Rehearsal, is_open: bool) -> bool:
    """Returns whether the source seeds are sound, and so the input tables have a shape."""
    draft, findings = run.draft, run.findings
    is_declared = may_start = False
    with findings.of("the source seeds"):
        refuse_all([*_gate_of_seeds(run, "staging/sources_checked.sql"), *seed_problems(draft.con)])
        is_declared = True
    with findings.of("the date"):
        check_start(run)
        may_start = is_open
    earlier = read_receipts(draft)
    gates, audit = Gates(run.option, run.notice), Audit(run.record.run_id)
    if is_declared and may_start:
        with findings.of("the landed files"):
            read_landing(run, run.sources, earlier, gates, audit)
        findings.problems += gates.failures
        new = [Receipt(**row) for row in audit.files.to_pylist() if row["status"] == "loaded"]
        findings.files = {receipt.file: receipt.rows_read for receipt in new}
        with findings.of("the landed files"):
            findings.problems += still_arriving(new, run.landing)
        with findings.of("the disk"):
            surroundings.check_disk(run, earlier, new)
        with findings.of("the ledger"):
            check_ledger(run)
    else:
        findings.waiting.append("the landed files")
    if is_declared:
        audit.add_receipt(*earlier)
        draft.con.from_arrow(audit.files).create("receipts_so_far")
        create_view(draft.con, "landing.files", "from receipts_so_far")
        write_views(draft, run.sources, earlier)
        if may_start:
            findings.warnings += late_extracts(draft)
    return is_declared


def _models(run: Rehearsal, nodes: Mapping[str, Any], has_inputs: bool) -> None:
    con, findings = run.draft.con, run.findings
    code = {id: node.get("compiled_code", "") for id, node in nodes.items()}
    named = {model.name: model for model in run.project.models}

    def gate(name: str) -> list[str]:
        return _messages(run, query_of(run, named[name], code[named[name].id])) if name in named else []

    with findings.of("providers.csv and graph_types.csv"):
        for name, table in declared_types(run.draft, run.project).items():
            create_view(con, name, no_rows(table.columns))
    with findings.of("node and edge queries"):
        check_queries(run, {model.id for model in run.project.models})
    with findings.of("monitoring rules"):
        check_rules(run)
    if not has_inputs:
        findings.waiting += ["node and edge queries", "rulesets"]
        return
    unknown = {model.name for model in models.bind_graph(run, code) if model.materialized == "node"}
    # A type whose columns are unknown would seem not to exist.
    with findings.of("rulesets"):
        unknown &= {"customer", *(name for row in con.sql(_MATCHED).fetchall() for name in row)}
    if unknown:
        findings.waiting += ["rulesets", "survival.csv", "redaction_rules.csv"]
        return
    with findings.of("rulesets"):
        refuse_all(gate("ruleset_problems"))
    with findings.of("survival.csv"):
        Survival.read(con)
    with findings.of("redaction_rules.csv"):
        faults = gate("redaction_checked")
        if run.draft.manifest.serial and not findings.problems:
            refuse_all(faults)
        else:
            findings.warnings += [f"Unless the run makes it: {fault}" for fault in faults]
