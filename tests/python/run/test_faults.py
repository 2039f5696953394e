"""A disk that is really full, two writers at once, and a file that is still being copied."""

import shutil

import pytest

from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.warehouse.folder import Folder
from storage_support import contents, filled, small_disk
from workbench_support import api_client, bearer

FULL = "The disk is full: free some space"
PENDING = "select left_key, right_key from matching.matches where status = 'pending' order by all limit 1"
PAYMENTS = "transaction_id,ts,account_id,amount\nNEW1,2024-01-04 10:00:00,A1,5\n"


def published(project):
    return project.query("select business_date()::varchar, count(*) from graph.edges")


@pytest.fixture
def disk(demo, tmp_path, monkeypatch):
    """Holds a copy of the demo's warehouse."""
    with small_disk(tmp_path / "disk", 16) as disk:
        monkeypatch.setattr(demo, "warehouse", shutil.copytree(demo.warehouse, disk / "warehouse"))
        yield disk


def test_a_run_that_fills_the_disk_gives_the_space_back_to_reviewers(demo, disk):
    before, (pair,) = published(demo), demo.query(PENDING)
    demo.land("bank", "2024-01-04", "transactions.csv", PAYMENTS)
    with filled(disk, but=150_000):
        assert FULL in demo.run("2024-01-04", ok=False).stdout
        assert published(demo) == before
        assert demo.query("select status from audit.runs order by run_id")[-1] == ("failed",)
        demo.fcg("review", "approve", *pair, "--user", "admin", "--reason", "The same.")


def test_a_decision_on_a_full_disk_is_refused_and_can_be_made_later(demo, disk):
    ((left, right),) = demo.query(PENDING)
    body = {"left": left, "right": right, "action": "approve", "reason": "The same.", "looked_at": 0}
    with api_client(demo) as client:
        headers = bearer(demo, "admin")
        with filled(disk):
            refused = demo.fcg(
                "review", "approve", left, right, "--user", "admin", "--reason", "Yes.", ok=False
            )
            answer = client.post("/api/review/decide", json=body, headers=headers)
        assert FULL in refused.stderr
        assert (answer.status_code, FULL in answer.text) == (503, True)
        assert demo.query(PENDING) == [(left, right)]
        assert client.post("/api/review/decide", json=body, headers=headers).status_code == 200
    assert demo.query(PENDING) != [(left, right)]


@pytest.mark.parametrize("command", [("export", "parquet"), ("export", "graphml"), ("backup",)], ids=" ".join)
def test_a_copy_that_does_not_fit_leaves_nothing(demo, disk, command):
    with filled(disk, but=100_000):
        refused = demo.fcg(*command, disk / "out" / "copy", ok=False).stderr
    assert FULL in refused and "Traceback" not in refused
    assert contents(disk / "out") == {}


def test_a_change_of_key_that_does_not_fit_changes_nothing(demo, disk):
    before = contents(demo.warehouse)
    with filled(disk, but=100_000):
        refused = demo.fcg("key", "encrypt", ok=False, env={"FCG_KEY": Key.new().text()}).stderr
    assert FULL in refused and "Traceback" not in refused
    assert contents(demo.warehouse) == before


def test_beside_a_run_other_writers_are_refused_and_people_go_on(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "warehouse", shutil.copytree(demo.warehouse, tmp_path / "warehouse"))
    (pair,) = demo.query(PENDING)
    with Folder(demo.warehouse).writing():
        before = contents(demo.warehouse)
        for refused in (
            demo.run("2024-01-04", ok=False),
            demo.fcg("subject", "erase", pair[0], "--reason", "Asked.", ok=False),
            demo.fcg("key", "encrypt", ok=False, env={"FCG_KEY": Key.new().text()}),
        ):
            assert "Another run is writing" in refused.stdout + refused.stderr
        assert contents(demo.warehouse) == before
        demo.fcg("review", "approve", *pair, "--user", "admin", "--reason", "The same.")
        demo.fcg("backup", tmp_path / "backups")


def test_a_file_that_is_cut_at_the_end_of_a_line_and_still_open_is_not_published(demo):
    before = published(demo)
    with demo.land("bank", "2024-01-04", "transactions.csv", PAYMENTS).open("a"):
        refused = demo.fcg("run", "2024-01-04", ok=False).stderr
    assert "bank/2024-01-04/transactions.csv is still open for writing" in refused
    assert published(demo) == before
