import csv
import hashlib
import json
import random
import shutil
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from dbt_project import DbtProject
from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import open_session, reading
from fincrime_graph.privacy.lineage import sparql
from fincrime_graph.privacy.lineage.analysts import ROWS, Query
from fincrime_graph.privacy.lineage.sharing import record_export
from fincrime_graph.privacy.lineage.trace import trace
from lineage_support import D1, D2, FIRST_ID, build


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return build(DbtProject(tmp_path_factory.mktemp("lineage")))


@pytest.fixture
def fcg(bank, monkeypatch):
    monkeypatch.setenv("FCG_WAREHOUSE", str(bank.warehouse))

    def command(*args):
        return json.loads(CliRunner().invoke(app, [*args, "--format", "json"], catch_exceptions=False).stdout)

    return command


def traced(bank, label, user=None, as_of=None, most=40):
    with open_session(bank.warehouse, user, as_of and date.fromisoformat(as_of)) as session:
        session.show(f"graph.{label}")
        key = "record_key" if session.manifest.tables[f"graph.{label}"].element == "node" else "edge_id"
        keys = session.con.execute(f'select {key}::varchar from graph."{label}" order by md5({key}::varchar)')
        return trace(session, label, [key for (key,) in keys.fetchmany(most)])


def landed(bank, file, line):
    lines = (bank.landing / file).read_text().splitlines()
    return next(csv.DictReader([lines[0], lines[line - 1]]))


@pytest.mark.parametrize("as_of", [None, D1])
def test_every_value_of_every_type_is_on_the_line_named_and_loaded_by_the_run_named(bank, as_of):
    runs = dict(bank.query("select run_id, business_date from audit.runs"))
    types = bank.query("select node_type from graph.nodes union select edge_type from graph.edges", as_of)
    compared = 0
    for (label,) in types:
        origins = traced(bank, label, as_of=as_of)
        assert origins and [each for each in origins if not each.file] == [], label
        for each in origins:
            assert str(runs[each.run_id]) == str(each.loaded_on) == each.file.split("/")[1] <= (as_of or D2)
            is_text = each.column in ("full_name", "email", "phone", "value", "counterparty_name", "role")
            if is_text and each.source == "bank" and label != "town":
                assert landed(bank, each.file, each.line)[each.column].strip() == each.value
                compared += 1
        last = origins[-1]
        assert last.file_sha256 == hashlib.sha256((bank.landing / last.file).read_bytes()).hexdigest()
    assert compared > 200


def test_a_golden_value_leads_to_the_line_of_the_record_that_it_was_taken_from(bank):
    origins = [each for each in traced(bank, "entity") if each.source == "bank"]
    assert origins
    for each in origins:
        assert f"bank:{landed(bank, each.file, each.line)['customer_id']}" == each.taken_from


def test_an_analysts_count_rests_on_its_rows_and_a_joined_column_on_its_own_table(bank):
    towns = [each for each in traced(bank, "town") if each.property == "people"]
    for town in towns:
        assert int(town.value) == sum(each.key == town.key for each in towns)
    places = {(each.property, each.input_table, each.column) for each in traced(bank, "owned_by")}
    assert towns and places == {
        ("source_key", "account_holders", "account_key"),
        ("target_key", "account_holders", "customer_key"),
        ("currency", "accounts", "currency"),
        ("surname", "customers", "family_name"),
    }


def test_an_analysts_union_is_followed_through_views_and_a_self_join_keeps_its_sides_apart(bank):
    sql = """
        select one.record_key, other.email as label
        from inputs.relationships
        join inputs.customers as one on customer_key = one.record_key
        join inputs.customers as other on related_customer_key = other.record_key
        union all
        select record_key, currency from inputs.transactions"""
    with open_session(bank.warehouse, None) as session, session.unrestricted(sql) as con:
        query = Query(con, session.manifest, sql)
        read = {(place, column) for place, _, column in query.columns("label")}
        rows = con.execute(
            f"select label, r.* from (select label, unnest({ROWS}) as r from ({query.carrying()}))"
        )
        found = [
            (query.inputs[place], (label or "") == landed(bank, file, line)[column].strip())
            for label, place, _, file, line in rows.fetchall()
            for at, column in read
            if at == place
        ]
    assert set(found) == {("customers", True), ("transactions", True)}


def test_a_list_entrys_alias_and_remarks_lead_to_their_own_files(bank):
    places = {(each.property, each.column, each.file.split("/")[2]) for each in traced(bank, "list_entry")}
    assert {("aliases", "aliases", "alt.csv"), ("name", "name", "sdn.csv")} <= places
    assert ("identifiers", "remarks", "sdn.csv") in places


def test_a_redacted_user_gets_lines_but_no_protected_value_or_file_name(bank, fcg):
    protected = {
        text
        for row in bank.query("select full_name, email, phone, counterparty_name from inputs.customers positional "
                              "join inputs.transactions")
        for text in row if text
    }  # fmt: skip
    for label in ("customer", "entity", "derived_entity", "transaction", "town", "owned_by"):
        origins = traced(bank, label, "analyst")
        assert any(each.line for each in origins) and not any(each.file for each in origins)
        assert not protected & {each.value for each in origins}
    key = "bank:" + bank.query(FIRST_ID)[0][0]
    shown = fcg("sparql", "SELECT ?o { ?s ?p ?o }", "--about", key, "--user", "analyst")
    assert shown and not any(row["o"] in protected or ".csv" in row["o"] for row in shown)


