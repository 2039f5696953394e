"""Adding, breaking and removing node and edge types, one SQL file each."""

import pytest

from effort import thorough
from fincrime_graph.errors import Refusal
from fincrime_graph.graph.checks import check_columns, check_syntax
from fincrime_graph.project.parse_cache import deciding
from fincrime_graph.run.project import Node

PHONE = """
    select phone as record_key, phone as label, count(*) as customers
    from {{ ref('customers') }} where phone is not null group by phone;
"""
HAS_PHONE = """
    select 'customer' as source_type, record_key as source_key, 'phone' as target_type, phone as target_key, use
    from {{ ref('customers') }}, (values ('home'), ('work'), ('work')) as uses(use) where phone is not null -- last
"""


def land(project, day, phones):
    rows = "".join(f"{n},Person {n},{phone}\n" for n, phone in enumerate(phones))
    project.land("bank", day, "customers.csv", "customer_id,full_name,phone\n" + rows)


def test_a_type_lives_from_its_file_to_its_removal(project, monkeypatch):
    monkeypatch.setenv("ALWAYS_PARSE", "so that dbt has a parse cache that lacks the new files")
    land(project, "2024-01-01", ["111", "111", "222"])
    project.run("2024-01-01")
    files = [
        project.write("models/graph/nodes/phone.sql", PHONE),
        project.write("models/graph/edges/has_phone.sql", HAS_PHONE),
        project.write(
            "models/report.sql", "{{ config(materialized='table') }} select count(*) from {{ ref('phone') }}"
        ),
    ]
    project.run("2024-01-01")
    assert project.query("select count(*) from graph.edges where edge_type = 'has_phone'") == [(6,)]
    assert project.query("from report") == [(2,)]

    land(project, "2024-01-02", ["111", "333", "333"])
    assert "partial parsing" not in project.run("2024-01-02").stdout
    changes = """
        select change, count(*) from graph.changes
        where element_type = 'phone' and business_date = business_date() group by all
    """
    assert dict(project.query(changes)) == {"insert": 1, "update": 1, "delete": 1}

    for file in files:
        file.unlink()
    project.run("2024-01-03")
    assert dict(project.query(changes)) == {"delete": 2}
    phones = "select label from graph.nodes where node_type = 'phone' order by all"
    assert (project.query(phones), project.query(phones, "2024-01-01")) == ([], [("111",), ("222",)])


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ("select {{ var('other') }}, '{{ env_var('HOME') }}' as business_date", False),
        ("{{ config(enabled=var('business_date') > '2024') }}", True),
        ('{{ var( "business_date", none) }}', True),
        ("{{ var('business' ~ '_date') }}", True),
        ("{% set read = var %}{{ read('business_date') }}", True),
    ],
)
def test_dbt_parses_again_for_a_date_that_a_file_may_read_and_for_any_edit(project, text, is_read):
    def state(day):
        return deciding({project.root: ["models", "macros", "seeds"]}, {"business_date": day})

    before = state(1)
    project.write("models/report.sql", text)
    assert state(1) != before
    assert (state(1) != state(2)) == is_read


def test_wrong_queries_stop_the_run_and_name_file_and_column(project):
    land(project, "2024-01-01", ["111", "111"])
    project.write("models/graph/nodes/a.sql", "select record_key, phnoe as label from {{ ref('customers') }}")
    project.write("models/graph/nodes/b.sql", "select record_key from {{ ref('customers') }}")
    early = project.run("2024-01-01", ok=False).stdout
    assert 'nodes/a.sql: Binder Error: Referenced column "phnoe"' in early
    assert "nodes/b.sql: it does not select label" in early
    assert "staging.landed" not in early

    project.write(
        "models/graph/nodes/a.sql",
        "select phone as record_key, full_name as label from {{ ref('customers') }}",
    )
    project.write(
        "models/graph/nodes/b.sql", "select record_key, full_name::int as label from {{ ref('customers') }}"
    )
    project.write(
        "models/graph/nodes/c.sql", "select email as record_key, 'x' as label from {{ ref('customers') }}"
    )
    late = project.run("2024-01-01", ok=False).stdout
    assert "nodes/a.sql: 1 values of record_key have several rows that differ" in late
    assert "nodes/b.sql: ConversionException on a row" in late
    assert "nodes/c.sql: record_key is empty in 2 rows" in late
    assert "Person" not in late + (project.root / "logs/dbt.log").read_text()
    assert project.query("select distinct status from audit.runs") == [("failed",)]


@thorough
def test_edges_that_miss_the_graph_are_caught(project):
    land(project, "2024-01-01", ["111"])
    project.write("models/graph/edges/has_phone.sql", HAS_PHONE)
    customer = project.root / "models/graph/nodes/customer.sql"
    whole = customer.read_text()
    assert (
        "has_phone.sql: target_type has a value that is no node type"
        in project.run("2024-01-01", ok=False).stdout
    )

    project.write("models/graph/nodes/phone.sql", "select 'other' as record_key, null as label")
    customer.write_text(whole + "where false")
    assert "customers: the inputs hold 1 rows, the graph 0" in project.run("2024-01-01", ok=False).stdout

    customer.write_text(whole)
    project.run("2024-01-01")
    assert project.query("select distinct edge_type, missing_end from audit.dangling_edges") == [
        ("has_phone", "target")
    ]
    tested = project.dbt("test", ok=False).stdout
    assert "Failure in test graph_edges_have_both_nodes" in tested
    assert "Failure in test graph_nodes_have_labels" in tested


def node(element):
    return Node("id", "x", "graph.x", element, "x.sql", None, "sql", "", [], {}, {})


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("select a as record_key,\n b + + as label from t", "x.sql line 2"),
        ("select 'a as record_key", "not closed"),
        ("delete from t", "one select statement"),
        ("select 1 as record_key, 2 as label; select 2", "one select statement"),
        ("", "one select statement"),
        ("select uuid() as record_key, 1 as label", "calls uuid"),
        ("select 1 as record_key, age(born) as label from t", "calls age"),
        ("from 'x.csv'", "reads a file"),
        ("select 1 as record_key, current_date as label", "calls current_date"),
        ("select * from read_csv('x.csv')", "calls read_csv"),
        ("select 1 as record_key, 2 as label, 3 as LABEL", "selects label twice"),
        ("select 1 as record_key, 2 as label, 3 as node_id", "selects node_id, which the run adds"),
    ],
)
def test_the_text_of_a_query_is_checked(query, problem):
    with pytest.raises(Refusal, match=problem):
        check_syntax(node("node"), query)


def test_columns_need_names(draft):
    with pytest.raises(Refusal, match=r"the column count_star\(\) needs a name"):
        check_columns(draft.con, node("node"), "select 1 as record_key, 2 as label, count(*)")
