"""Entities as users meet them: an import, two real dbt runs, --as-of and fcg history."""

import json
import re

import duckdb
import pytest

from dbt_project import ROOT, DbtProject
from fincrime_graph.storage.warehouse.reader import connect

HEADER = "customer_id,full_name,date_of_birth,phone,segment,updated_at\n"
STEADY = """\
C1,Ada Quill,1980-03-04,N/A,retail,2023-05-01
C2,Ada Marsh,1980-03-04,020 7946 0111,private,2022-01-01
C3,Bram Oakes,1961-07-09,020 7946 0222,,2023-01-01
"""
TABLES = ["graph.customer", "resolution.entity_members", "resolution.entities", "matching.screening_hits"]


def tables(project, as_of=None):
    return [project.query(f"from {table} order by all", as_of) for table in TABLES]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("entities"))
    project.seed("input_columns", "customers,segment,text,,,,,,,")
    project.seed("survival", "segment,all_distinct,,")
    ids = project.write("ids.csv", "customer_id,entity_id\nC1,100\nC2,100\nC3,300\nC4,400\nC5,P-5\n")
    project.fcg("import", "entity-ids", ids)
    project.land(
        "ofac", "2024-01-01", "sdn.csv", '7,"VORONTSEV, Igor","individual","SDGT"' + ",-0-" * 8 + "\n"
    )
    rest = "C4,Cleo Nash,1990-01-02,,,2023-02-01\nC5,Igor Vorontsev,,,,2023-01-01\n"
    project.land("bank", "2024-01-01", "customers.csv", HEADER + STEADY + rest)
    project.run("2024-01-01")
    project.first = tables(project)
    project.fcg("review", "merge", "bank:C3", "bank:C4", "--user", "admin", "--reason", "One person.")
    project.land(
        "bank", "2024-01-02", "customers.csv", HEADER + STEADY + rest.replace("Igor Vorontsev", "Ian Wood")
    )
    project.run("2024-01-02")
    return project


def history(project, *args):
    rows = json.loads(project.fcg("history", *args, "--format", "json").stdout)
    return [tuple(row.values()) for row in rows]


def test_former_entities_keep_their_ids_and_get_golden_records(bank):
    golden = """
        select full_name, phone, phone_record_key, segment, segment_record_key
        from resolution.entities where entity_id = 100"""
    assert bank.query(golden) == [
        ("Ada Quill", "020 7946 0111", "bank:C2", ["private", "retail"], ["bank:C2", "bank:C1"])
    ]
    edges = """
        select s.label, t.record_key from graph.edges
        join graph.nodes s on s.node_id = source_node_id join graph.nodes t on t.node_id = target_node_id
        where s.record_key = 'entity:100' order by all"""
    assert bank.query(edges) == [("Ada Quill", "bank:C1"), ("Ada Quill", "bank:C2")]
    assert bank.query("select retired_id, entity_id, merge_type from resolution.merge_map") == [
        (400, 300, "manual")
    ]


def test_as_of_gives_records_entities_golden_records_and_hits(bank):
    assert tables(bank, "2024-01-01") == bank.first
    assert all(then != now for then, now in zip(bank.first, tables(bank), strict=True))


def test_history_of_a_record_and_of_a_retired_id(bank):
    changes = history(bank, "bank:C5")
    assert (
        "2024-01-02",
        "customer",
        "bank:C5",
        "changed",
        "full_name",
        "Igor Vorontsev",
        "Ian Wood",
    ) in changes
    assert ("2024-01-01", "hit", "bank:C5 / ofac:7", "added", "status", None, "pending") in changes
    assert ("2024-01-02", "hit", "bank:C5 / ofac:7", "removed", None, None, None) in changes
    assert {day for day, *_ in history(bank, "P-5", "--as-of", "2024-01-01")} == {"2024-01-01"}
    retired = history(bank, "400")
    assert ("2024-01-01", "golden record", "400", "added", "full_name", None, "Cleo Nash") in retired
    assert ("2024-01-02", "entity", "400", "merged", "into (manual)", None, "300") in retired
    assert retired[-1] == ("2024-01-02", "retired id", "400", "resolves", "entity_id", None, "300")
    assert "No published node or entity" in bank.fcg("history", "bank:C'9", ok=False).stderr


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("agree_with_their_members", "delete from entities where entity_id = 100"),
        (
            "agree_with_their_members",
            "update has_record set source_key = 'entity:300' where target_key = 'bank:C1'",
        ),
        ("retired_ids_resolve", "update retired_ids set retired_id = 100"),
        ("retired_ids_resolve", "update retired_ids set entity_id = 1"),
        ("feed_announces_each_id_once", "delete from entity_changes where change = 'merged'"),
    ],
)
def test_each_data_test_finds_a_planted_fault(bank, test, fault):
    sql = (ROOT / f"tests/data/entities_{test}.sql").read_text()
    with connect(bank.warehouse) as published, duckdb.connect() as con:
        for name in set(re.findall(r"'(\w+)'\) }}", sql)):
            schema = "graph" if name in ("entity", "has_record") else "resolution"
            con.from_arrow(published.sql(f"from {schema}.{name}").to_arrow_table()).create(name)
        query = re.sub(r"{{.*?'(\w+)'\) }}", r"\1", sql)
        assert not con.sql(query).fetchall()
        con.execute(fault)
        assert con.sql(query).fetchall()
