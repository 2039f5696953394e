"""The review page, in Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from banks import HOSTILE
from fincrime_graph.review.desk import Reviewer, open_desk, position
from review_support import rows
from workbench_support import browser_page, chromium, serving


@pytest.fixture(scope="module")
def visit(staffed):
    with serving(staffed) as (url, _), chromium() as browser:
        yield lambda user: browser_page(browser, url, staffed, user)


def review(page, **params):
    page.goto(f"#/review?{urlencode(params)}")
    ready(page)


def ready(page):
    expect(page.locator("[data-ready=true]")).to_be_visible()


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def decisions(project):
    query = "select action, left_key, right_key, decided_by from review.decisions order by decision_id"
    return rows(project.warehouse, query)


def test_keys_decide_only_the_pair_that_was_shown_and_a_conflict_loses_nothing(visit, staffed):
    with visit("admin") as page:
        review(page, ruleset="customer_icij_entity_address")
        heading, keys = page.locator(".review-head h2"), page.locator(".review-records thead a")
        first = keys.all_inner_texts()
        press(page, "r")
        expect(page.get_by_label("Reason")).to_have_attribute("aria-invalid", "true")

        # However long the next pair takes to come, no key decides it before then.
        held = []
        page.route("**/api/review/pair*", lambda route: held.append(route))
        press(page, "3r3r")
        expect(page.locator(".toast")).to_contain_text("Rejected")
        press(page, "3r1a")
        page.unroute("**/api/review/pair*")
        ready(page)
        assert keys.all_inner_texts() != first
        assert decisions(staffed) == [("reject", *first, "admin")]

        # The pair comes back before its undo is answered, and is then loaded once more.
        page.route("**/api/review/undo", lambda route: held.append(route))
        press(page, "u")
        expect(keys).to_have_text(first)
        page.wait_for_timeout(600)
        assert not page.locator("[data-ready=true]").count()
        page.unroute("**/api/review/undo")
        expect(page.locator(".review-events")).to_contain_text("undid decision")
        ready(page)
        assert keys.all_inner_texts() == first

        with open_desk(staffed.warehouse) as desk:
            desk.approve(*first, Reviewer("ada", "Seen on the register", position(staffed.warehouse)))
        press(page, "3r")
        expect(page.get_by_role("alert")).to_contain_text("ada made decision")
        expect(page.locator(".review-events")).to_contain_text("Seen on the register")
        assert [row[0] for row in decisions(staffed)] == ["reject", "undo", "approve"]

        press(page, "j")
        # So it is only once the list has lost the pair that was approved.
        expect(page.locator(".review-list li").first).to_have_attribute("aria-current", "true")
        ready(page)
        press(page, "x")
        page.get_by_label("Select", exact=True).nth(1).check()
        page.locator(".review-list").get_by_role("button", name="Reject", exact=True).click()
        page.locator("dialog").get_by_label("Reason").fill("A shared office")
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("2 of 2 recorded")
        expect(heading).to_be_visible()


def test_a_hostile_hit_is_escalated_assigned_and_cleared_by_two(visit, staffed):
    pair = {"left": "bank:S3", "right": "ofac:3"}
    with visit("admin") as page:
        review(page, **pair)
        expect(page.locator(".review-head h2")).to_contain_text(HOSTILE)
        press(page, "e")
        page.locator("dialog textarea").fill(HOSTILE)
        page.locator("dialog").get_by_role("button", name="Escalate").click()
        expect(page.locator(".notice.warn")).to_contain_text(HOSTILE)
        ready(page)
        press(page, "g")
        page.locator("dialog select").select_option("ada")
        page.locator("dialog").get_by_role("button", name="Assign").click()
        expect(page.locator(".review-events")).to_contain_text("assigned it to ada")
        ready(page)
        press(page, "5r")
        expect(page.locator(".toast")).to_contain_text("awaits a second person")
        press(page, "?")
        expect(page.locator("dialog")).to_contain_text("Next pair")
    with visit("ada") as page:
        review(page, view="mine")
        expect(page.locator(".notice.info")).to_contain_text(
            "admin proposes: clear hit. Only the name is alike"
        )
        press(page, "1s")
        expect(page.locator(".review-list")).to_contain_text("Nothing here")
    assert decisions(staffed)[-1] == ("reject", *pair.values(), "ada")
