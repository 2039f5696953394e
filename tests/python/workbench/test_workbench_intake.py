"""`/screen` and sent documents, around one real run that also carries out an erasure."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fincrime_graph.privacy.access import Denied, Permission, open_session
from fincrime_graph.privacy.access.roster import published_user
from fincrime_graph.privacy.access.users import Rule, find_user
from fincrime_graph.privacy.rights.requests import request_erasure
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.workbench.api import documents, screen
from lists_support import sdn
from workbench_support import api_client, bearer

DAY = "2024-01-05"
CONTACT = (
    '<?xml version="1.0" encoding="ISO-8859-1"?><contact id="N1"><name>Zoë Quillfeather</name></contact>'
)
EVENT = {"eventType": "RECEIVE", "transitUri": "sftp://crm.example/n1.xml"}
_LONER = """
    select any_value(record_key), any_value(name) from resolution.entity_members join graph.customer using (record_key)
    group by entity_id having count(*) = 1 and any_value(source) in ('crm', 'shop', 'campaign') order by all limit 1"""


def send(client, headers, *batch, source="crm"):
    body = {"documents": [each if "content" in each else {"content": each} for each in batch]}
    return client.post("/api/documents/batch", params={"source": source}, json=body, headers=headers)


def inbox_bytes(project):
    return b"".join(path.read_bytes() for path in project.warehouse.glob("ledger/inbox*"))


@pytest.fixture(scope="module")
def ran(staffed):
    """Documents are sent, one of their parties is erased, and then a date runs with more lists."""
    admin, found = bearer(staffed, "admin"), SimpleNamespace()
    [(found.erased, name)] = staffed.query(_LONER)
    found.source, _, id = found.erased.partition(":")
    found.pair = json.dumps(
        [{"id": id, "name": name, "note": "Canarywharf"}, {"id": "N2", "name": "Odo Stays"}]
    )
    with api_client(staffed) as client:
        [found.contact] = send(client, admin, {"content": CONTACT, "provenance": [EVENT]}).json()["documents"]
        found.shared = client.post(
            "/api/documents", params={"source": found.source}, content=found.pair, headers=admin
        ).json()
        found.before = client.get("/api/documents", params={"id": found.contact["id"]}, headers=admin).json()
    assert b"Canarywharf" in inbox_bytes(staffed)
    found.recorded = request_erasure(staffed.warehouse, "admin", found.erased, [], "Asked")

    staffed.seed("users", "feed,sender,*,*", "local,sender,GB,*")
    lists = staffed.root / "seeds/screening/lists.csv"
    lists.write_text(lists.read_text().replace("icij,leak,true,,", "icij,leak,true,0.75,0.99"))
    draw = random.Random(1)
    names = staffed.query(
        "select name from graph.customer where source = 'bank' and name is not null order by all"
    )
    slipped = [name[:3] + name[3 + draw.randrange(2) :] for (name,) in draw.sample(names, 40)]
    entries = [
        (n, '"{}"'.format(name.replace('"', "")), "DOB 1970." * (n % 2) or "-0-")
        for n, name in enumerate(slipped, 9)
    ]
    staffed.land("ofac", DAY, "sdn.csv", sdn((1, "ZORBANOV, Viktor", "DOB 08 Jul 1962."), *entries))
    staffed.run(DAY)
    return found


@pytest.fixture(scope="module")
def client(staffed, ran):
    with api_client(staffed) as client:
        client.headers.update(bearer(staffed, "admin"))
        yield client


def test_screening_a_customers_values_gives_the_runs_hits(staffed, client):
    with connect(staffed.warehouse) as con:
        customers = con.sql("from graph.customer where other_addresses is null").to_arrow_table().to_pylist()
    hits = "select record_key, list_key, score, route, evidence from matching.screening_hits"
    published = staffed.query(f"{hits} where record_type = 'customer'")
    with_hits = {key for key, *_ in published}
    chosen = [
        row for number, row in enumerate(customers) if row["record_key"] in with_hits or number % 8 == 0
    ]
    found = []
    for row in chosen:
        is_known = (
            row["customer_type"] != "person" or row["gender"] or row["given_name"] or row["family_name"]
        )
        whole = row["given_name"] and row["family_name"] and f"{row['given_name']} {row['family_name']}"
        party = {
            "name": row["name"],
            "other_names": [*filter(None, [whole]), *(row["other_names"] or [])],
            "kind": row["customer_type"] if is_known else None,
            "birth_date": row["date_of_birth"] and str(row["date_of_birth"]),
            "countries": [*filter(None, [row["country"], row["nationality"]])],
            "identifiers": [*filter(None, [row["national_id"]]), *(row["other_identifiers"] or [])],
            "address": row["address"]
            and ", ".join(filter(None, [row["address"], row["city"], row["postcode"]])),
        }
        for hit in client.post("/screen", json=party).json()["hits"]:
            found.append((row["record_key"], hit["list_key"], hit["score"], hit["route"], hit["evidence"]))
    keys = {row["record_key"] for row in chosen}
    expected = [(*hit, json.loads(evidence)) for *hit, evidence in published if hit[0] in keys]
    assert sorted(found) == sorted(expected)
    assert len(found) > 20 and {hit[3] for hit in found} == {"auto", "review"}


@pytest.mark.parametrize("user", ["admin", "analyst", "gil"])
def test_a_screening_names_its_lists_and_is_logged(staffed, client, user):
    party = {"name": "Acme Ltd t/a Victor Zorbanov", "birth_date": "1962-07-08"}
    answer = client.post("/screen", json=party, headers=bearer(staffed, user)).json()
    [hit] = [hit for hit in answer["hits"] if hit["list_key"] == "ofac:1"]
    assert (hit["list_key"], hit["listed_name"], hit["given_name"]) == (
        "ofac:1",
        hit["entry"]["name"],
        party["name"],
    )
    editions = f"select list, list_date::varchar, list_version from audit.screening_runs where business_date = '{DAY}'"
    assert {(each["list"], each["date"], each["version"]) for each in answer["lists"]} == {
        *staffed.query(editions)
    }
    assert answer["not_loaded"] == ["opensanctions", "un"]
    with open_session(staffed.warehouse, None) as session:
        session.show("audit.access_log")
        last = "select user_name, command, query, rows from audit.access_log order by read_id desc limit 1"
        [(name, command, query, rows)] = session.con.execute(last).fetchall()
    assert (name, command, json.loads(query), rows) == (user, "workbench screen", party, len(answer["hits"]))


@pytest.mark.parametrize(
    "party", [{"name": " ?! "}, {"name": "A", "dob": "1962-07-08"}, {"name": "A" * 1001}, {"name": "\ud800"}]
)
def test_a_party_that_cannot_be_screened_is_not_cleared(client, party):
    headers = {"Content-Type": "application/json"}
    assert client.post("/screen", content=json.dumps(party), headers=headers).status_code == 422


def test_without_a_list_nothing_is_cleared(staffed, client, monkeypatch):
    def of_a_date_without_lists(owner):
        return screen.Screener(owner.cursor(), "2023-12-31")

    monkeypatch.setattr(screen, "screener_of", of_a_date_without_lists)
    answer = client.post("/screen", json={"name": "Viktor Zorbanov"})
    assert (answer.status_code, answer.json()["detail"][:17]) == (409, "No list is loaded")


def test_a_user_whose_rules_redact_a_list_cannot_screen(staffed, ran):
    user = published_user(staffed.warehouse, "analyst")
    with pytest.raises(Denied, match="identifiers of list_entry"):
        screen._check_sees_lists(
            replace(user, rules=[Rule("node", ["list_entry"], ["identifiers"], "mask"), *user.rules])
        )


def test_the_next_run_loads_a_sent_document_with_its_events(staffed, ran, client):
    id = ran.contact["id"]
    assert (ran.contact["record_keys"], ran.before["status"]) == (["crm:N1"], "waiting")
    state = client.get("/api/documents", params={"id": id}).json()
    assert (state["status"], state["loaded_on"], state["parties_loaded"]) == ("loaded", DAY, 1)
    [(events,)] = staffed.query("select provenance from inputs.documents where record_key = 'crm:N1'")
    assert json.loads(events) == [EVENT]
    traced = json.loads(staffed.fcg("trace", "crm:N1", "--format", "json").stdout)
    assert ("Zoë Quillfeather", id, state["sha256"]) in {
        (o["value"], o["file"], o["file_sha256"]) for o in traced
    }
    assert not [*staffed.landing.glob("*/api")]


def test_an_erased_party_leaves_the_inbox_and_is_not_taken_again(staffed, ran, client):
    assert len(ran.shared["record_keys"]) == 2 and not [f for f in ran.recorded.files if "/api/" in f]
    loaded = staffed.query(
        f"select record_key from inputs.documents where source_file = '{ran.shared['id']}'"
    )
    assert loaded == [(f"{ran.source}:N2",)]
    again = client.post("/api/documents", params={"source": ran.source}, content=ran.pair + " ").json()
    assert (again["withheld"], again["record_keys"]) == (1, [f"{ran.source}:N2"])
    assert b"Canarywharf" not in inbox_bytes(staffed) and b"Odo Stays" in inbox_bytes(staffed)


def test_a_document_is_taken_once(client):
    def post(consent, key=None):
        body = {"id": "I1", "consents": {"marketing": consent}}
        return client.post(
            "/api/documents?source=shop", json=body, headers={"Idempotency-Key": key} if key else {}
        )

    first = post(False, "a").json()
    assert first["is_new"]
    assert (
        post(False).json() == post(False, "a").json() == post(False, "b").json() == first | {"is_new": False}
    )
    assert post(True, "a").status_code == post(True, "b").status_code == 409
    assert post(True, "c").json()["is_new"]
    # A late retry must not undo the grant, and a second withdrawal must.
    assert post(False, "a").json()["id"] == post(False).json()["id"] == first["id"]
    assert post(False, "d").json()["is_new"]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ({"content": "<contact id='1'>"}, "Document 2, line 1: the document was not read"),
        ({"content": "<!DOCTYPE a [<!ENTITY b 'c'>]><contact id='1'/>"}, "DOCTYPE"),
        ({"content": "[" * 100 + "]" * 100}, "nested"),
        ({"content": "[]"}, "no party"),
        ({"name": "Secretname"}, "customer_id"),
        ({"id": "1", "dob": "Secretname"}, "Document 2, line 1"),
        ({"content": {"id": "1"}, "provenance": [{"a": "Secretname"}]}, "eventType"),
        ({"content": json.dumps([{"id": n} for n in range(10_000)])}, "10,000 parties"),
        ({"content": {"id": "1"}, "idempotency_key": "k"}, "other content"),
    ],
)
def test_a_batch_with_a_bad_document_stores_nothing(staffed, client, bad, told):
    before = inbox_bytes(staffed)
    answer = send(client, {}, {"content": {"id": "G1"}, "idempotency_key": "k"}, bad)
    assert answer.status_code in (400, 409) and told in answer.text and "Secretname" not in answer.text
    assert inbox_bytes(staffed) == before


def test_no_body_is_read_for_someone_who_may_not_send(staffed, client):
    read = []

    def body():
        read.append(True)
        yield b'{"id": "P1"}'

    def status(headers):
        return client.post("/api/documents?source=crm", content=body(), headers=headers).status_code

    assert status({"Authorization": "Bearer wrong"}) == 401
    for user in ("analyst", "gwen", "local"):
        headers = bearer(staffed, user)
        assert status(headers) == client.get("/api/documents?id=x", headers=headers).status_code == 403
    assert not read
    assert status(bearer(staffed, "feed")) == 202
    assert client.post("/screen", json={"name": "A"}, headers=bearer(staffed, "feed")).status_code == 403


def test_limits_and_unknown_names(client):
    def status(size, source="crm"):
        return client.post(f"/api/documents?source={source}", content=b'{"id": "L1"}'.ljust(size)).status_code

    assert (status(2_000_000), status(documents.LARGEST_BODY + 1), status(1, "bank")) == (202, 413, 400)
    assert client.get("/api/documents", params={"id": "crm/api/000000000001-0"}).status_code == 404
    assert client.post("/api/documents/batch?source=crm", content="[" * 9999).status_code == 422


def test_roles_that_were_published_without_the_permission_do_not_grant_it(staffed, ran):
    with open_session(staffed.warehouse, None) as session:
        del session.manifest.tables["config.roles"].columns["ingest"]
        user = find_user(session.con, staffed.warehouse, session.manifest, "admin")
    assert user.permissions == set(Permission) - {Permission.ingest}
