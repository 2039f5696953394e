"""Subject reports, retention and holds, through the library, and erasure around real dbt runs."""

import copy
import json
import random
import re
import shutil
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pytest

from dbt_project import DbtProject
from effort import thorough
from fincrime_graph.detect.stream.store import Kind, open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.export.run import export
from fincrime_graph.privacy.access import Denied
from fincrime_graph.privacy.rights import phrases, requests, values
from fincrime_graph.privacy.rights.entries import read_erasures
from fincrime_graph.privacy.rights.report import make_report
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from rights_support import (
    CANARIES,
    OTHER_RECORDS,
    ZEBULON,
    land_bank,
    land_documents,
    land_first_days,
    stored_canaries,
)

CONFIRMED = OTHER_RECORDS.split(",")
MAILBOX = (
    "select distinct email as record_key, email as label from {{ ref('customers') }} where email is not null"
)
MAILINGS = (
    "{{ config(materialized='log') }} select 'Dear ' || full_name as opening from {{ ref('customers') }}"
)
OTTOS_PHONES = "select count(*) from privacy.subject_findings where record_key = 'bank:O1' and basis = 'row'"
OTHERS = """
    select record_key, name, email, other_names, _date from history.graph__customer
    where record_key not in ('bank:Z1', 'shop:S1', 'crm:zq.canary@example.org') order by all"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("rights"))
    project.write("models/graph/nodes/mailbox.sql", MAILBOX)
    project.write("models/mailings.sql", MAILINGS)
    land_first_days(project)
    project.run("2024-01-01")
    project.run("2024-01-02")
    return project


@pytest.fixture
def bank(built, tmp_path):
    project = copy.copy(built)
    project.landing = shutil.copytree(built.landing, tmp_path / "landing")
    project.warehouse = shutil.copytree(built.warehouse, tmp_path / "warehouse")
    return project


def erase(bank, key, confirmed=(), user=None):
    return requests.request_erasure(bank.warehouse, user, key, confirmed, "Zebulon Quixwold asked")


def recorded(bank):
    with open_ledger(bank.warehouse) as ledger:
        return read_erasures(ledger)


def test_a_report_has_every_source_and_version_with_its_origin(bank):
    report = json.loads(make_report(bank.warehouse, "admin", ZEBULON, CONFIRMED, repr).to_json())
    first = report["customers"][0]
    ((run,),) = bank.query("select run_id from audit.runs where business_date = '2024-01-01'")
    assert (first["address"], first["held_until"]) == ("3 Oldnest Lane", "2024-01-02")
    assert (first["file"], first["line"], first["run"]) == ("bank/2024-01-01/customers.csv", 2, run)
    assert [row["source"] for row in report["customers"]] == ["bank", "bank", "crm", "shop"]
    assert [row["transaction_id"] for row in report["transactions"]] == ["T1", "T5"]
    assert [row["recipient"] for row in report["recipients"]] == ["Mailhouse Ltd"]
    recorded = "select distinct record_key from privacy.sharing where command = 'subject report'"
    assert (ZEBULON,) in bank.query(recorded)
    assert [row["purpose"] for row in report["consents"]] == ["marketing"]
    unshown = [canary for canary in CANARIES if canary not in str(report)]
    assert unshown == ["GB82WEST12345698765432", "Secret Florist"]
    inferred = {row["value"] for row in report["findings"] if row["data_class"] == "iban"}
    assert inferred == {"[not known to be yours]"}


def test_a_report_leaves_out_other_people_and_what_would_tip_off(bank):
    report = make_report(bank.warehouse, None, ZEBULON, CONFIRMED, repr)
    for text in (report.to_json(), report.to_html()):
        hidden = r"Wilma|\bW1\b|Otto|Nora|Alma|5500005555555559|Butcher|laundering|\bK1\b|FIU|financial_crime"
        assert "Zebulon" in text and not re.findall(f"{hidden}|SAR|900111", text)
    assert "SAR draft.txt" in str(report.notes)


def test_a_report_escapes_values_and_one_record_needs_no_confirmation(bank):
    page = bank.fcg("subject", "report", "bank:R1").stdout
    assert "Rita &lt;b&gt;Recent" in page and "<b>" not in page
    logged = bank.fcg("query", "select command, query from audit.access_log", "--format", "csv").stdout
    assert "subject report,bank:R1" in logged


@pytest.mark.parametrize("confirmed", [[], ["shop:S1"], [*CONFIRMED, "bank:W1"]])
def test_several_records_must_be_confirmed_exactly(bank, confirmed):
    for ask in (
        lambda: make_report(bank.warehouse, None, ZEBULON, confirmed, repr),
        lambda: erase(bank, ZEBULON, confirmed),
    ):
        with pytest.raises(Refusal, match=f"--confirm {OTHER_RECORDS}"):
            ask()
    assert not recorded(bank)


@pytest.mark.parametrize("user", ["analyst", "nobody"])
def test_only_permitted_users_report_or_erase(bank, user):
    with pytest.raises(Denied):
        make_report(bank.warehouse, user, "bank:W1", [], repr)
    with pytest.raises(Denied):
        erase(bank, "bank:W1", user=user)
    assert not recorded(bank)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("bank:O1", "aml_retention .* account bank:A2 is open"),
        ("bank:R1", "aml_retention .* ended on 2022-06-30, so the data is kept until 2027-06-30"),
        ("bank:D1", "aml_retention_owners .* bank:A4 is open"),
        ("bank:A2", "No party record"),
        ("' or true --", "No party record"),
    ],
)
def test_a_refused_erasure_names_the_cause(bank, key, message):
    with pytest.raises(Refusal, match=message):
        erase(bank, key)
    assert not recorded(bank)


def test_a_hold_on_any_record_stops_erasure_until_it_is_released(bank):
    number, _ = requests.place_hold(bank.warehouse, "admin", "shop:S1", "Claim 77")
    assert [keys for _, keys in requests.list_holds(bank.warehouse, None)] == [[ZEBULON, *CONFIRMED]]
    with pytest.raises(Refusal, match=f"legal hold {number}, placed by admin .*Claim 77"):
        erase(bank, ZEBULON, CONFIRMED)
    requests.release_hold(bank.warehouse, "admin", number, "Settled")
    assert erase(bank, ZEBULON, CONFIRMED).erasure_ids


def test_nothing_is_recorded_while_a_run_writes(bank):
    with Folder(bank.warehouse).writing(), pytest.raises(Refusal, match="Another run"):
        erase(bank, ZEBULON, CONFIRMED)
    assert not recorded(bank)


def test_expiry_finds_the_idle_and_erases_only_when_told(bank):
    assert requests.expire(bank.warehouse, None, apply=False)[0] == [["bank:W1"]]
    assert not recorded(bank)
    number, _ = requests.place_hold(bank.warehouse, None, "bank:W1", "Claim 78")
    assert requests.expire(bank.warehouse, None, apply=True)[0] == []
    requests.release_hold(bank.warehouse, None, number, "Settled")
    requests.expire(bank.warehouse, None, apply=True)
    assert [erasure.covers("bank:W1") for erasure in recorded(bank)] == [True]


def test_values_are_found_as_whole_words_alike_in_sql_and_python():
    dice = random.Random(1)

    def word(length):
        return "".join(dice.choices("ab1 .+(\\'é", k=length))

    for _ in range(200):
        value, text = word(2), word(8)
        starts = [start for start in range(len(text)) if text.startswith(value, start)]
        around = [f" {text} "[start] + f" {text} "[start + 3] for start in starts]
        expected = any(not set(each) & set("ab1") for each in around)
        found = duckdb.execute("select regexp_matches(?, ?)", [text, values.pattern([value])]).fetchone()
        assert (bool(re.search(values.pattern([value]), text)), *found) == (expected, expected)


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("Zoë Ng", "to ZOE_NG.pdf", "to xxx_xxx.pdf"),
        ("Zoë Ng", r'["a\nZo\u00eb", "Ng"]', r'["a\nxxx", "xxx"]'),
        ("Zoë Ng", "Zoe Ngata", "Zoe Ngata"),
        ("+44 7700 900731", "<a>07700-900731</a>", "<a>999-999</a>"),
        ("4111111111111111", "4111 1111 1111 1111, 5111111111111111", "999 999 999 999, 5111111111111111"),
    ],
)
def test_a_value_is_struck_out_by_its_digest_in_any_spelling(value, text, expected):
    assert phrases.replaced(text, {phrases.phrase_digest(value)}) == expected


def test_a_path_is_renamed_alike_by_erasures_in_turn_and_together():
    one, other = ({phrases.phrase_digest(name)} for name in ("Ada Byron", "Zoe Ng"))
    path = "Ada Byron/Zoe Ng.txt"
    assert phrases.renamed(phrases.renamed(path, one), other) == phrases.renamed(path, one | other)
    assert phrases.renamed("Ada Byron.txt", one | other) != phrases.renamed("Zoe Ng.txt", one | other)


def test_erasure_leaves_no_byte_and_lasts_until_an_account_is_opened(bank, tmp_path):
    export(bank.warehouse, "parquet", tmp_path / "whole", as_of=date(2024, 1, 1), metrics=False)
    bank.fcg("query", "select * from graph.customer where name like '%Quixwold%'")
    bank.fcg("review", "reject", ZEBULON, "bank:W1", "--user", "admin", "--reason", "Zebbie is her husband")
    bank.fcg("review", "reject", "bank:O1", "bank:W1", "--user", "admin", "--reason", "Ask Zebulon Quixwold")
    bank.fcg("query", "select * from graph.customer where phone = '07700900731'")
    streamed = {"ts": [datetime(2009, 6, 1)], "account_id": ["A1"], "channel": ["Secret Florist"]}
    with open_store(bank.warehouse, create=True) as store:
        store.append(Kind.scores, 1, pa.table(streamed))
    assert set().union(*stored_canaries(bank.warehouse).values()) == set(CANARIES)
    others, segments = bank.query(OTHERS), set(bank.warehouse.glob("data/received.bank__cases/*"))

    told = bank.fcg(
        "subject", "erase", ZEBULON, "--confirm", OTHER_RECORDS, "--reason", "Zebulon Quixwold asked"
    ).stdout
    assert stored_canaries(bank.warehouse) == {}
    holding = {
        path.relative_to(bank.landing).as_posix()
        for path in bank.landing.rglob("*.*")
        if any(canary in path.read_text() for canary in CANARIES)
    }
    assert holding <= set(map(str.strip, told.splitlines())) and "other.txt" not in told
    assert (
        bank.query(OTHERS) == others and set(bank.warehouse.glob("data/received.bank__cases/*")) == segments
    )
    assert bank.query(
        "select transaction_id, amount, counterparty_name from inputs.transactions order by all"
    ) == [*(("T2", 20, None), ("T3", -30, None), ("T4", -40, "Honest Grocer"), ("T5", -50, "Joint Butcher"))]
    assert bank.query("select count(*) from main.mailings where opening = 'Dear Wilma Jointly'") == [(2,)]
    with pytest.raises(Refusal, match="Nothing is held: erasure"):
        make_report(bank.warehouse, None, "shop:S1", [], repr)
    assert bank.query(OTTOS_PHONES) == [(1,)]
    with pytest.raises(Refusal, match="a person was erased"):
        export(bank.warehouse, "parquet", tmp_path / "delta", is_delta=True)
    bank.fcg("verify")

    land_bank(bank, "2024-01-03")
    land_documents(bank, "2024-01-03")
    bank.run("2024-01-03", rescan_documents=True)
    assert stored_canaries(bank.warehouse) == {}
    assert bank.query(OTTOS_PHONES) == [(2,)]
    withheld = "select count(*) from audit.rejected_rows where reason like 'withheld by erasure %'"
    assert bank.query(f"{withheld} and file like '%03/customers.csv'") == [(1,)]
    assert bank.query(f"{withheld} and file like '%03/order.json'") == [(1,)]
    bank.dbt("test")

    land_bank(bank, "2024-01-04", accounts=["A9,,GBP,2024-01-04,"], account_holders=["A9,Z1,owner"])
    listed = "id,schema,name,birth_date\nQ1,Person,Zebulon Quixwold,1961-03-04\n"
    bank.land("opensanctions", "2024-01-04", "targets.simple.csv", listed)
    bank.run("2024-01-04")
    assert bank.query(f"select count(*) from matching.screening_hits where record_key = '{ZEBULON}'") == [
        (1,)
    ]
    assert bank.query(f"select count(*) from graph.has_account where source_key = '{ZEBULON}'") == [(3,)]


@thorough
def test_a_recorded_erasure_is_carried_out_by_any_run_and_survives_a_rewind(bank):
    erase(bank, ZEBULON, CONFIRMED)
    with Folder(bank.warehouse).reading():
        bank.run("2024-01-01", "--full-refresh", rewind=True)
        assert stored_canaries(bank.warehouse)
    bank.fcg("subject", "erase", ZEBULON, "--reason", "Again")
    assert stored_canaries(bank.warehouse) == {}
    assert len(recorded(bank)) == 1
