"""`fcg verify` and `fcg preview`, on a small bank's second date."""

import json
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace
from datetime import date, timedelta
from glob import glob

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from dbt_project import BIN, DbtProject
from effort import thorough
from fincrime_graph.errors import Refusal
from fincrime_graph.review.desk import open_desk
from fincrime_graph.run.trial.compare import Difference, compare
from fincrime_graph.run.trial.preview import preview
from fincrime_graph.run.trial.verify import verify
from fincrime_graph.storage.ledger.store import ACCESS_FILE
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.folder import Folder
from history_support import Extracts, Reviewers

DAY = date(2024, 1, 2)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """With decisions that its run has read, and others made since."""
    project = DbtProject(tmp_path_factory.mktemp("published"))
    project.write(
        "models/report.sql",
        "{{ config(materialized='stored', meta={'verified': false}) }} from {{ ref('changes') }}",
    )
    edit(project.root / "seeds/matching/rulesets.csv", ",0.3,0.6,", ",0.3,0.9999,")
    project.extracts, reviewers = Extracts(project, 4, customers=300), Reviewers(project, 4)
    for offset in range(2):
        project.run(project.extracts.land(offset))
        reviewers.look()
        with open_desk(project.warehouse) as desk:
            for _ in range(6):
                reviewers.decide(desk)
    for folder in (project.warehouse, project.root / "seeds"):
        shutil.copytree(folder, project.root.parent / "saved" / folder.name)
    return project


@pytest.fixture
def bank(published):
    for folder in (published.warehouse, published.root / "seeds"):
        shutil.rmtree(folder)
        shutil.copytree(published.root.parent / "saved" / folder.name, folder)
    return published


def contents(folder):
    """All but the log of reads, which notes each command."""
    paths = set(folder.rglob("*")) - {folder / ACCESS_FILE}
    return {path: path.is_file() and path.read_bytes() for path in paths}


def segment(project, table):
    with Folder(project.warehouse).reading() as manifest:
        return project.warehouse / manifest.tables[table].segments[0].path


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_sound_warehouse_verifies_during_a_run_whatever_has_landed_and_stays_untouched(bank):
    shutil.rmtree(bank.landing)
    bank.extracts.land(2)
    before = contents(bank.warehouse), contents(bank.root)
    with Folder(bank.warehouse).writing():
        assert "2024-01-02 equals its rebuild" in bank.fcg("verify").stdout
    assert (contents(bank.warehouse), contents(bank.root)) == before


@thorough
def test_a_date_on_which_nothing_changed_verifies_and_its_standing_logs_are_still_compared(bank):
    for days in (1, 2):
        bank.run(DAY + timedelta(days))
    assert bank.query("select max(business_date) from matching.drift") == [(DAY + timedelta(1),)]
    assert verify(bank.root, bank.warehouse).is_equal

    with duckdb.connect() as con, open_draft(con, bank.warehouse, DAY + timedelta(2)) as draft:
        draft.write_log(
            "matching.learned_runs",
            "select * replace (0::bigint as records) from matching.learned_runs limit 1",
        )
        draft.folder.publish(draft.manifest)
    assert [each.table for each in verify(bank.root, bank.warehouse).differences] == ["matching.learned_runs"]


@thorough
def test_a_learned_filter_that_names_the_date_is_applied_although_no_record_changed(bank):
    learned, until = "customer_customer,customer,customer,", "day(business_date()) < 4"
    edit(bank.root / "seeds/matching/rulesets.csv", f"{learned},,", f"{learned}{until},{until},")
    bank.run(DAY + timedelta(1))
    assert bank.query("from matching.learned_pairs where route = 'auto'")
    bank.run(DAY + timedelta(2))
    assert not bank.query("from matching.learned_pairs where route = 'auto'")


def test_wrong_rows_are_reported_by_table_without_their_values(bank):
    wrong = {
        "graph.account": "select * replace (if(row_number() over () <= 3, 'Secret', label) as label) from {}",
        "graph.customer": "select * replace (if(row_number() over () = 1, 'Secret', city) as city) from {}",
        "matching.matches": "from {} order by all offset 2",
        "resolution.groups": "from {} union all by name select 'bank:Secret' as record_key",
        "index.parties": "select * replace (partners + (row_number() over () = 1)::int as partners) from {}",
    }
    with duckdb.connect() as con, open_draft(con, bank.warehouse, DAY) as draft:
        for name, rows in wrong.items():
            draft.write_history(name, rows.format(name), draft.tables[name].key)
        today = "from audit.reconciliation where business_date = business_date()"
        draft.write_log("audit.reconciliation", f"{today} union all ({today} limit 1)")
        draft.drop("graph.institution")
        draft.folder.publish(draft.manifest)
    said = bank.fcg("verify", ok=False).stderr
    assert said.splitlines()[:7] == [
        "audit.reconciliation: 1 row only published.",
        "graph.account: 3 rows changed; differs in label.",
        "graph.customer: 1 row changed; differs in city.",
        "graph.institution: 40 rows only rebuilt.",
        "index.parties: 1 row changed; differs in partners.",
        "matching.matches: 2 rows only rebuilt.",
        "resolution.groups: 1 row only published.",
    ]
    assert "differs from its rebuild in 7 of" in said
    assert "Secret" not in said


