"""Rulesets, runs and subject requests over REST. The tests share one bank, so the erasure comes last."""

import json
import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Permission, open_session, reading
from fincrime_graph.privacy.access.roster import published_user
from fincrime_graph.project.layers import Layers
from fincrime_graph.run.seeds import check_settled
from fincrime_graph.run.trial.preview import Preview
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.runs import RunRecord
from fincrime_graph.workbench.api import rulesets
from fincrime_graph.workbench.editing import proposals
from fincrime_graph.workbench.jobs import Jobs
from fincrime_graph.workbench.visits import Visit
from workbench_support import api_client, bearer

USERS = ["admin", "ada", "ivan", "analyst", "gwen"]


@pytest.fixture(scope="module")
def call(staffed):
    headers = {user: bearer(staffed, user) for user in USERS}
    with api_client(staffed) as client:

        def call(user, path, body=None, status=None, **params):
            method = "GET" if body is None else "POST"
            answer = client.request(method, f"/api/{path}", json=body, params=params, headers=headers[user])
            assert answer.status_code == status if status else answer.is_success, answer.text
            return answer.json() if answer.content else None

        call.workbench = client.app.state.workbench
        yield call


@pytest.fixture
def seeds(staffed, tmp_path):
    folder = staffed.root / "seeds/matching"
    shutil.copytree(folder, tmp_path / "matching")
    yield folder
    shutil.copytree(tmp_path / "matching", folder, dirs_exist_ok=True)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def listed(call, name, user="admin"):
    return next(each for each in call(user, "rulesets")["rulesets"] if each["ruleset"] == name)


def propose(call, name, user="admin", **fields):
    form = listed(call, name)["in_files"] | fields if fields else None
    body = {"ruleset": name, "form": form, "version": call(user, "rulesets")["version"], "reason": "Tuning"}
    return call(user, "proposals", body)["number"]


def decide(call, user, number, verdict="approved", status=None, **more):
    return call(user, "proposals/decision", {"number": number, "verdict": verdict, **more}, status)


def state(call, number):
    return next(each for each in call("ada", "proposals")["proposals"] if each["number"] == number)["state"]


def ended(ask):
    while (job := ask())["state"] == "running":
        time.sleep(1)
    assert job["state"] == "done", job
    return job


def test_a_change_is_written_only_when_another_person_approves(call, seeds, staffed):
    before = texts(seeds)
    number = propose(call, "customer_derived", auto_threshold=0.85)
    overtaken = propose(call, "derived_derived", enabled=False)
    assert call("admin", "proposals")["approvers"] == ["ada"]
    decide(call, "admin", number, status=403)
    decide(call, "ivan", number, status=403)
    with Folder(staffed.warehouse).writing():
        assert "Another run" in decide(call, "ada", number, status=503)["detail"]
    assert texts(seeds) == before

    decide(call, "ada", number)

    row = "customer_derived,customer,derived_entity,,,true,max,0.7,"
    after = before | {"rulesets.csv": before["rulesets.csv"].replace(f"{row}0.8,", f"{row}0.85,")}
    assert texts(seeds) == after != before
    [unrun] = listed(call, "customer_derived", "analyst")["not_yet_run"]
    assert (unrun["field"], unrun["before"], unrun["after"]) == ("auto_threshold", 0.8, 0.85)
    assert (state(call, number), state(call, overtaken)) == ("approved", "conflict")
    decide(call, "ada", number, status=409)
    decide(call, "ada", overtaken, status=409)
    decide(call, "ada", overtaken, "withdrawn", 403)
    decide(call, "ada", overtaken, "turned_down", 400)
    decide(call, "ada", overtaken, "turned_down", comment="Stale")
    assert texts(seeds) == after
    with open_ledger(staffed.warehouse) as ledger:
        assert ledger.problems() == []


def test_a_faulty_empty_or_stale_proposal_is_refused(call):
    form, version = listed(call, "customer_derived")["in_files"], call("admin", "rulesets")["version"]
    body = {"ruleset": "customer_derived", "form": form, "version": version, "reason": "Why"}
    assert "changes nothing" in call("admin", "proposals", body, 400)["detail"]
    assert "no rules" in call("admin", "proposals", body | {"form": form | {"rules": []}}, 400)["detail"]
    call("admin", "proposals", body | {"form": None, "version": "older"}, 409)
    call("admin", "proposals", body | {"form": None, "reason": " "}, 422)
    call("admin", "proposals", body | {"ruleset": "absent", "form": None}, 400)


def test_an_approval_that_is_cut_short_stops_runs_until_it_is_finished(call, seeds, staffed, monkeypatch):
    number, before = propose(call, "derived_derived"), texts(seeds)
    with monkeypatch.context() as crashed:
        crashed.setattr(proposals, "settle", lambda *_: None)
        decide(call, "ada", number)
    (seeds / ".pipelines.csv.999.staged").write_text("Never approved")
    with pytest.raises(Refusal, match="cut short"):
        check_settled(Layers(staffed.root))

    assert listed(call, "derived_derived")["in_files"] is None

    check_settled(Layers(staffed.root))
    kept = {n: [x for x in t.splitlines() if not x.startswith("derived_derived,")] for n, t in before.items()}
    assert {name: text.splitlines() for name, text in texts(seeds).items()} == kept


