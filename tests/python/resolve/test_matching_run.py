"""Matching inside real dbt runs."""

import json

from effort import thorough
from fincrime_graph.synthetic import Bank

HEADER = "customer_id,full_name,date_of_birth,address,occupation\n"
NORA = "C1,Nora Quillfeather,1984-02-11,8 Tern Close,luthier\n"
OTHERS = "C3,Otto Brandvold,,,\nC4,Otto Brandvold,,,\nC5,Ines Calloway,1990-01-05,2 Mill Lane,luthier\n"
MATCHES = "select ruleset, left_key, right_key, route, status from matching.matches order by all"


def test_matches_are_routed_become_edges_and_follow_their_records(project):
    project.write(
        "models/graph/nodes/trade.sql",
        "select distinct occupation as record_key, occupation as label from {{ ref('customers') }} "
        "where occupation is not null",
    )
    project.seed("rulesets", "trades,customer,trade,name like 'Ines%',,,,,,,,,")
    project.seed("rules", "trades,same,,,,")
    project.seed("comparisons", "trades,same,occupation,label,,,,1,,")
    twin = 'C2,"QUILLFEATHER, Nora",1984-02-11,8 Tern Cl,\n'
    project.land("bank", "2024-01-01", "customers.csv", HEADER + NORA + twin + OTHERS)
    project.run("2024-01-01")
    lasting = [
        ("customer_customer", "bank:C3", "bank:C4", "review", "pending"),
        ("trades", "bank:C5", "luthier", "auto", "accepted"),
    ]
    assert project.query(MATCHES) == [
        ("customer_customer", "bank:C1", "bank:C2", "auto", "accepted"),
        *lasting,
    ]
    edges = project.query("select ruleset, evidence from graph.similar_to order by all")
    assert [ruleset for ruleset, _ in edges] == ["customer_customer", "trades"]
    assert json.loads(edges[1][1])["rules"][0]["comparisons"][0]["method"] == "levenshtein"
    assert project.query("select source_records from matching.statistics where ruleset = 'trades'") == [(1,)]
    project.dbt("test", "--select", "matching_*", "resolution_*")

    # Only properties change: the nodes' keys and labels stay as they were.
    moved = 'C2,"QUILLFEATHER, Nora",1951-07-30,40 Ash Road,\n'
    project.land("bank", "2024-01-02", "customers.csv", HEADER + NORA + moved + OTHERS)
    project.run("2024-01-02")
    assert project.query(MATCHES) == lasting
    assert project.query("select ruleset from graph.similar_to") == [("trades",)]
    assert len(project.query(MATCHES, as_of="2024-01-01")) == 3

    project.seed("comparisons", "trades,same,name,label,,,,0.5,,")
    refused = project.run("2024-01-03", ok=False)
    assert "the weights of rule same sum to 1.5" in refused.stdout
    assert project.query(MATCHES) == lasting


@thorough
def test_a_large_population_goes_by_delta_and_equals_its_rebuild(project):
    bank = Bank(10_500, seed=3)
    for day in (0, 1):
        project.run(bank.land(project.landing, day, ".parquet", ["customers", "icij"]))
    loads = "select distinct business_date::varchar, rebuilt from matching.index_loads where name like 'weighted%'"
    assert sorted(project.query(loads)) == [("2024-01-01", True), ("2024-01-02", False)]
    assert project.query("select count(*) > 50 from matching.int_pairs_scored") == [(True,)]
    project.fcg("verify")