@thorough
def test_edits_to_received_data_the_ledger_and_the_project_are_all_named(bank):
    file = segment(bank, "received.bank__institutions")
    rows = parquet.read_table(file)
    parquet.write_table(rows.drop_columns("name").append_column("name", pa.repeat("Other", len(rows))), file)
    with closing(sqlite3.connect(bank.warehouse / "ledger/ledger.sqlite")) as ledger, ledger:
        ledger.execute("update entries set body = replace(body, '\"ana\"', '\"eve\"') where sequence = 2")
    edit(bank.root / "seeds/matching/rulesets.csv", ",0.3,0.9999,", ",0.3,0.7,")
    edit(min(bank.warehouse.glob("runs/*.json")), '"python/", "sha256": "', '"python/", "sha256": "0')

    found = verify(bank.root, bank.warehouse)
    assert not found.is_equal
    assert f"{file.name} has changed since it was written" in found.problems[0]
    assert found.problems[1:] == ["Entry 2 of the ledger was changed after it was written."]
    assert {"graph.institution", "config.rulesets", "review.decisions"} <= {
        d.table for d in found.differences
    }
    assert found.caveats == [
        "Changed since 2024-01-02 was published: seeds/matching/rulesets.csv.",
        "The fincrime-graph library has changed since 2024-01-02 was published.",
    ]


def test_a_cut_ledger_and_a_rebuild_that_fails_are_reported(bank):
    with closing(sqlite3.connect(bank.warehouse / "ledger/ledger.sqlite")) as ledger, ledger:
        ledger.execute("delete from entries where sequence > 1")
    edit(bank.root / "seeds/matching/rulesets.csv", ",0.3,0.9999,", ",low,0.9999,")
    cut, *_, failed, reason = verify(bank.root, bank.warehouse).problems
    assert "no longer holds entry" in cut
    assert "The rebuild failed" in failed
    assert "review_threshold is low" in reason


@pytest.mark.parametrize("has_checksums", [True, False])
def test_missing_and_damaged_segments_are_named(bank, has_checksums):
    folder = Folder(bank.warehouse)
    with folder.reading() as manifest:
        for table in manifest.tables.values() if not has_checksums else ():
            table.segments[:] = [replace(each, sha256="") for each in table.segments]
        folder.publish(manifest)
    missing, cut = segment(bank, "graph.account"), segment(bank, "received.bank__customers")
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-100])
    first, second = verify(bank.root, bank.warehouse).problems
    assert f"graph.account: the segment data/graph.account/{missing.name} is missing" in first
    assert f"{cut.name} is damaged" in second


