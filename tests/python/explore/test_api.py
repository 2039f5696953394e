"""`fincrime_graph.open`, and the example notebook."""

import subprocess
import sys
from collections import Counter

import duckdb
import nbformat
import pyarrow as pa
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

import fincrime_graph as fcg
from banks import HOSTILE
from dbt_project import ROOT
from fincrime_graph.explore.api.rows import Rows
from fincrime_graph.privacy.access import erase_queries


@pytest.fixture(scope="module")
def owner(staffed):
    return fcg.open(staffed.warehouse)


@pytest.fixture(scope="module")
def gil(staffed):
    """An analyst who sees GB alone."""
    return fcg.open(staffed.warehouse, user="gil")


def test_importing_loads_nothing_heavy():
    code = "import sys, fincrime_graph; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "fincrime_graph" in loaded.split()
    assert not {"duckdb", "pyarrow", "numpy", "ladybug", "typer"} & {*loaded.split()}


def test_opening_checks_the_folder_the_user_and_the_date(staffed, tmp_path):
    for arguments, message in [
        ({"warehouse": tmp_path}, "no warehouse"),
        ({"warehouse": staffed.warehouse, "user": "nobody"}, "users.csv"),
        ({"warehouse": staffed.warehouse, "user": ""}, "users.csv"),
        ({"warehouse": staffed.warehouse, "as_of": "Monday"}, "not a business date"),
    ]:
        with pytest.raises(fcg.Refusal, match=message):
            fcg.open(**arguments)


def test_sql_is_one_select_of_what_the_user_saw_on_the_date(staffed, owner, gil):
    query = "select record_key, name from graph.customer where record_key in $keys order by 1"
    keys = ["bank:M1", "bank:M2"]
    assert owner.sql(query, keys=keys)["name"] == ["Marit Oldervik"] * 2
    assert list(gil.sql(query, keys=keys)) == [{"record_key": "bank:M1", "name": "****"}]
    assert not fcg.open(staffed.warehouse, as_of="2024-01-03").sql(query, keys=keys)
    for graph, query in [
        (gil, "from inputs.customers"),
        (owner, "create table t as select 1"),
        (owner, "from"),
    ]:
        with pytest.raises(fcg.Refusal):
            graph.sql(query)


def test_every_call_shows_a_limited_user_their_own_records(owner, gil):
    assert owner.entity("bank:M1").records["record_key"] == ["bank:M1", "bank:M2"]
    entity = gil.entity("bank:M1")
    assert entity.records["record_key"] == ["bank:M1"]
    assert (entity.values["name"], entity.origins["address"]) == ("****", "bank:M1")
    assert gil.neighbours(entity.key)["record_key"] == ["bank:M1"]
    members = "MATCH (:entity {record_key: $key})-->(c) RETURN c.record_key AS key, c.name AS name"
    assert list(gil.cypher(members, key=entity.key)) == [{"key": "bank:M1", "name": "****"}]
    assert gil.path("bank:S1")["record_key"] == ["bank:S1", "ofac:1"]
    assert sorted(
        key
        for _, key in gil.to_networkx("screening_hit").nodes(data="record_key")
        if key.startswith("bank:S")
    ) == ["bank:S1", "bank:S3"]
    with pytest.raises(fcg.Refusal, match="can see"):
        gil.entity("bank:M2")


def test_an_entity_is_found_by_key_or_id_with_its_hits(owner):
    entity = owner.entity("bank:S1")
    assert [(hit["list_key"], hit["category"]) for hit in entity.hits] == [("ofac:1", "sanctions")]
    assert owner.entity(entity.entity_id) == entity
    assert "Viktor Zorbanov" in repr(entity)


def test_neighbours_and_the_matrix_are_the_edges(staffed, owner):
    edges = Counter(staffed.query("select source_key, target_key from graph.transaction"))
    matrix, nodes = owner.to_scipy("transaction")
    keys = nodes["record_key"]
    assert {(keys[i], keys[j]): count for (i, j), count in matrix.todok().items()} == edges
    payer = next(source for source, target in edges if source != target)
    found = owner.neighbours(payer, "transaction")
    assert {row["record_key"]: row["edges"] for row in found if row["direction"] == "out"} == {
        target: count for (source, target), count in edges.items() if source == payer != target
    }
    with pytest.raises(fcg.Refusal, match="no edge type"):
        owner.to_scipy("payment")


def test_ask_gives_a_questions_rows(staffed, owner):
    assert "shared_contacts" in owner.ask()["question"]
    assert [(len(owner.ask("shared_contacts")),)] == staffed.query(
        "select count(*) from questions.shared_contacts"
    )


def test_calls_are_logged_with_parameters_that_can_be_erased(staffed, owner):
    with fcg.open(staffed.warehouse, user="ivan") as graph:
        graph.sql("select unnest($names)", names=["Siobhan O'Quill", "b"])
        graph.neighbours("bank:S1", "screening_hit")
    log = "select command, query, rows from audit.access_log where user_name = 'ivan' order by read_id"
    assert [tuple(row.values()) for row in owner.sql(log)] == [
        ("query", "select unnest($names)\n$names = Siobhan O'Quill, b", 2),
        ("neighbours", "bank:S1", 1),
    ]
    assert erase_queries(staffed.warehouse, ["Siobhan O'Quill"], "admin") == 1


def test_rows_show_hostile_text_as_text_and_pass_as_arrow(owner):
    rows = Rows(pa.table({"<b>": [f"\x1b[2J{HOSTILE}"] * 30, "n": range(30)}))
    for shown in (rows._repr_html_(), owner.entity("bank:H1")._repr_html_()):
        assert "&lt;img" in shown and not any(text in shown for text in ("<img", "<b>", "\u202e"))
    assert "\x1b" not in repr(rows) and repr(rows).endswith("The first 20 of 30 rows")
    assert (rows[-1]["n"], rows[1:3]["n"]) == (29, [1, 2])
    assert duckdb.connect().from_arrow(rows).sum("n").fetchall() == [(435,)]


def test_the_notebook_runs_on_the_demo(demo, tmp_path):
    notebook = nbformat.read(ROOT / "examples/investigate.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    # Sockets in a private folder, and nothing written to the home folder.
    config = Config({"KernelManager": {"transport": "ipc", "ip": str(tmp_path / "k")}})
    NotebookClient(notebook, config=config).execute(env=demo.env | {"IPYTHONDIR": str(tmp_path)})
    shown = [cell.outputs[-1]["data"]["text/html"] for cell in cells[1:]]
    assert sum("<small>0 rows" in table for table in shown) <= 1
    assert "****" in shown[-2] and "to_networkx" in shown[-1]
