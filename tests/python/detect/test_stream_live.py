import json
import shutil
import time
from datetime import datetime
from types import SimpleNamespace

import pyarrow as pa
import pytest

from banks import HOSTILE
from fincrime_graph.detect.monitoring.rules import ALERTS
from fincrime_graph.detect.stream import latest, offsets, progress
from fincrime_graph.detect.stream import status as status_module
from fincrime_graph.detect.stream.customers import TABLES
from fincrime_graph.detect.stream.erasure import GENERATION
from fincrime_graph.detect.stream.places import with_places
from fincrime_graph.detect.stream.progress import Counts, count, note_lag
from fincrime_graph.detect.stream.store import Kind, open_store
from fincrime_graph.privacy.access import reading
from fincrime_graph.workbench import visits
from live_support import CARD, plant_accounts
from workbench_support import api_client, bearer, browser_page, chromium, serving
from worker_support import until

NOW = int(time.time())
LONDON, PARIS, BOSTON = (51.5074, -0.1278), (48.8566, 2.3522), (42.3601, -71.0589)
FIGURES = {"distance_km": 343.556, "speed_kmh": 4122.7, "seconds_apart": 300}
# A transaction's id is unique only within its account.
EVENTS = [
    ("US", "T1", *BOSTON),
    ("US", "T2", 40.7, -74.0),
    ("JOINT", "T1", *LONDON),
    ("JOINT", "T2", *PARIS),
    ("HUGO", "T3", None, None),
    (HOSTILE, "T4", 1.0, 179.9),
]


def alert(account, transaction, related=None, rule="distant_transactions", evidence=FIGURES):
    values = [f"{rule} {account}", rule, account, transaction, related, datetime(2024, 1, 5, 9), "high"]
    return dict(zip(ALERTS.names, [*values, json.dumps(evidence)], strict=True))


def store_batch(project, *alerts):
    names = ["account_id", "transaction_id", "lat", "lon"]
    events = pa.Table.from_pylist([dict(zip(names, each, strict=True)) for each in EVENTS])
    with open_store(project.warehouse, create=True) as store, store.writing():
        placed = with_places(pa.Table.from_pylist(alerts, ALERTS), events[:3], events[3:])
        store.append(Kind.alerts, store.next_sequence(), placed)


def store_progress(project):
    with open_store(project.warehouse, create=True) as store:
        offsets.claim(store, "one", [0, 1])
        with store.writing():
            offsets.advance(store, "one", {}, {0: 100})
            offsets.note_endings(store, {0: 107, 1: 5})
            for name, value in {
                "topic": "cards",
                "heard_at": NOW,
                "worker one": NOW,
                "worker two": NOW - 60,
            }.items():
                store.note(name, value)
            store.rows("delete from lags")
            note_lag(store)


@pytest.fixture(scope="module")
def bank(staffed):
    plant_accounts(staffed)
    return staffed


@pytest.fixture(scope="module")
def get(bank):
    with api_client(bank) as client:

        def call(user, path="", status=200, **params):
            answer = client.get(
                f"/api/stream{path}", params=params, headers=bearer(bank, user) if user else {}
            )
            assert answer.status_code == status, answer.text
            return answer.json()

        yield call


@pytest.fixture(scope="module")
def streamed(bank, get):
    assert get("ada")["has_run"] is False
    assert get("ada", "/alerts")["alerts"] == []
    assert not (bank.warehouse / "stream").exists()
    store_batch(bank, alert("JOINT", "T2", "T1"), alert("US", "T2", "T1"))
    store_batch(bank, alert("HUGO", "T3", rule="velocity", evidence={"payments": 10, "payee": HOSTILE}))
    store_batch(
        bank, alert(HOSTILE, "T4", rule="own_rule", evidence={"lat": 1.0}), alert("JOINT", "T2", "T1")
    )
    with open_store(bank.warehouse) as store, store.writing():
        for second in range(NOW - 60, NOW - 30):
            count(store, Counts(messages=50, alerts=1, late=2), second)


def accounts(found):
    return [each["account_id"] for each in found["alerts"]]


def test_alerts_come_newest_first_and_once_with_their_places_and_customers(streamed, get):
    found = get("admin", "/alerts")
    assert accounts(found) == [HOSTILE, "HUGO", "US", "JOINT"]
    unknown, hugo, _, joint = found["alerts"]
    assert [tuple(each.values()) for each in joint["places"]] == [PARIS, LONDON]
    assert (joint["evidence"], joint["account_key"], joint["masked_card"]) == (
        FIGURES,
        "bank:JOINT",
        "****4321",
    )
    assert [each["phone"] for each in joint["customers"]] == [None, "01632 960001"]
    assert (hugo["places"], unknown["account_key"], unknown["customers"]) == ([], None, [])
    assert CARD not in str(found)
    assert accounts(get("admin", "/alerts", limit=1, rule="distant_transactions")) == ["US"]


def test_polls_follow_new_alerts_and_erasures_within_a_window(bank, tmp_path, monkeypatch):
    monkeypatch.setattr(latest, "WINDOW", 2)
    copy = SimpleNamespace(warehouse=tmp_path / "warehouse")
    shutil.copytree(bank.warehouse, copy.warehouse, ignore=shutil.ignore_patterns("stream"))
    with reading(copy.warehouse, None, "test", tables=TABLES) as read:
        onlooker = latest.Onlooker(read.session)

        def after(*raised):
            for account in raised:
                store_batch(copy, alert(account, "T"))
            return "".join(each.account_id for each in onlooker.latest(10, None).alerts)

        assert [after(*"ABC"), after(), after("C"), after("D")] == ["CB", "CB", "CB", "DC"]
        with open_store(copy.warehouse) as store, store.writing():
            store.rows("delete from parts where sequence = ?", store.fact("sequence"))
            store.note(GENERATION, 1)
        assert after() == "C"