def test_a_killed_verify_leaves_nothing(bank):
    before, deadline = contents(bank.warehouse), time.monotonic() + 300
    with subprocess.Popen([BIN / "fcg", "verify"], cwd=bank.root, env=bank.env) as fcg:
        # Folders come and go in there, at which Path.glob raises.
        while not (started := glob("tmp/*/*/warehouse/draft.json", root_dir=bank.warehouse)):  # noqa: PTH207
            assert fcg.poll() is None
            time.sleep(0.05)
        assert (bank.warehouse / started[0]).parents[1].stat().st_mode & 0o077 == 0
        fcg.send_signal(signal.SIGKILL)
    while any((bank.warehouse / "tmp").iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert contents(bank.warehouse) == before


def test_nothing_published_is_refused(project):
    assert "Run a business date first" in project.fcg("verify", ok=False).stderr
    assert not project.warehouse.exists()


@pytest.mark.parametrize("seed", range(20))
def test_comparing_equals_counting_rows(seed):
    dice = random.Random(seed)
    sides = [[(dice.randrange(3), dice.choice([None, "a", "b"])) for _ in range(6)] for _ in range(2)]
    old, new = map(Counter, sides)
    with duckdb.connect() as con:
        for name, rows in zip(("one", "other"), sides, strict=True):
            con.execute(f"create table {name} (n integer, text varchar)")
            con.executemany(f"insert into {name} values (?, ?)", rows)
        found = compare(con, "t", "from one", "from other")
        assert compare(con, "t", "from one", "select text, n from one order by all") is None
        retyped = compare(con, "t", "from one", "select n::bigint as n, text from one")
    assert (found.only_published, found.only_rebuilt) == ((old - new).total(), (new - old).total())
    assert retyped == Difference("t", 0, 0, columns=["n"])


def outcome(project):
    routes = """
        select ('matches', ruleset, left_key, right_key), route from matching.matches
        union all select ('hits', list, record_key, list_key), route from matching.screening_hits"""
    entities = project.query("select list(record_key) from resolution.entity_members group by entity_id")
    queue = json.loads(project.fcg("review", "list", "--format", "json").stdout)
    return dict(project.query(routes)), [set(keys) for (keys,) in entities], len(queue)


def expected_changes(old, new):
    pairs = {}
    for pair in old[0] | new[0]:
        was, now = old[0].get(pair), new[0].get(pair)
        if was != now:
            change = (
                f"rerouted to {now}" if was and now else f"gained as {now}" if now else f"lost from {was}"
            )
            pairs.setdefault((*pair[:2], change), []).append(list(pair[2:]))
    counts = Counter({change: len(keys) for change, keys in pairs.items()})
    for change, ours, theirs in (("merges", new[1], old[1]), ("splits", old[1], new[1])):
        counts["entities", None, change] = sum(not any(one <= other for other in theirs) for one in ours)
    return +counts, pairs


def test_a_preview_tells_what_a_run_then_does_and_stores_nothing(bank, tmp_path):
    seeds, edited = bank.root / "seeds", tmp_path / "edited"
    edited.mkdir()
    files = ("matching/rulesets.csv", "matching/rules.csv", "screening/lists.csv")
    for file in files:
        shutil.copy(seeds / file, edited)
    edit(edited / "rulesets.csv", "customer,,,true,,0.3,0.9999", "customer,,,false,,0.3,0.9999")
    edit(edited / "rulesets.csv", "customer,,,false,max,0.7,0.8", "customer,,,true,max,0.6,0.7")
    rules = edited / "rules.csv"
    rules.write_text(re.sub(r"(customer_icij_address,.*),false,", r"\1,true,", rules.read_text()))
    edit(edited / "lists.csv", "ofac,sanctions,true", "ofac,sanctions,false")
    bank.land("bank", DAY, "customers.csv", "customer_id\nNEW\n")
    before, old = (contents(bank.warehouse), contents(bank.root)), outcome(bank)
    found = json.loads(bank.fcg("preview", edited, "--format", "json").stdout)
    assert (contents(bank.warehouse), contents(bank.root)) == before

    shutil.rmtree(bank.landing / "bank")
    for file in files:
        shutil.copy(edited / (seeds / file).name, seeds / file)
    ((read,),) = bank.query("select max(sequence) from review.ledger_positions")
    in_project = preview(bank.root, bank.warehouse)
    bank.run(DAY, ledger_until=read)
    new = outcome(bank)
    counts, pairs = expected_changes(old, new)

    changes = {(each["subject"], each["name"], each["change"]): each for each in found["changes"]}
    assert {change: each["count"] for change, each in changes.items()} == counts
    assert {change.split()[0] for *_, change in counts} == {"gained", "lost", "rerouted", "merges", "splits"}
    assert all(changes[change]["examples"] == sorted(keys)[:3] for change, keys in pairs.items())
    assert (found["queue_before"], found["queue_after"]) == (old[2], new[2])
    assert "seeds/matching/rulesets.csv, seeds/screening/lists.csv" in found["notes"][0]
    assert asdict(in_project) == found


@thorough
def test_a_preview_of_no_edit_is_empty_although_decisions_have_been_made_since(bank):
    found = preview(bank.root, bank.warehouse)
    assert (found.notes, found.changes, found.queue_after) == ([], [], found.queue_before)


def test_a_preview_refuses_what_is_no_seed_or_would_stop_a_run(bank, tmp_path):
    with pytest.raises(Refusal, match="is not a folder with CSV files"):
        preview(bank.root, bank.warehouse, tmp_path / "absent")
    (tmp_path / "rulesets (1).csv").touch()
    with pytest.raises(Refusal, match=r"rulesets \(1\).csv is not named as a seed is"):
        preview(bank.root, bank.warehouse, tmp_path)
    edit(bank.root / "seeds/matching/rulesets.csv", ",0.3,0.9999,", ",low,0.9999,")
    with pytest.raises(Refusal, match=r"rulesets.csv line 2: review_threshold is low"):
        preview(bank.root, bank.warehouse)
