"""Search, the entity page and the graph, over REST and in Chromium."""

import json

import duckdb
import pytest

from banks import HOSTILE
from fincrime_graph.explore.network.memory import Network
from fincrime_graph.workbench import indexes
from storage_support import without_random_ids
from workbench_support import api_client, bearer, browser_page, chromium, serving

PARTS = ["", "/matches", "/origins", "/history", "/transactions", "/metrics"]
SPOKES = 30_000


@pytest.fixture(scope="module")
def client(staffed):
    with api_client(staffed) as client:
        yield client


@pytest.fixture(scope="module")
def ask(client, staffed):
    tokens = {user: bearer(staffed, user) for user in ("admin", "analyst", "gwen")}

    def ask(user, path, status=200, **params):
        response = client.get(f"/api/{path}", params=params, headers=tokens[user])
        assert response.status_code == status, response.text
        return response.json()

    return ask


@pytest.fixture(scope="module")
def rows(client):
    """The owner's SQL."""
    with client.app.state.workbench.viewpoints.of(None) as viewpoint:
        yield lambda query: viewpoint.cursor().execute(query).fetchall()


def entity_of(ask, key):
    return ask("admin", "entity", key=key)["profile"]["entity"]["key"]


def values(facts):
    return {fact["name"]: fact["value"] for fact in facts}


def test_search_groups_records_by_entity_and_counts_by_type(ask):
    for typed in (
        "oldervick marit",
        "811227345",
        "bank:M2",
        entity_of(ask, "bank:M1").removeprefix("entity:"),
    ):
        best = ask("admin", "search", q=typed)["results"][0]
        assert (best["node"]["key"], best["records"]) == (entity_of(ask, "bank:M1"), 2)
    found = ask("admin", "search", q="Виктор Зорбанов")
    assert found["counts"] == {"customer": 1, "list_entry": 1}
    assert ask("admin", "search", q="zorbanov", offset=1)["results"][0]["node"]["key"] == "ofac:1"
    assert ask("admin", "search", q="zorbanov", type="list_entry")["total"] == 1
    assert ask("admin", "search", q="zorbanov", born=1962)["total"] == 2
    assert ask("admin", "search", q="zorbanov", born=1963)["counts"] == {"list_entry": 1}
    assert ask("admin", "search")["total"] == 0


def test_a_redacted_user_finds_only_what_they_are_shown(ask, rows):
    ((card, account),) = rows("select card_number, record_key from graph.account order by 1 limit 1")
    ((counterparty,),) = rows("select max(record_key) from graph.derived_entity")
    spaced = " ".join(card[at : at + 4] for at in range(0, len(card), 4))
    assert ask("admin", "search", q=spaced)["results"][0]["node"]["key"] == account
    for typed in ("Marit Oldervik", "811-22-7345", "****", spaced, counterparty):
        assert ask("analyst", "search", q=typed)["total"] == 0
    assert ask("analyst", "search", q="Viktor Zorbanov")["counts"] == {"list_entry": 1}
    pseudonym = values(ask("analyst", "entity", key="bank:M1")["profile"]["facts"])["national_id"]
    assert ask("analyst", "search", q=pseudonym)["results"][0]["records"] == 2
    ask("analyst", "entity", 404, key=counterparty)
    key = entity_of(ask, "bank:M1")
    shown = without_random_ids(json.dumps([ask("analyst", f"entity{part}", key=key) for part in PARTS]))
    assert not [secret for secret in ("Oldervik", "7345", "Quay", "1980-05", ".csv") if secret in shown]


def test_a_hidden_record_is_as_an_absent_one(ask):
    key = entity_of(ask, "bank:M1")
    for part in [*(f"entity{part}" for part in PARTS), "graph/path"]:
        status = 400 if "history" in part else 404
        assert ask("gwen", part, status, key="bank:M2") == ask("gwen", part, status, key="bank:absent")
    node = ask("admin", "entity", key="bank:M2")["profile"]["node"]["id"]
    assert ask("gwen", "graph/neighbours", 404, id=node) == ask("gwen", "graph/neighbours", 404, id=1)
    page = ask("gwen", "entity", key=key)["profile"]
    assert page["members"]["total"] == ask("gwen", "search", q="Oldervik")["results"][0]["records"] == 1
    assert [group["nodes"] for group in ask("gwen", "graph/neighbours", id=page["node"]["id"])] == [1]
    assert (
        ask("gwen", "graph/edges", edge_type="has_record", source=page["node"]["id"], target=node)["total"]
        == 0
    )
    shown = json.dumps([ask("gwen", f"entity{part}", key=key) for part in PARTS])
    assert "Quay" in shown
    assert not [secret for secret in ("Secretgrove", "bank:M2") if secret in shown]
    assert ask("gwen", "search", q="Casimir Velloquent")["counts"] == {"list_entry": 1}
    assert [ask(user, "entity", key="ofac:2")["hits"]["total"] for user in ("admin", "gwen")] == [1, 0]
    assert ask("gwen", "graph/path", key="ofac:2", max_hops=1) == []


