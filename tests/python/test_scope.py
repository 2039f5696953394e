"""A model that is built for the touched keys equals one that is built whole."""

import random
from datetime import date, timedelta
from types import SimpleNamespace

import jinja2
import pytest

from dbt_project import ROOT
from fincrime_graph.errors import Refusal
from fincrime_graph.landing.load import load_landing
from fincrime_graph.run import models, scope
from fincrime_graph.run.project import Node
from fincrime_graph.run.state import Run
from fincrime_graph.warehouse.runs import RunRecord
from landing_support import D1, D2, Bank, people

INPUTS = ["customers", "customer_details", "accounts", "account_holders", "events", "transactions"]
SHIPPED = {
    **dict.fromkeys(INPUTS, "view"),
    "int_accounts_unknown": "history",
    **dict.fromkeys(["customer", "account", "event"], "node"),
    **dict.fromkeys(["has_account", "has_event"], "edge"),
}
OWN = {
    # Also reads a table that its scope does not name.
    "holdings": """
        {{ config(unique_key='customer_key', meta={'scope': {'customer_key': ['account_holders.customer_key']}}) }}
        select account_holders.customer_key, count(*) as accounts, max(currency) as currency
        from {{ ref('account_holders') }} left join {{ ref('accounts') }} on account_key = record_key
        group by all""",
    "namesakes": """
        {{ config(unique_key='name', meta={'scope': {'name': ['customer.name']}}) }}
        select name, count(*) as customers, 'graph.customer' as origin from {{ ref('customer') }} group by name""",
}


class Graph(Bank):
    """Builds some of the project's models after the load, without dbt."""

    def __init__(self, root, own=OWN, shipped=SHIPPED):
        super().__init__(root)
        self.models = {}
        for name, kind in shipped.items():
            self.add(name, kind, next(ROOT.glob(f"models/**/{name}.sql")).read_text())
        for name, code in own.items():
            self.add(name, "history", code)

    def add(self, name, kind, code):
        config = {"meta": {}}
        query = jinja2.Template(code).render(
            config=lambda **given: config.update(given) or "",
            ref=lambda other: f'"memory"."{"inputs" if other in INPUTS else "graph"}"."{other}"',
            received=lambda table: f"staging.{table}",
            window_start=lambda _: "(business_date() - 2)",
        )
        parents = [other for other, its in SHIPPED.items() if (its, kind) == ("node", "edge")]
        relation = f"{'inputs' if name in INPUTS else 'graph'}.{name}"
        self.models[name] = (
            Node(name, name, relation, kind, name, None, "sql", code, parents, config, {}),
            query,
        )

    def run(self, day, full_refresh=False):
        nodes = {name: node for name, (node, _) in self.models.items()}
        same = dict.fromkeys(nodes, "")
        project = SimpleNamespace(nodes=nodes, files=same, checksums=same)
        with self._draft(day) as draft:
            draft.con.execute(
                "create table config.graph_types (name text, load_type text, date_column text, window_days int)"
            )
            draft.con.execute("insert into config.graph_types values ('event', 'windowed', 'ts', 3)")
            record = RunRecord(day, configuration_sha256="same")
            overrides = {"accept_drop": [f"bank.{table}" for table in INPUTS]}
            run = Run(draft, project, record, self.landing, overrides, full_refresh, lambda _: None)
            load_landing(run)
            for node, query in self.models.values():
                models.build(run, node, query)
            draft.manifest.configurations[day] = "same"
            draft.folder.publish(draft.manifest)
        return self


@pytest.fixture
def by_key(monkeypatch):
    """The tables of which a model read some keys alone."""
    names, narrowed = [], scope.narrowed
    monkeypatch.setattr(scope, "narrowed", lambda *args: names.append(args[2]) or narrowed(*args))
    return names


def random_files(dice, day):
    def rows(header, row, most=9):
        ids = dice.sample(range(9), dice.randint(most // 2, most))
        return header + "\n" + "".join(row(id, dice.choice("ab"), dice.randrange(9)) + "\n" for id in ids)

    files = {
        "customers": rows("customer_id,full_name", lambda id, word, _: f"{id},{word}"),
        "news": rows("customer_id,full_name", lambda id, word, _: f"{id},{word}{word}", 2),
        "news_deleted": rows("customer_id", lambda id, *_: str(id), 2),
        "customer_details": rows("customer_id,kind,value", lambda id, word, _: f"{id},name,{word}", 3),
        "accounts": rows("account_id,currency", lambda id, word, _: f"{id},{word}"),
        "account_holders": rows("account_id,customer_id", lambda id, _, other: f"{id},{other}"),
        "events": rows("event_id,ts,customer_id", lambda id, _, other: f"{id},{day},{other}", 2),
        "transactions": rows("transaction_id,ts,account_id,amount", lambda id, _, n: f"{id},{day},{n},1", 3),
    }
    return {f"{name}.csv": text for name, text in files.items() if dice.random() < 0.5}


@pytest.mark.parametrize("seed", range(2))
def test_any_history_equals_its_whole_builds(tmp_path, by_key, seed):
    dice, day = random.Random(seed), date(2024, 1, 1)
    delta, whole = Graph(tmp_path / "delta"), Graph(tmp_path / "whole")
    for graph in (delta, whole):
        # A part of its own, whose records hide those of the full extract.
        news = {"extract": "news", "pattern": "news", "load_type": "delta", "load_order": 2}
        graph.seed("source_files", source="bank", input_table="customers", **news)
    tables = [f"history.graph__{name}" for name in [*SHIPPED, *OWN] if name not in INPUTS]
    tables += ["dangling.has_account", "dangling.has_event"]
    for _ in range(6):
        day += timedelta(dice.choice([0, 1, 1, 2]))
        for file, text in random_files(dice, day).items():
            delta.land(str(day), file, text)
            whole.land(str(day), file, text)
        delta.run(str(day))
        whole.run(str(day), full_refresh=True)
        for table in tables:
            assert delta.query(f"from {table} order by all") == whole.query(f"from {table} order by all"), (
                table
            )
    assert {"inputs.customers", "inputs.account_holders", "graph.customer"} <= set(by_key)


def own_model(tmp_path, declared, query):
    code = f"{{{{ config(unique_key='record_key', meta={{'scope': {declared}}}) }}}} {query}"
    graph = Graph(tmp_path, {"own": code + " from {{ ref('customers') }}"}, {"customers": "view"})
    graph.land(D1, "customers.csv", people(1))
    graph.land(D2, "customers.csv", people(1, 2))
    return graph


@pytest.mark.parametrize("value", ["count(*) over ()", "day(business_date()) - 1"])
def test_a_query_that_looks_beyond_its_key_is_built_whole(tmp_path, value):
    graph = own_model(tmp_path, {"record_key": ["customers.record_key"]}, f"select record_key, {value} as n")
    assert graph.run(D1).run(D2).query("select n from graph.own") == [(2,), (2,)]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"record_key": "customers"}, "write its scope as"),
        ({"record_key": ["accounts.record_key"]}, "no column of a model that it reads"),
        ({"record_key": ["customers.key"]}, "no column of a model that it reads"),
        ({"city": ["customers.city"]}, "can be by record_key"),
    ],
)
def test_a_wrong_scope_is_refused_on_the_first_date(tmp_path, declared, message):
    with pytest.raises(Refusal, match=message):
        own_model(tmp_path, declared, "select record_key, city").run(D1)