def test_files_that_were_broken_by_hand_are_reported(call, seeds, staffed):
    staffed.seed("rules", "a,b,clever,,,")
    answer = call("admin", "rulesets")
    assert "rules.csv line 22: kind is clever" in answer["problems"][0] and answer["rulesets"]


@pytest.mark.parametrize("user", ["analyst", "gwen"])
def test_without_edit_rules_one_only_reads_rules_and_counts_visible_matches(call, staffed, user):
    change = {"ruleset": "customer_derived", "form": None}
    for path in ("rulesets/check", "rulesets/preview", "proposals"):
        call(user, path, change | {"version": "", "reason": "x"}, 403)
    for path in ("rulesets/choices", "proposals", "rulesets/preview"):
        call(user, path, status=403, outcome="x")
    counted = sum(sum(each["matches"].values()) for each in call(user, "rulesets")["rulesets"])
    assert [(counted,)] == seen(staffed, user, "select count(*) from matching.matches")


def test_a_preview_runs_alone_on_edited_copies_and_is_for_equal_rights(call, seeds, staffed, monkeypatch):
    """The dbt run that a preview makes is tested in test_trials."""
    may_end, before = threading.Event(), texts(seeds)

    def trial(project, warehouse, folder, progress, user):
        may_end.wait(60)
        return Preview("2024-01-04", [user, texts(folder)["rules.csv"]], [], 0, 0)

    monkeypatch.setattr(rulesets, "preview", trial)
    change = {"ruleset": "customer_derived", "form": None}
    outcome = call("admin", "rulesets/preview", change)["outcome"]
    call("ada", "rulesets/preview", change, 409)
    may_end.set()

    user, rules = ended(lambda: call("ada", "rulesets/preview", outcome=outcome))["result"]["notes"]

    assert user == "admin" and "customer_derived," not in rules and "derived_derived," in rules
    assert texts(seeds) == before
    limited = replace(published_user(staffed.warehouse, "gwen"), permissions=frozenset(Permission))
    assert rulesets.preview_job(Visit(limited, call.workbench), outcome) is None


def test_an_erasure_or_a_publication_stops_a_preview(tmp_path):
    def endless(progress):
        while True:
            progress("Working")
            time.sleep(0.01)

    def publish():
        with Folder(tmp_path).writing():
            Folder(tmp_path).publish(Manifest())

    jobs = Jobs(tmp_path)
    for stop in (publish, lambda: jobs.start("erasure", "other", lambda _: None)):
        job = jobs.start("preview", "key", endless)
        stop()
        while job.state == "running":
            time.sleep(0.01)
        assert (job.failure, jobs.get("key")) == ("The preview was stopped.", None)


def seen(project, user, query):
    with open_session(project.warehouse, user) as session:
        session.show(query)
        return session.con.execute(query).fetchall()


@pytest.mark.parametrize("user", ["admin", "analyst", "gwen"])
def test_a_dates_counts_are_those_of_the_users_graph(call, staffed, user):
    latest, *_, first = call(user, "runs/dates")
    counts = """
        select node_type, count(*) from graph.nodes group by all
        union all select edge_type, count(*) from graph.edges group by all"""
    assert {e["type"]: e["total"] for e in latest["types"] if e["total"]} == dict(seen(staffed, user, counts))
    assert all(each["total"] == each["inserted"] for each in first["types"])
    customers = next(each for each in latest["types"] if each["type"] == "customer")
    assert (customers["inserted"], latest["rejected"]) == ((5, None) if user == "gwen" else (7, 0))
    assert bool(call(user, "runs/load", business_date="2024-01-04")["files"]) == (user == "admin")
    call(user, "runs/load", status=404, business_date="2020-01-01")


def test_a_run_shows_while_it_goes_and_when_it_has_failed(call, staffed):
    published = call("admin", "runs")[0]
    # The bank's last date accepts a shrunken list.
    assert {gate["outcome"] for gate in published["gates"]} == {"passed", "overridden"}
    assert len(published["gates"]) >= 5
    assert 0 < published["stages"]["graph"] < published["seconds"] * 4
    folder, record = Folder(staffed.warehouse), RunRecord("2024-01-05")
    with folder.writing():
        record.save(folder)
        assert call("gwen", "runs")[0]["status"] == "running"
    assert call("admin", "runs")[0]["status"] == "interrupted"
    record.status, record.message = "failed", "Oldervik.csv is empty."
    record.notices = [{"kind": "warning", "message": "Oldervik.csv is late."}]
    record.steps = [{"model": "landed", "stage": "staging", "status": "error", "seconds": 1}]
    record.save(folder)
    [run] = call("admin", "runs", limit=1)
    assert (run["message"], run["gates"]) == (record.message, [{"model": "landed", "outcome": "failed"}])
    assert call("admin", "runs", before=run["run_id"])[0] == published
    for user in ("analyst", "gwen"):
        runs = call(user, "runs")
        assert runs[0]["status"] == "failed" and "Oldervik" not in str(runs)
        assert not any(each["gates"] or each["stages"] or each["notices"] for each in runs)
    (folder.runs / f"{record.run_id}.json").unlink()


