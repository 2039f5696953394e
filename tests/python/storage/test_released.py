"""A warehouse of the first release in today's hands: read, run, backed up, restored elsewhere and verified."""

import json
import shutil
from datetime import date

import duckdb
import pytest
from released.make import summary

from dbt_project import DbtProject
from fincrime_graph.ingest.landing.arrival import unsettled
from fincrime_graph.privacy.rights.requests import request_erasure
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.reader import connect
from storage_support import released

NEWCOMER = "select count(*) from history.graph__customer where record_key = 'bank:Z1'"


def differences(project):
    """The tables that do not read as the release read them."""
    found = []
    for day, tables in json.loads((project.root.parent / "read.json").read_text()).items():
        assert len(tables) > 50
        with connect(project.warehouse, date.fromisoformat(day)) as con:
            found += [
                (day, table)
                for table, (columns, read) in tables.items()
                if summary(con, table, columns) != read
            ]
    return found


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """Backed up, lost, restored, and then run for 2024-01-04, which brings a customer who can be erased."""
    project = released(tmp_path_factory.mktemp("upgraded"))
    project.fcg("backup", project.root / "backups")
    shutil.rmtree(project.warehouse)
    project.warehouse = project.warehouse.with_name("elsewhere")
    project.restored = project.fcg("restore", project.root / "backups").stdout
    project.differences = differences(project)
    customers = project.landing / "bank/2024-01-04/customers.csv"
    width = customers.read_text().partition("\n")[0].count(",")
    customers.write_text(customers.read_text() + "Z1,person,Zebulon Quixwold" + "," * (width - 2) + "\n")
    project.run("2024-01-04")
    return project


def test_every_table_of_every_date_reads_as_the_release_read_it(tmp_path):
    project = released(tmp_path)
    assert differences(project) == []
    assert "format: 1\npublished: 2024-01-03\nlatest run: 2024-01-03, success" in project.fcg("status").stdout


def test_a_run_that_loads_no_new_file_can_be_published(tmp_path):
    project = released(tmp_path)
    with duckdb.connect() as con, open_draft(con, project.warehouse, date(2024, 1, 3)) as draft:
        assert unsettled(draft, project.landing) == []


def test_a_restored_backup_gives_the_same_answers_and_says_what_it_lacks(upgraded):
    assert upgraded.differences == []
    assert "anyone erased since is back" in upgraded.restored


def test_the_next_date_runs_and_verifies(upgraded):
    assert "2024-01-04 equals its rebuild" in upgraded.fcg("verify").stdout
    read = json.loads((upgraded.root.parent / "read.json").read_text())["2024-01-03"]
    with connect(upgraded.warehouse, date(2024, 1, 3)) as con:
        for table in ('"graph"."customer"', '"graph"."transaction"', '"matching"."matches"'):
            assert summary(con, table, read[table][0]) == read[table][1]


def test_a_restore_erases_again_whoever_was_erased_since_the_backup(upgraded, tmp_path):
    live, restored = DbtProject(tmp_path / "live"), DbtProject(tmp_path / "restored")
    shutil.copytree(upgraded.warehouse, live.warehouse)
    live.fcg("backup", tmp_path / "backups")
    assert live.query(NEWCOMER) == [(1,)]
    request_erasure(live.warehouse, None, "bank:Z1", [], "Asked.")

    restored.fcg("restore", tmp_path / "backups")
    assert restored.query(NEWCOMER) == [(0,)]
    assert restored.query("select count(*) from privacy.erasures") == [(1,)]
    assert not [path for path in restored.warehouse.glob("data/*/*") if b"Quixwold" in path.read_bytes()]