def test_a_record_of_another_jurisdiction_is_absent_and_the_read_is_logged(bank, fcg):
    ((hidden,),) = bank.query("select min(record_key) from graph.customer where jurisdiction <> 'GB'")
    for command in (["trace", hidden], ["sparql", "origins", "--about", hidden]):
        with pytest.raises(Refusal, match="not that of a node"):
            fcg(*command, "--user", "british")
    visible = {
        key for (key,) in bank.query("select record_key from graph.customer where jurisdiction = 'GB'")
    }
    consents = {row["key"] for row in fcg("sparql", "consents", "--user", "british")}
    assert consents and consents <= visible
    assert {each.taken_from for each in traced(bank, "entity", "british")} <= visible
    assert not any(each.line for each in traced(bank, "town", "british"))
    logged = fcg("query", "select distinct command from audit.access_log where user_name = 'british'")
    assert {"trace", "sparql"} <= {row["command"] for row in logged}


def test_the_shipped_queries_answer_with_upstream_events_recipients_and_consents(bank, fcg):
    ((key,),) = bank.query("select min(record_key) from inputs.documents where provenance is not null")
    rows = [row for row in fcg("sparql", "origins", "--about", key) if row["key"] == key]
    assert rows and all("RECEIVE sftp://" in row["upstream"] and row["run"] for row in rows)
    (shared,) = [row for row in fcg("sparql", "sharing") if row["file"]]
    assert (shared["recipient"], shared["purpose"], shared["line"]) == (
        "Acme Services Ltd",
        "data_sharing",
        "2",
    )
    granted = {
        (int(r["entity_id"]), r["purpose"]) for r in fcg("sparql", "consents") if r["in_force"] == "true"
    }
    assert granted and granted == set(
        bank.query("select entity_id, purpose from privacy.entity_consents where granted")
    )


def test_exports_are_in_sharing_at_once_with_exactly_their_records(bank, fcg):
    keys, dice, expected = (
        [key for (key,) in bank.query("select record_key from graph.customer")],
        random.Random(1),
        set(),
    )
    with reading(bank.warehouse, "analyst", "export", tables=None) as read:
        for size in (30, 60, 0, 60, len(keys), len(keys), 1, 50):
            recipient, chosen = dice.choice(["O'Neill & Co", "Regulator"]), dice.sample(keys, size)
            export = record_export(read, recipient, "Financial crime", chosen)
            expected |= {(export, recipient, key) for key in chosen}
        with pytest.raises(Refusal, match="purpose of this export"):
            record_export(read, "Regulator", "fun", keys)
    exported = "select export_id, recipient, record_key from privacy.sharing where command = 'export'"
    assert sorted(bank.query(f"{exported} and is_confidential and shared_by = 'analyst'")) == sorted(expected)
    assert bank.query(exported, D1) == []
    seen = {row["record_key"] for row in fcg("query", exported, "--user", "british")}
    assert seen == {
        key for (key,) in bank.query("select record_key from graph.customer where jurisdiction = 'GB'")
    }


def test_sparql_changes_nothing_and_calls_no_server(bank, fcg, monkeypatch):
    calls = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(self.path)
            self.send_error(404)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        for query in (
            f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}",
            f"ASK {{ sErViCe SILENT <{url}> {{ ?s ?p ?o }} }}",
            f"PREFIX : <{url}> SELECT * {{ SERVICE:x {{ ?s ?p ?o }} }}",
            f"SELECT * {{ S\\u0045RVICE <{url}> {{ ?s ?p ?o }} }}",
            f"LOAD <{url}>",
            "DELETE WHERE { ?s ?p ?o }",
        ):
            with pytest.raises(Refusal):
                fcg("sparql", query)
        assert sparql.answer(f"SELECT * FROM <{url}> {{ ?s ?p ?o }}", iter([]))[1] == []
        server.shutdown()
    assert calls == []
    key = "bank:" + bank.query(FIRST_ID)[0][0]
    assert fcg("sparql", 'ASK { ?service rdfs:label "Acme Services Ltd" }', "--about", key) == [
        {"answer": "true"}
    ]
    monkeypatch.setattr(sparql, "MOST_RECORDS", 20)
    with pytest.raises(Refusal, match="--about"):
        fcg("sparql", "consents")


def test_a_file_that_changed_names_the_version_and_run_of_each_row(bank, tmp_path):
    project = DbtProject(tmp_path)
    for folder in ("root", "landing", "warehouse"):
        shutil.copytree(getattr(bank, folder), getattr(project, folder), dirs_exist_ok=True)
    file = project.landing / "bank" / D2 / "transactions.csv"
    header, first, *others = file.read_text().splitlines()
    old = landed(project, file, 2)["transaction_id"]
    file.write_text("\n".join([header, first.replace(old, "LATE"), first, *others, ""]))
    project.run("2024-01-03")
    with open_session(project.warehouse, None) as session:
        origins = [
            each
            for each in trace(session, "transaction", ["bank:LATE", f"bank:{old}"])
            if each.property == "ts"
        ]
    assert sorted((str(each.loaded_on), each.line) for each in origins) == [(D2, 2), ("2024-01-03", 2)]
    assert len({each.file_sha256 for each in origins}) == len({each.run_id for each in origins}) == 2