def test_pages_agree_with_the_published_tables(ask, rows):
    busiest = """select entity_id from resolution.entity_members
        left join graph.event on customer_key = entity_members.record_key group by all order by count(*) desc, 1"""
    for (entity,) in rows(
        f"({busiest} limit 3) union all (select max(entity_id) from graph.entity where record_count = 1)"
    ):
        page = ask("admin", "entity", key=str(entity))["profile"]
        members = f"select record_key from resolution.entity_members where entity_id = {entity}"
        accounts = f"select target_key from graph.has_account where source_key in ({members})"
        events = f"from graph.event where customer_key in ({members}) or account_key in ({accounts})"
        paid = f"from graph.transaction where source_key in ({accounts}) or target_key in ({accounts})"
        golden = f"select name, name_record_key from resolution.entities where entity_id = {entity}"
        assert [(f["value"], *f["records"]) for f in page["facts"] if f["name"] == "name"] == rows(golden)
        assert {(each["node"]["key"],) for each in page["members"]["items"]} == set(rows(members))
        held = page["ties"].get("has_account", {"items": []})["items"]
        assert {(each["node"]["key"],) for each in held} == set(rows(accounts))
        assert page["alerts"]["total"] == len(rows(events))
        found = ask("admin", "entity/transactions", key=f"entity:{entity}", limit=5, offset=2)
        assert found["total"] == len(rows(paid))
        latest = rows(f"select ts::varchar {paid} order by ts desc limit 5 offset 2")
        assert [(each["ts"],) for each in found["items"]] == latest


def test_every_type_of_node_has_a_page(ask, rows):
    for node_type, key in rows("select node_type, min(record_key) from graph.nodes group by all"):
        assert ask("admin", "entity", key=key, type=node_type)["profile"]["facts"]
    ((key, degree),) = rows(
        "select record_key, degree from graph.node_metrics where node_type = 'account' order by 2 desc, 1 limit 1"
    )
    assert [each["degree"] for each in ask("analyst", "entity/metrics", key=key)] == [degree]
    ask("admin", "entity/history", 422, key="a\x00")
    ask("admin", "entity/history", 400, key=HOSTILE)


def test_a_golden_value_is_traced_to_its_line(ask, staffed):
    origins = ask("admin", "entity/origins", key=entity_of(ask, "bank:M1"))
    (origin,) = [each for each in origins if each["property"] == "address"]
    line = (staffed.landing / origin["file"]).read_text().splitlines()[origin["line"] - 1]
    assert origin["value"] in line
    assert line.startswith(origin["taken_from"].removeprefix("bank:"))


def test_a_retired_id_leads_to_its_successor(ask, rows):
    retired = rows(
        "select id, 'entity:' || entity_id from resolution.entity_ids where kind = 'retired' limit 5"
    )
    assert retired
    for earlier, current in retired:
        page = ask("admin", "entity", key=f"entity:{earlier}")
        assert (page["earlier_id"], page["profile"] and page["profile"]["node"]["key"]) == (
            "retired",
            current,
        )


def test_a_decision_shows_at_once_in_hits_and_paths(ask, client, staffed):
    def state():
        (hit,) = ask("admin", "entity", key="bank:S2")["hits"]["items"]
        return hit["status"] == "rejected", [
            step["node"]["key"] for step in ask("admin", "graph/path", key="bank:S2")
        ]

    assert state() == (False, ["bank:S2", "ofac:2"])
    for user in ("ada", "ivan"):
        body = {"left": "bank:S2", "right": "ofac:2", "action": "reject", "reason": "Another man"}
        body |= ask("admin", "review/position")
        assert client.post("/api/review/decide", json=body, headers=bearer(staffed, user)).is_success
    assert state() == (True, [])


@pytest.fixture(scope="module")
def page(staffed):
    with (
        serving(staffed) as (url, _),
        chromium() as browser,
        browser_page(browser, url, staffed, "admin") as page,
    ):
        yield page


def drawn(page, selector="node"):
    return page.evaluate(
        "(s) => document.querySelector('.canvas')._cyreg.cy.$(s).map((e) => e.data('label'))", selector
    )


def click_on_canvas(page, selector):
    centre = """(s) => {
        const e = document.querySelector('.canvas')._cyreg.cy.$(s)[0];
        return e.isNode() ? e.renderedPosition() : e.renderedMidpoint(); }"""
    page.locator(".canvas").click(position=page.evaluate(centre, selector))