@pytest.mark.parametrize("user", ["analyst", "gwen", "ivan"])
def test_subject_requests_are_not_for_restricted_roles(call, user):
    for path in ("", "/person", "/requests", "/erasure"):
        call(user, f"subjects{path}", status=403, q="Marit", key="bank:M1")
    for path in ("report", "erasure", "erasure/finish", "holds", "holds/release"):
        call(user, f"subjects/{path}", {"key": "bank:S1", "reason": "x", "number": 1}, 403)


def test_a_report_is_recorded_only_when_it_was_delivered(call, staffed):
    def reports():
        return [each["keys"] for each in call("admin", "subjects/requests") if each["kind"] == "report"]

    assert [each["key"] for each in call("admin", "subjects", q="OLDERVIK, márit 1980")] == [
        "bank:M1",
        "bank:M2",
    ]
    assert call("admin", "subjects", q="%' or true --") == []
    call("admin", "subjects/person", status=404, key="bank:absent")
    call("admin", "subjects/report", {"key": "bank:M1"}, 400)
    unwritable = Path(staffed.root, "absent", "report.html")
    failed = staffed.fcg("subject", "report", "bank:S1", "--output", unwritable, ok=False)
    assert "not recorded as shared" in failed.stderr and reports() == []
    made = call("admin", "subjects/report", {"key": "bank:M1", "confirmed": ["bank:M2"], "format": "json"})
    assert json.loads(made["content"])["records"] == ["bank:M1", "bank:M2"]
    assert reports() == [["bank:M1", "bank:M2"]]


def test_retention_and_holds_show_and_stop_an_erasure(call, staffed):
    open_account = "from inputs.account_holders join inputs.accounts on account_key = record_key"
    ((holder,),) = staffed.query(f"select min(customer_key) {open_account} where closed_on is null")
    assert "is open" in str(call("admin", "subjects/person", key=holder)["retention"])
    number = call("admin", "subjects/holds", {"key": "bank:S1", "reason": "Court order"})["number"]
    assert [hold["reason"] for hold in call("ada", "subjects/person", key="bank:S1")["holds"]] == [
        "Court order"
    ]
    for key in (holder, "bank:S1"):
        assert "must be kept" in call("admin", "subjects/erasure", {"key": key, "reason": "x"}, 400)["detail"]
    call("admin", "subjects/holds/release", {"number": number, "reason": "Lifted"})
    assert call("admin", "subjects/requests")[0]["state"] == "released"
    call("admin", "subjects/erasure/finish", {"number": number}, 404)


def test_an_erasure_ends_although_this_server_reads_and_leaves_no_copy(call, staffed):
    # The erasure's run also shows that what was typed into a ruleset stays text in Jinja and in SQL.
    text = "{{ 1 / 0 }}'); {% raw"
    condition = "name = '{}'".format(text.replace("'", "''"))
    assert listed(call, "customer_derived")["matches"]
    decide(call, "ada", propose(call, "customer_derived", description=text, source_filter=condition))
    named = propose(call, "derived_derived", description="For Marit Oldervik")
    asked = {"key": "bank:M1", "confirmed": ["bank:M2"], "reason": "Marit Oldervik asked"}
    recorded = call("admin", "subjects/erasure", asked)
    assert recorded["files"] == ["bank/2024-01-04/customers.csv"]
    call("admin", "rulesets/preview", {"ruleset": "customer_derived", "form": None}, 409)

    ended(lambda: call("admin", "subjects/erasure"))

    assert not Folder(staffed.warehouse).has_earlier_publications()
    made = call("admin", "subjects/requests")
    assert (made[0]["number"], made[0]["state"]) == (recorded["number"], "erased")
    assert "bank:M" not in str(made) and "Oldervik" not in str([made, call("admin", "proposals")])
    assert not [
        path for path in staffed.warehouse.glob("ledger/*") if b"oldervik" in path.read_bytes().lower()
    ]
    assert "erasure has removed" in decide(call, "ada", named, status=400)["detail"]
    assert call("admin", "subjects", q="Oldervik") == []
    # As a page that was left open does, or someone who checks that they are gone.
    call("ivan", "search", q="oldervik, MARIT 1980")
    assert call("ivan", "me")["erasures"] == 1
    with reading(staffed.warehouse, None, "test", tables="audit.access_log") as read:
        logged = read.con.sql("select query from audit.access_log where command = 'workbench search'")
        assert logged.fetchall() == [("[erased] 1980",)]
    typed = listed(call, "customer_derived")
    assert (typed["published"]["description"], typed["matches"], typed["not_yet_run"]) == (text, {}, [])