def test_a_limited_user_learns_nothing_of_other_accounts(streamed, get, bank):
    store_progress(bank)
    found, status = get("gwen", "/alerts"), get("gwen")
    assert (accounts(found), found["rules"]) == (["HUGO", "JOINT"], ["distant_transactions", "velocity"])
    assert [each["customer_key"] for each in found["alerts"][1]["customers"]] == ["bank:M1"]
    assert len(found["alerts"][1]["places"]) == 2
    with reading(bank.warehouse, "una", "test", tables=TABLES) as read:
        unlabelled = latest.Onlooker(read.session).latest(10, None).alerts
    assert [each.account_id for each in unlabelled] == [HOSTILE, "HUGO", "JOINT"]
    assert (status["figures"], [each["lag"] for each in status["workers"]]) == (None, [None, None])


def test_a_redacted_user_gets_no_places_and_the_evidence_of_the_table(streamed, get, bank):
    found = get("analyst", "/alerts")
    assert (found["shows_places"], [each["places"] for each in found["alerts"]]) == (False, [[]] * 4)
    assert not any(text in str(found) for text in ("Marit", "960001", "51.5", "48.8"))
    assert found["alerts"][1]["evidence"] == {"payments": 10, "payee": None}
    with reading(bank.warehouse, "analyst", "test", tables="monitoring.alerts") as read:
        table = dict(read.con.sql("select alert_id, evidence from monitoring.alerts").fetchall())
    assert all(each["evidence"] == json.loads(table[each["alert_id"]]) for each in found["alerts"])


def test_the_status_has_workers_rates_and_lag(streamed, get, bank, monkeypatch):
    for module in (progress, status_module):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: NOW))
    store_progress(bank)
    status = get("admin")
    workers = [
        (each["name"], each["is_alive"], each["partitions"], each["lag"]) for each in status["workers"]
    ]
    assert workers == [("one", True, [0, 1], 12), ("two", False, [], None)]
    figures, points = status["figures"], status["figures"]["points"]
    assert (figures["lag"], figures["totals"]["late"], figures["step_seconds"]) == (12, 60, 3)
    assert max(each["messages_per_second"] or 0 for each in points) == 50
    assert (points[0]["messages_per_second"], sum(each["alerts"] for each in points)) == (None, 30)
    get("admin", status=422, minutes=61)
    get(None, "/alerts", status=401)


def test_polls_share_an_entry_of_the_log(streamed, get, bank, monkeypatch):
    def entries():
        with reading(bank.warehouse, None, "test", tables="audit.access_log") as read:
            return read.con.sql("select command from audit.access_log where user_name = 'ivan'").fetchall()

    monkeypatch.setattr(visits, "WATCH_SECONDS", 0)
    get("ivan")
    monkeypatch.undo()
    for _ in range(5):
        get("ivan")
    assert entries() == [("workbench stream",)] * 2


def test_the_page(streamed, bank):
    with serving(bank) as (url, _), chromium() as browser, browser_page(browser, url, bank, "admin") as page:
        from playwright.sync_api import expect

        away = (bank.warehouse / "stream").rename(bank.warehouse.parent / "away")
        page.goto("#/stream")
        expect(page.get_by_text("No stream has run")).to_be_visible()
        away.rename(bank.warehouse / "stream")
        store_progress(bank)
        expect(page.locator(".alert")).to_have_count(4)
        expect(page.locator(".alerts")).to_contain_text(f"Payee {HOSTILE}")
        expect(page.locator(".mark line")).to_have_count(2)
        expect(page.get_by_role("row", name="two")).to_contain_text("Gone")
        store_batch(bank, alert("SHORT", "T9"))
        expect(page.locator(".alert").first).to_contain_text("SHORT")

        joint = page.locator(".alert", has_text="JOINT")
        joint.get_by_role("button").click()
        expect(joint).to_contain_text("Distance 344 km")
        expect(joint).to_contain_text("01632 960001")
        expect(joint).to_contain_text("Apart 5 min 0 s")
        store_batch(bank, alert("LATER", "T9"))
        expect(page.get_by_role("button", name="Show newer")).to_be_visible()
        expect(page.locator(".alert")).to_have_count(5)
        expect(page.locator(".map-scale")).to_have_text("100 km")
        london_is_on_land = """() => {
            const { x, y } = document.querySelector('.chosen .related').getBoundingClientRect();
            return document.elementsFromPoint(x + 5, y + 5).some((each) => each.matches('.land'));
        }"""
        until(lambda: page.evaluate(london_is_on_land))
        paris = page.locator(".chosen circle").last
        before = until(paris.bounding_box)
        page.mouse.move(before["x"] - 100, before["y"])
        page.mouse.down()
        page.mouse.move(before["x"] - 160, before["y"])
        page.mouse.up()
        until(lambda: until(paris.bounding_box)["x"] == pytest.approx(before["x"] - 60, abs=1))
        page.get_by_role("button", name="Zoom in").click()
        expect(page.locator(".map-scale")).to_have_text("50 km")
        joint.get_by_role("link", name="JOINT").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("JOINT")