def await_drawn(page, selector, count):
    script = "([s, n]) => document.querySelector('.canvas')?._cyreg.cy.$(s).length === n"
    page.wait_for_function(script, arg=[selector, count])


def test_a_hostile_name_stays_text_from_search_to_a_split(page, ask):
    page.goto("#/search")
    page.get_by_label("Search", exact=True).fill("811 22 9001")
    page.locator(".result", has_text=HOSTILE).click()
    page.locator("h1", has_text=HOSTILE).wait_for()
    page.get_by_role("tab", name="History").click()
    page.locator(".history", has_text="bank:H2").wait_for()
    page.get_by_role("tab", name="Records").click()
    page.get_by_label("Split off bank:H2").check()
    page.get_by_role("button", name="Split off").click()
    page.get_by_label("Reason").fill("Two people")
    page.get_by_role("button", name="Split", exact=True).click()
    page.locator(".badge", has_text="Rejected").first.wait_for()
    page.get_by_role("button", name="Merge with…").click()
    page.locator("dialog").get_by_label("Name or identifier").fill("marit oldervik")
    page.keyboard.press("Enter")
    page.get_by_role("radio").first.check()
    page.get_by_label("Reason").fill("One person")
    page.get_by_role("button", name="Merge", exact=True).click()
    page.locator("dialog").wait_for(state="detached")
    assert "Recorded" in page.locator(".toast").last.inner_text()
    assert page.locator("main img").count() == 0


def test_what_is_typed_as_the_search_page_appears_stays(page):
    page.goto("#/screen")
    page.get_by_text("Enter a name").wait_for()
    page.evaluate("""() => new MutationObserver((_, observer) => {
        const box = document.querySelector(".search-form [name=q]");
        if (!box) return;
        observer.disconnect();
        box.value = "zorbanov";
        box.dispatchEvent(new Event("input", { bubbles: true }));
    }).observe(document.body, { childList: true, subtree: true })""")
    page.goto("#/search")
    page.locator(".result", has_text="Viktor Zorbanov").first.wait_for()


def test_the_graph_filters_expands_and_draws_a_path(page, ask):
    page.goto(f"#/entity?key={entity_of(ask, 'bank:S3')}&tab=network")
    await_drawn(page, "node", 3)
    assert all(HOSTILE in label for label in drawn(page))
    click_on_canvas(page, "edge[type = 'screening_hit']")
    page.locator("aside", has_text="sanctions").wait_for()
    page.get_by_role("button", name="Path to a listed party").click()
    await_drawn(page, "edge.path", 2)
    page.get_by_label("Hit", exact=True).uncheck()
    await_drawn(page, "node", 2)
    page.get_by_role("button", name="Path to a listed party").click()
    page.get_by_text("No path found").wait_for()


def test_a_hub_is_folded_and_paged(page, ask, client, staffed, monkeypatch):
    """The bank is too small to have one, so the real endpoint answers from a network that has."""
    hub = ask("admin", "entity", key="bank:S1")["profile"]["node"]["id"]
    with duckdb.connect() as con:
        con.execute(f"""
            create schema graph; create schema config;
            create table config.lists (list varchar, category varchar, enabled boolean);
            create table graph.nodes as
            select range as node_id, 'account' as node_type, 'A' || range as record_key, 'A' || range as label
            from range({SPOKES}) union all select {hub}, 'customer', 'bank:S1', 'Viktor Zorbanov';
            create table graph.edges as
            select 'has_account' as edge_type, {hub} as source_node_id, range as target_node_id from range({SPOKES})""")
        network = Network.read(con)
    monkeypatch.setattr(indexes, "network", lambda viewpoint: network)
    headers = bearer(staffed, "admin")
    page.route(
        "**/neighbours?*",
        lambda route: route.fulfill(json=client.get(route.request.url, headers=headers).json()),
    )
    page.goto("#/entity?key=bank:S1&tab=network")
    await_drawn(page, "node.group", 1)
    assert sorted(drawn(page)) == ["30,000 accounts", "A0", "A1", "Viktor Zorbanov"]
    click_on_canvas(page, "node.group")
    await_drawn(page, "node", 12)
    click_on_canvas(page, "node[label = 'A5']")
    await_drawn(page, "node.open", 2)
    click_on_canvas(page, "node.group")
    page.get_by_role("button", name="Next").click()
    await_drawn(page, "node[label = 'A19']", 1)
    # The page has replaced the one before, but for the node that was opened.
    assert set(drawn(page)) == {"30,000 accounts", "Viktor Zorbanov", *(f"A{n}" for n in (5, *range(10, 20)))}
    assert "11–20 of 30,000" in page.locator("aside").inner_text()
    page.unroute("**/neighbours?*")
