"""The review queue's endpoints, as users with each kind of rights."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from fincrime_graph.privacy.access import open_session
from fincrime_graph.review.desk import Reviewer, open_desk
from fincrime_graph.review.queue import Queue, State
from fincrime_graph.review.record import erase_reasons
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.workbench.indexes import directory
from fincrime_graph.workbench.viewpoints import Viewpoints
from workbench_support import api_client, bearer

HIT = {"left": "bank:S1", "right": "ofac:1"}
US_HIT = {"left": "bank:S2", "right": "ofac:2"}
TWINS = {"left": "bank:H1", "right": "bank:H2"}
ACROSS = {"left": "bank:M1", "right": "bank:M2"}


class Reviewing:
    def __init__(self, client, headers):
        self.client, self.headers = client, headers

    def get(self, path="", status=200, **params):
        answer = self.client.get(f"/api/review{path}", params=params, headers=self.headers)
        assert answer.status_code == status, answer.text
        return answer.json()

    def send(self, path, **body):
        body = {"reason": "Looked at both"} | self.get("/position") | body
        return self.client.post(f"/api/review/{path}", json=body, headers=self.headers)

    def post(self, path, status=200, **body):
        answer = self.send(path, **body)
        assert answer.status_code == status, answer.text
        return answer.json()

    def pairs(self, **filters):
        return [keys(item) for item in self.get(limit=500, **filters)["items"]]

    def item(self, pair):
        return self.get("/pair", **pair)["item"]


def keys(item):
    return {"left": item["left_key"], "right": item["right_key"]}


@pytest.fixture(scope="module")
def users(staffed):
    with api_client(staffed) as client:
        yield {name: Reviewing(client, bearer(staffed, name)) for name in ("admin", "ada", "analyst", "gwen")}


@pytest.fixture(scope="module")
def fresh(users):
    """Open matches that no other test takes, each of another record."""
    found = {
        pair["left"]: pair for pair in users["admin"].pairs(kind="match") if pair["right"].startswith("icij")
    }
    return iter(found.values())


def test_sanctions_hits_come_first_and_filters_narrow_the_queue(users):
    admin = users["admin"]
    listed = admin.get(limit=500)
    assert [item["rulesets"] for item in listed["items"][:3]] == [["ofac"]] * 3
    assert listed["total"] == listed["counts"]["open"] == len(listed["items"])
    assert admin.pairs(text="zorbanov") == [HIT]
    assert admin.pairs(text="%'") == []
    assert len(admin.pairs(ruleset="ofac")) == 3
    assert admin.pairs(offset=1)[0] == keys(listed["items"][1])
    assert admin.item(HIT)["age_days"] == 0
    oldest = admin.get(order="oldest")["items"][0]
    assert (oldest["waiting_since"], oldest["age_days"]) == ("2024-01-01", 3)
    assert HIT not in admin.pairs(min_age=1) != []
    admin.get(status=422, text="\0")


def test_pages_are_slices_of_the_whole_order(users):
    whole = users["admin"].get(state="all", limit=500)["items"]
    order = [(not i["is_sanctions"], -i["score"], i["left_key"], i["right_key"]) for i in whole]
    assert order == sorted(order) and len({each[:2] for each in order}) < len(order)
    for offset in range(0, len(whole) - 7, len(whole) // 5):
        assert users["admin"].get(state="all", offset=offset, limit=7)["items"] == whole[offset : offset + 7]


def test_a_pair_shows_its_differences_and_its_evidence(users):
    sheet = users["admin"].get("/pair", left="ofac:2", right="bank:S2")
    name = sheet["lines"][0]
    assert [[text for text, is_marked in name[side][0] if is_marked] for side in ("left", "right")] == [
        ["C"],
        ["K"],
    ]
    (finding,) = sheet["findings"]
    assert min(1, sum(bar["value"] for bar in finding["charts"][0]["bars"])) == pytest.approx(
        finding["score"]
    )
    assert users["admin"].get("/pair", **TWINS)["findings"][0]["charts"][0]["method"] == "learned"


def test_a_redacted_user_finds_no_name_and_is_not_told_that_masks_agree(users):
    analyst = users["analyst"]
    sheet = analyst.get("/pair", **ACROSS)
    agreements = {line["title"]: line["agreement"] for line in sheet["lines"]}
    assert [agreements[title] for title in ("Name", "Born", "Identifier")] == ["hidden", "partly", "same"]
    assert "Marit" not in json.dumps([sheet, analyst.get(state="all", limit=500)])
    assert analyst.pairs(state="all", text="marit") == [] != users["admin"].pairs(state="all", text="marit")


def test_a_hidden_pair_is_as_an_absent_one(users):
    gwen, absent = users["gwen"], {"left": "bank:NONE", "right": "ofac:2"}
    assert gwen.pairs(ruleset="ofac", text="o").count(HIT) == 1
    assert US_HIT not in gwen.pairs(state="all", kind="hit")
    assert gwen.get()["counts"]["open"] == len(gwen.pairs()) < len(users["admin"].pairs())
    assert gwen.get("/pair", 404, **US_HIT) == gwen.get("/pair", 404, **absent)
    assert gwen.post("decide", 403, action="approve", **US_HIT) == gwen.post(
        "decide", 403, action="approve", **absent
    )
    results = gwen.post("assign", to="gwen", pairs=[US_HIT, absent])
    assert len({(each["status"], each["detail"]) for each in results}) == 1
    gwen.post("split", 403, keys=["bank:M1"])
    number = users["admin"].post("decide", action="approve", **ACROSS)["decision_id"]
    assert ACROSS not in gwen.pairs(state="accepted", text="bank:M")
    for path in ("undo", "second"):
        hidden, none = (
            gwen.post(path, 400, decision_id=n)["detail"].replace(str(n), "") for n in (number, 9999)
        )
        assert hidden == none


def test_of_two_reviewers_one_gets_a_conflict(users, fresh):
    pair = next(fresh)
    at = {"looked_at": users["admin"].get("/pair", **pair)["looked_at"]}
    with ThreadPoolExecutor(2) as pool:
        tries = {
            name: pool.submit(users[name].send, "decide", action=action, **pair, **at)
            for name, action in (("admin", "approve"), ("ada", "reject"))
        }
    statuses = {each.result().status_code: name for name, each in tries.items()}
    assert sorted(statuses) == [200, 409]
    assert [event["user"] for event in users["ada"].get("/pair", **pair)["events"]] == [statuses[200]]
    users["ada"].post("decide", 409, action="approve", publication=1, **pair)
    users["ada"].post("decide", 400, action="approve", looked_at=10**30, **pair)
    users["ada"].post("decide", 400, action="approve", reason=" ", **pair)


def test_a_decision_leaves_the_queue_and_its_undo_returns_it_as_old_as_it_was(users, fresh):
    admin, pair = users["admin"], next(fresh)
    before = admin.item(pair)
    made = admin.post("decide", action="reject", **pair)
    assert pair not in admin.pairs() and pair in admin.pairs(state="rejected")
    assert [event["text"] for event in users["analyst"].get("/pair", **pair)["events"]] == ["****"]
    admin.post("undo", decision_id=made["decision_id"])
    assert admin.item(pair) == before


def test_a_redacted_user_decides_by_the_keys_that_they_are_shown(users):
    analyst = users["analyst"]
    pair = analyst.pairs(ruleset="customer_derived")[0]
    assert pair["right"].startswith("hidden:")
    analyst.post("assign", to="analyst", pairs=[pair])
    assert analyst.pairs(assigned_to="analyst") == [pair]
    analyst.post("decide", action="approve", **pair)
    assert analyst.item(pair)["status"] == "accepted"


def test_clearing_a_hit_takes_two_people(users):
    admin, ada = users["admin"], users["ada"]
    proposal = admin.post("decide", action="reject", **US_HIT)
    assert proposal["is_proposal"] and ada.pairs(state="awaiting") == [US_HIT]
    assert users["gwen"].get()["counts"]["awaiting"] == 0
    assert "Another person" in admin.post("second", 400, decision_id=proposal["decision_id"])["detail"]
    assert not ada.post("second", decision_id=proposal["decision_id"])["is_proposal"]
    assert admin.item(US_HIT)["status"] == "rejected"
    users["analyst"].post("second", 409, decision_id=proposal["decision_id"])


def test_each_pair_of_a_bulk_decision_has_its_own_result(users, fresh):
    pairs = [next(fresh), next(fresh), {"left": "bank:NONE", "right": "ofac:1"}]
    at = users["admin"].get("/position")
    users["ada"].post("decide", action="approve", **pairs[1])
    results = users["admin"].post("decide-all", action="reject", pairs=pairs, **at)
    assert [each["status"] for each in results] == [200, 409, 400]
    assert [users["admin"].item(pair)["status"] for pair in pairs[:2]] == ["rejected", "accepted"]
    users["admin"].post("decide-all", 422, action="reject", pairs=pairs * 34)


def test_merge_and_split(users):
    admin = users["admin"]
    assert admin.post("split", keys=["bank:H1"])["pairs"] == 1
    assert admin.item(TWINS)["status"] == "rejected"
    admin.post("merge", left="bank:S1", right="bank:S3")
    assert users["gwen"].item({"left": "bank:S1", "right": "bank:S3"})["rulesets"] == ["manual"]


def test_assignment_needs_sight_and_escalation_a_note_that_can_be_erased(users, staffed):
    admin, gwen = users["admin"], users["gwen"]
    at = gwen.get("/position")
    assert "gwen" in admin.get("/reviewers")
    assert [each["status"] for each in admin.post("assign", to="GWEN", pairs=[HIT, ACROSS])] == [200, 400]
    assert gwen.post("assign", to=None, pairs=[HIT], **at)[0]["status"] == 409
    admin.post("assign", 403, to="nobody", pairs=[HIT])
    assert gwen.pairs(assigned_to="gwen") == [HIT] and HIT not in gwen.pairs(unassigned=True)

    gwen.post("escalate", 400, pairs=[HIT])
    gwen.post("escalate", pairs=[HIT], note="Seen at Quillfeather Wharf")
    assert admin.pairs(escalated=True) == [HIT]
    assert users["analyst"].get("/pair", **HIT)["events"][0]["text"] == "****"
    listed = staffed.fcg(
        "review", "list", "--key", "bank:S1", "--kind", "hit", "--format", "csv", "--user", "gil"
    )
    assert listed.stdout.splitlines()[1].endswith(",gwen,gwen")

    erase_reasons(staffed.warehouse, [admin.get("/pair", **HIT)["events"][0]["number"]], "admin")
    assert b"Quillfeather" not in b"".join(path.read_bytes() for path in staffed.warehouse.glob("ledger/*"))
    with open_ledger(staffed.warehouse) as ledger:
        assert ledger.problems() == []
    admin.post("decide", action="approve", **HIT)
    assert admin.item(HIT)["escalated_by"] is None


def test_a_kept_queue_equals_one_that_is_read_afresh(users, staffed):
    admin, chance, made = users["admin"], random.Random(6), []
    pairs = admin.pairs(state="all", ruleset="customer_customer")[:6] + admin.pairs(kind="match")[:4]
    for _ in range(14):
        if made and chance.random() < 0.3:
            admin.send("undo", decision_id=made.pop(chance.randrange(len(made))))
        elif (
            answer := admin.send(
                "decide", action=chance.choice(["approve", "reject"]), **chance.choice(pairs)
            )
        ).is_success:
            made.append(answer.json()["decision_id"])
        admin.get(), users["gwen"].get()
    for name in ("admin", "gwen"):
        with open_session(staffed.warehouse, name) as session:
            session.show(query := Queue(State.all).query)
            afresh = set(
                session.con.execute(
                    f"select left_key, right_key, status, decision_id from ({query})"
                ).fetchall()
            )
        pages = [users[name].get(state="all", limit=500, offset=offset)["items"] for offset in (0, 500)]
        kept = {
            (*keys(item).values(), item["status"], item["decision_id"]) for page in pages for item in page
        }
        assert kept <= afresh and {row[:2] for row in kept} == {row[:2] for row in afresh}


def test_a_prepared_desk_records_what_a_plain_one_does(users, staffed):
    # The last two are in no queue.
    pairs = [HIT, users["admin"].pairs(ruleset="derived_derived")[0]]
    pairs += [{"left": "bank:S3", "right": "ofac:2"}, {"left": "bank:S2", "right": "bank:S3"}]
    with open_desk(staffed.warehouse) as desk, Viewpoints(staffed.warehouse).of(None) as owner:
        by = Reviewer("admin", "Twice", users["admin"].get("/position")["looked_at"])
        plain = [desk.approve(*pair.values(), by).decision.verdicts for pair in pairs]
        desk.prepare(owner.kept(directory).table)
        assert [desk.approve(*reversed(pair.values()), by).decision.verdicts for pair in pairs] == plain
