"""Builds some of the project's models after the load, without dbt."""

from datetime import date
from fnmatch import fnmatch
from types import SimpleNamespace

import jinja2

from dbt_project import ROOT
from fincrime_graph.detect.monitoring.tables import RAISED, RAISED_COLUMNS, STREAMED_COLUMNS
from fincrime_graph.ingest.landing.load import load_landing
from fincrime_graph.ingest.landing.views import signed_inputs
from fincrime_graph.run import models
from fincrime_graph.run.project import Node
from fincrime_graph.run.state import Run
from fincrime_graph.storage.warehouse.queries import history_name, no_rows
from fincrime_graph.storage.warehouse.runs import RunRecord
from landing_support import Bank

INPUTS = ["customers", "customer_details", "accounts", "account_holders", "events", "transactions"]
WINDOW_DAYS = 3


def shipped(kinds):
    return {
        name: (kind, next(ROOT.glob(f"models/**/{name}.sql")).read_text()) for name, kind in kinds.items()
    }


def _relation(name):
    return f"{'inputs' if name in INPUTS else 'graph'}.{name}"


def _macros(run):
    tables, day = run.draft.tables, run.draft.business_date
    gap = (day - date.fromisoformat(run.last_date)).days if run.follows_on else 0
    return {
        "ref": lambda name: '"memory"."{}"."{}"'.format(*_relation(name).split(".")),
        "received": lambda table: f"staging.{table}",
        "follows_on": lambda: run.follows_on,
        "window_start": lambda _: f"(business_date() - {WINDOW_DAYS - 1})",
        "last_window_start": lambda _: f"(business_date() - {WINDOW_DAYS - 1 + gap})",
        "signed_changes": lambda table: signed_inputs(run.draft, run.sources, table.split('"')[-2]),
        "stored_tables": lambda pattern: [name for name in tables if fnmatch(name, pattern)],
        "versions": lambda table: history_name(table.replace('"', "").removeprefix("memory.")),
    }


class Graph(Bank):
    """`kinds_and_code` has each model's materialization and text, in the order in which to build them."""

    def __init__(self, root, kinds_and_code):
        super().__init__(root)
        self.models = kinds_and_code

    def run(self, day, full_refresh=False):
        same = dict.fromkeys(self.models, "")
        project = SimpleNamespace(nodes={}, models=[], files=same, checksums=same)
        with self._draft(day) as draft:
            draft.con.execute(f"""
                create or replace table config.graph_types as
                from (values ('event', 'ts'), ('transaction', 'booked_on')) as _(name, date_column),
                    (select 'windowed' as load_type, {WINDOW_DAYS} as window_days)""")
            record = RunRecord(day, configuration_sha256="same")
            overrides = {"accept_drop": [f"bank.{table}" for table in INPUTS]}
            run = Run(draft, project, record, self.landing, overrides, full_refresh, lambda _: None)
            load_landing(run)
            draft.write_history(RAISED, no_rows(RAISED_COLUMNS), ["alert_id"])
            draft.write_log(_relation("streamed_alerts"), no_rows(STREAMED_COLUMNS))
            for name, (kind, code) in self.models.items():
                _build(run, name, kind, code)
            draft.manifest.configurations[day] = "same"
            draft.folder.publish(draft.manifest)
        return self


def _build(run, name, kind, code):
    config, project = {"meta": {}}, run.project
    template = jinja2.Template((ROOT / "macros/counterparties.sql").read_text() + code)
    query = template.render(config=lambda **given: config.update(given) or "", **_macros(run))
    parents = [node.name for node in project.models if (node.materialized, kind) == ("node", "edge")]
    node = project.nodes[name] = Node(
        name, name, _relation(name), kind, name, None, "sql", code, parents, config, {}
    )
    project.models.append(node)
    models.build(run, node, query)
