"""A model that is built for the touched keys equals one that is built whole."""

import random
from datetime import date, timedelta

import pytest

from effort import some_of
from fincrime_graph.errors import Refusal
from fincrime_graph.run import scope
from graph_support import INPUTS, Graph, shipped
from landing_support import D1, D2, people

SHIPPED = {
    **dict.fromkeys(INPUTS, "view"),
    **dict.fromkeys(["int_legs_counted", "int_accounts_unknown"], "history"),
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


def graph_of(root, own=OWN, kinds=SHIPPED):
    return Graph(root, shipped(kinds) | {name: ("history", code) for name, code in own.items()})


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


@pytest.mark.parametrize("seed", some_of(0, 1))
def test_any_history_equals_its_whole_builds(tmp_path, by_key, seed):
    dice, day = random.Random(seed), date(2024, 1, 1)
    delta, whole = graph_of(tmp_path / "delta"), graph_of(tmp_path / "whole")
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
    graph = graph_of(tmp_path, {"own": code + " from {{ ref('customers') }}"}, {"customers": "view"})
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
