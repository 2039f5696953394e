"""The pages for rulesets, runs and subject requests, in Chromium."""

import pytest

from banks import HOSTILE
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.runs import RunRecord
from workbench_support import browser_page, chromium, serving

# A seed takes no invisible character.
TYPED = HOSTILE.replace("\u202e", "")


@pytest.fixture(scope="module")
def page_of(staffed):
    with serving(staffed) as (url, _), chromium() as browser:
        yield lambda user: browser_page(browser, url, staffed, user)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_new_ruleset_goes_from_the_form_to_the_seeds(page_of, staffed):
    with page_of("admin") as page:
        page.goto("#/rulesets?new=1")
        page.get_by_label("Name", exact=True).fill("firms")
        page.get_by_label("Description").first.fill(TYPED)
        page.get_by_label("Rule name").fill("by_name")
        for attribute in ("name", "|other_names"):
            page.get_by_label("Compare", exact=True).select_option(attribute)
        page.get_by_label("Weight", exact=True).fill("half")
        page.get_by_text("“Weight” needs a number").first.wait_for()
        page.get_by_label("Weight", exact=True).fill("1")
        press(page, "Propose…")
        page.get_by_label("Reason").fill(HOSTILE)
        press(page, "Propose")
        page.get_by_text("Another person must approve this: ada").wait_for()
        address = page.url
    with page_of("ada") as page:
        page.goto(address)
        press(page, "Approve…")
        press(page, "Approve")
        page.get_by_text("· approved").wait_for()
        assert page.locator(".said").inner_text() == HOSTILE
        page.goto("#/rulesets")
        page.get_by_text("In the files, and not yet run").wait_for()
        assert page.get_by_text(TYPED, exact=True).count() == 1
    written = (staffed.root / "seeds/matching/comparisons.csv").read_text()
    assert written.endswith("\nfirms,by_name,name|other_names,,text,levenshtein,0.8,1,optional,\n")


def test_a_failed_run_and_a_report_show_hostile_text_as_text(page_of, staffed):
    RunRecord("2024-01-05", status="failed", message=HOSTILE).save(Folder(staffed.warehouse))
    with page_of("admin") as page:
        page.goto("#/runs")
        assert page.locator(".reason").inner_text() == HOSTILE
        page.get_by_role("link", name="2024-01-04").click()
        page.get_by_role("tab", name="Files").click()
        page.get_by_text("bank/2024-01-04/customers.csv", exact=True).wait_for()

        page.goto("#/subjects")
        page.get_by_label("Person").fill("hugo onerror")
        press(page, "Find")
        page.get_by_role("link", name="Hugo").first.click()
        page.get_by_label("bank:H1 is theirs").check()
        assert page.get_by_role("button", name="Erase…").is_disabled()
        page.get_by_label("bank:H2 is theirs").check()
        with page.expect_download() as download:
            press(page, "Download as a page")
        assert "Hugo &lt;img" in download.value.path().read_text()
        assert page.get_by_role("button", name="Erase…").is_enabled()


def test_a_restricted_user_gets_counts_and_rules_to_read(page_of):
    with page_of("analyst") as page:
        page.goto("#/runs")
        page.get_by_role("img", name="Entities by date").wait_for()
        assert not page.locator(".reason").count() and not page.get_by_text("Subject requests").count()
        page.goto("#/rulesets?ruleset=customer_derived")
        assert page.get_by_label("Accept from").is_disabled()
