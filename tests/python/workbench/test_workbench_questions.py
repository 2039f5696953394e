"""The questions' endpoints, and the pages for questions and screening in Chromium."""

import csv
import io
from dataclasses import replace

import pytest

from banks import HOSTILE
from fincrime_graph.explore.questions import ask
from fincrime_graph.privacy.access import Permission, open_session
from workbench_support import api_client, bearer, browser_page, chromium, serving


@pytest.fixture(scope="module")
def client(staffed):
    with api_client(staffed) as client:
        yield client


def sharing(project, recipient):
    with open_session(project.warehouse, None) as session:
        session.show("privacy.sharing")
        shared = "select record_key, shared_by from privacy.sharing where recipient = ?"
        return set(session.con.execute(shared, [recipient]).fetchall())


@pytest.mark.parametrize("user", ["admin", "analyst", "gwen"])
def test_an_answer_is_what_its_user_gets_from_fcg_ask(staffed, client, user):
    headers, wanted = bearer(staffed, user), {"question": "shared_contacts"}
    assert wanted["question"] in [
        each["name"] for each in client.get("/api/questions", headers=headers).json()
    ]
    with open_session(staffed.warehouse, user) as session:
        expected = ask(session, "shared_contacts").select("value, entity_ids, record_keys").fetchall()
        session.show("graph.nodes")
        names = dict(session.con.execute("select record_key, label from graph.nodes").fetchall())

    answer = client.get(
        "/api/questions/answer", params=wanted | {"offset": 1, "limit": 3}, headers=headers
    ).json()
    assert answer["total"] == len(expected) > 1
    assert [(row[1]["values"], row[3]["values"], row[4]["values"]) for row in answer["rows"]] == [
        ([value], [f"entity:{id}" for id in ids], keys) for value, ids, keys in expected[1:4]
    ]
    assert answer["labels"].items() <= names.items() and (answer["labels"] or user == "analyst")

    key = expected[0][2][0]
    narrowed = client.get("/api/questions/answer", params=wanted | {"key": key}, headers=headers).json()
    assert 0 < narrowed["total"] < len(expected)

    text = client.post("/api/questions/download", json=wanted | {"recipient": user}, headers=headers).content
    assert [row["value"] for row in csv.DictReader(io.StringIO(text.decode("utf-8-sig")))] == [
        value for value, *_ in expected
    ]
    assert sharing(staffed, user) >= {(key, user) for *_, keys in expected for key in keys}


def test_a_hidden_key_is_answered_as_an_absent_one(staffed, client):
    with open_session(staffed.warehouse, None) as session:
        shared = {
            key
            for (keys,) in ask(session, "shared_contacts").select("record_keys").fetchall()
            for key in keys
        }
    abroad = {
        key for (key,) in staffed.query("select record_key from graph.customer where jurisdiction <> 'GB'")
    }
    headers = bearer(staffed, "gwen")
    hidden, absent = (
        client.get(
            "/api/questions/answer", params={"question": "shared_contacts", "key": key}, headers=headers
        )
        for key in (min(shared & abroad), "bank:nobody")
    )
    assert hidden.json() == absent.json() and "Nothing in view" in absent.text


def test_a_download_needs_the_permission_and_a_question(staffed, client, monkeypatch):
    def status(question):
        body = {"question": question, "recipient": "Nobody"}
        return client.post("/api/questions/download", json=body, headers=bearer(staffed, "ivan")).status_code

    assert status("customer; select 1") == 404
    viewpoints = client.app.state.workbench.viewpoints
    reader = replace(viewpoints.user("ivan"), permissions=frozenset([Permission.read]))
    monkeypatch.setattr(viewpoints, "user", lambda name: reader)
    assert status("shared_contacts") == 403
    assert not sharing(staffed, "Nobody")


def test_the_pages(staffed):
    with (
        chromium() as browser,
        serving(staffed) as (url, _),
        browser_page(browser, url, staffed, "admin") as page,
    ):
        page.goto("#/questions")
        page.get_by_role("link", name="Shared contacts").click()
        key = page.locator(".answer td:last-child a").first.get_attribute("title")
        page.get_by_label("Narrow by key").fill(key)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Show all").wait_for()
        assert (
            page.locator(f".answer a[title='{key}']").first.get_attribute("href").startswith("#/entity?key=")
        )
        page.get_by_role("button", name="Download CSV").click()
        page.get_by_label("Recipient").fill(HOSTILE.replace("\u202e", ""))
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        assert key in download.value.path().read_text()
        assert (key, "admin") in sharing(staffed, HOSTILE.replace("\u202e", ""))

        page.goto("#/screen")
        name = page.get_by_label("Name", exact=True)
        name.fill(f"Ottokar Brandvold {HOSTILE}")
        name.press("Enter")
        assert f"Ottokar Brandvold {HOSTILE}" in page.get_by_role("link", name="Ottokar").text_content()
        name.fill("Wilhelmina Unlisted")
        page.get_by_text("Enter a name").wait_for()
        name.press("Enter")
        assert "No hits against OFAC, ICIJ." in page.locator(".notice").inner_text()
        assert "Wilhelmina" not in page.url
