"""Documents through the load step, over several dates."""

import gzip
import hashlib
import json
import random
import shutil
from datetime import date, datetime

import pytest

from effort import some_of, thorough
from fincrime_graph import synthetic
from fincrime_graph.errors import Refusal
from landing_support import D1, D2, D3, D4, Bank, people

TABLES = ("documents", "customers", "customer_details", "consents")


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def party(id, name="A", **more):
    return json.dumps({"id": id, "name": name, **more}) + "\n"


def state(bank):
    own = "select * exclude (source_file, source_line) from staging.{} order by all"
    return [bank.query(own.format(table)) for table in TABLES[1:]]


def segments(bank):
    return {name: table.segments for name, table in bank.draft.tables.items()}


def test_a_document_is_kept_in_its_envelope_and_mapped(bank):
    text = """<?xml version="1.0"?>
        <contact id="007"><name><first>Zoë</first><last>Ng</last></name><DOB>23/03/1980</DOB>
          <emails><email>a@x.example</email><email>b@x.example</email></emails>
          <address><street>1 High St</street></address><address><street>2 Low St</street><city>Hull</city></address>
          <consents><consent purpose="marketing" date="2024-01-01T10:00:00+01:00">no</consent></consents>
        </contact>"""
    events = [{"eventType": "RECEIVE", "transitUri": "sftp://crm.example/one.xml"}]
    bank.land(D1, "one.xml", text, "crm")
    bank.land(D1, "one.provenance.json", json.dumps(events), "crm")
    bank.land(
        D1,
        "two.json.gz",
        gzip.compress(party("2", is_customer=True, consents={"post": True}).encode()),
        "shop",
    )
    bank.run(D1)

    kept = "select record_key, content, sha256, provenance from staging.documents where source = 'crm'"
    assert bank.query(kept) == [
        ("crm:007", text, hashlib.sha256(text.encode()).hexdigest(), json.dumps(events))
    ]
    columns = (
        "record_key, given_name, date_of_birth, email, address, city, is_customer, source_file, source_line"
    )
    assert bank.query(f"select {columns} from staging.customers order by all") == [
        (
            "crm:007",
            "Zoë",
            date(1980, 3, 23),
            "a@x.example",
            "1 High St",
            None,
            False,
            f"crm/{D1}/one.xml",
            2,
        ),
        ("shop:2", None, None, None, None, None, True, f"shop/{D1}/two.json.gz", 1),
    ]
    assert bank.values("customer_details", "kind", "value") == {
        "email": "b@x.example",
        "address": "2 Low St Hull",
    }
    assert bank.query("select customer_key, purpose, granted, ts from staging.consents order by all") == [
        ("crm:007", "marketing", False, datetime(2024, 1, 1, 9)),
        ("shop:2", "post", True, datetime(2024, 1, 2)),
    ]
    assert not bank.said("crm") and not bank.said("shop")


def test_a_later_document_replaces_the_record_but_no_consent(bank):
    bank.land(D1, "a.json", party("1", emails=["a", "b"], consents={"post": False}) + party("2"), "shop")
    bank.run(D1).land(D3, "a.json", party("1", "New"), "shop")
    bank.run(D3).land(D2, "late.json", party("1", "Late") + party("2", "Late"), "shop")
    assert bank.run(D4).names == {"1": "New", "2": "Late"}
    assert bank.values("customer_details", "kind", "value") == {}
    assert bank.values("consents", "purpose", "granted") == {"post": False}
    assert bank.query("select count(*) from staging.documents") == [(5,)]


def test_within_a_folder_the_time_of_change_comes_before_the_name(bank):
    bank.land(D1, "9.json", party("1", "Old", updated_at="2024-01-02 09:00"), "shop")
    bank.land(D1, "10.json", party("1", "New", updated_at="2024-01-02 10:00"), "shop")
    assert bank.run(D1).names == {"1": "New"}


def test_every_row_is_loaded_or_rejected_with_a_reason(bank):
    lines = [party("1", dob="Secret", consents={"post": "Secret"}), '{"id": "Secret\n', party(""), party("4")]
    bank.land(D1, "a.jsonl", "".join(lines), "shop")
    bank.run(D1)
    assert bank.query("select input_table, line, reason[:25] from landing.rejected_rows order by all") == [
        ("consents", 1, "granted is not true or fa"),
        ("documents", 2, "the document was not read"),
        ("documents", 3, "customer_id is empty"),
    ]
    counts = "select input_table, rows_read, rows_loaded, rows_rejected, values_ignored from landing.files"
    assert sorted(bank.query(counts)) == [
        ("consents", 1, 0, 1, 0),
        ("customers", 2, 2, 0, 1),
        ("documents", 4, 2, 2, 0),
    ]
    assert bank.query("select file, line, column_name from landing.ignored_values") == [
        (f"shop/{D1}/a.jsonl", 1, "date_of_birth")
    ]
    assert bank.said("2 rows were rejected") and not bank.said("Secret")


def test_too_many_bad_documents_stop_the_run(bank):
    for number in range(7):
        bank.land(D1, f"{number}.xml", "<a>" if number else "<a id='1'/>", "crm")
    with pytest.raises(Refusal, match=r"6 of 7.*accept_rejects: crm.documents"):
        bank.run(D1)
    assert bank.run(D1, accept_rejects="crm.documents").names == {"1": None}


def test_a_rerun_writes_nothing_and_keeps_what_has_left_landing(bank):
    first = bank.land(D1, "a.json", party("1"), "shop")
    bank.land(D1, "b.json", party("2"), "shop")
    written = segments(bank.run(D1))
    assert segments(bank.run(D1)) == written
    first.unlink()
    assert segments(bank.run(D1, full_refresh="yes")) == written
    bank.land(D1, "b.json", party("3"), "shop")
    assert bank.run(D1).names == {"1": "A", "3": "A"}
    assert bank.query("select count(*), sum(rows_loaded) from landing.files") == [(4, 4)]


def test_changed_paths_apply_to_kept_documents(bank):
    bank.land(D1, "a.json", party("1", ref="r1", known={"as": "Al"}, tier="3"), "shop")
    bank.run(D1)
    shutil.rmtree(bank.landing / "shop")
    for column, path in (("full_name", "known/as"), ("tier", "tier"), ("customer_id", "ref")):
        bank.seed("document_paths", source="shop", input_table="customers", column_name=column, path=path)
    bank.seed(
        "source_columns", source="shop", input_table="customers", column_name="tier", data_type="integer"
    )
    assert bank.run(D2).names == {"r1": "Al"}
    bank.land(D2, "b.json", '{"ref": "r2"}', "shop")
    assert bank.run(D2).values("customers", "record_key", "tier") == {"shop:r1": 3, "shop:r2": None}
    assert bank.query("select record_key from staging.documents order by all") == [("shop:r1",), ("shop:r2",)]

    bank.seeds["document_paths"] = bank.seeds["document_paths"].replace('"ref"', "other")
    with pytest.raises(Refusal, match="2 kept documents of shop would give no party"):
        bank.run(D3)


def test_a_rejected_document_is_read_again_under_other_paths(bank):
    bank.land(D1, "a.jsonl", party("1") + '{"ref": "2", "name": "B"}', "shop")
    assert bank.run(D1).names == {"1": "A"}
    bank.seed(
        "document_paths", source="shop", input_table="customers", column_name="customer_id", path="id|ref"
    )
    assert bank.run(D2).names == {"1": "A", "2": "B"}
    assert bank.query("select count(*) from staging.documents") == [(2,)]


def test_events_come_inside_a_document_or_in_a_batch_even_late(bank):
    inside = {"eventType": "CREATE", "updatedAttributes": {"customer": "x"}}
    batch = [{"eventType": "SEND", "previousAttributes": {"filename": name}} for name in ("a.json", "z.json")]
    bank.land(D1, "a.json", json.dumps({"provenance": [inside], "customer": {"id": 1}}), "shop")
    bank.run(D1).land(D1, "provenance-1.json", json.dumps(batch), "shop")
    [(events,)] = bank.run(D2).query("select provenance from staging.documents")
    assert json.loads(events) == [batch[0], inside]
    assert bank.rejected == {2: "the event names no document of its folder"}


def test_a_source_of_documents_can_send_tables_too(bank):
    bank.seed("sources", source="crm")
    bank.seed("source_files", source="crm", extract="people", pattern="people", input_table="customers")
    bank.land(D1, "people.csv", people("1", "2"), "crm")
    bank.land(D1, "a.json", party("2") + party("3"), "crm")
    assert bank.run(D1).names == {"1": "Person 1", "2": "Person 2", "3": "A"}
    bank.land(D1, "people.csv", people("1"), "crm")
    assert bank.run(D1).names == {"1": "Person 1", "2": "A", "3": "A"}


def test_documents_cannot_use_another_sources_ids(bank):
    bank.seed("sources", source="crm", refers_to="bank")
    bank.run(D1).land(D2, "a.json", party("1"), "crm")
    with pytest.raises(Refusal, match="ids of their own"):
        bank.run(D2)


@pytest.mark.parametrize(
    ("seed", "row", "problem"),
    [
        ("document_paths", {"input_table": "customers", "column_name": "x", "path": "a["}, "not a path"),
        ("document_paths", {"source": "x", "input_table": "customers", "column_name": "x"}, "add the source"),
        ("source_documents", {"source": "x", "time_zone": "Mars"}, "not a zone name"),
        ("source_tables", {"source": "bank", "extract": "customers"}, "the format postgres"),
    ],
)
def test_a_bad_seed_row_is_named(bank, seed, row, problem):
    bank.seed(seed, **row)
    with pytest.raises(Refusal, match=rf"{seed}.csv line \d+: .*{problem}"):
        bank.run(D1)


@pytest.mark.parametrize("seed", some_of(0, 1))
def test_dates_in_any_order_of_arrival_equal_one_load(tmp_path, seed):
    dice, daily, once = random.Random(seed), Bank(tmp_path / "daily"), Bank(tmp_path / "once")
    days = [D1, D2, D3, D4]
    for number, day in enumerate(sorted(days * 2)):
        text = "".join(
            party(
                id,
                f"N{number}",
                emails=dice.sample("abc", 2),
                consents={dice.choice("pq"): dice.random() < 0.5},
            )
            for id in dice.choices("1234", k=2)
        )
        folder = dice.choice(days[: days.index(day) + 1])
        once.land(folder, f"{number}.jsonl", text, "shop")
        landed = daily.land(folder, f"{number}.jsonl", text, "shop")
        daily.run(day)
        landed.unlink()
    assert state(daily) == state(once.run(D4))


@thorough
def test_the_generated_systems_resolve_with_the_bank(project):
    bank = synthetic.Bank(400, seed=1)
    for day in range(2):
        today = bank.land(project.landing, day)
        bank.land_documents(project.landing, day)
        project.run(today)
    truth = dict(zip(*bank.truth(1).to_pydict().values(), strict=True))
    others = dict(zip(*bank.document_truth().to_pydict().values(), strict=True))
    entities = dict(project.query("select record_key, entity_id from resolution.entity_members"))
    assert entities.keys() == truth.keys() | others.keys()

    of_party = {}
    for key, party_id in truth.items():
        of_party.setdefault(party_id, set()).add(entities[key])
    joined = [entities[key] in of_party[party_id] for key, party_id in others.items() if party_id in of_party]
    assert sum(joined) > 0.8 * len(joined) > 100
    in_all = """
        select count(*) from resolution.entities where is_customer and entity_id in (
            select entity_id from resolution.entity_members
            group by all having count(distinct split_part(record_key, ':', 1)) = 4
        )"""
    assert project.query(in_all)[0][0] > 0
    assert project.query("select count(*) from inputs.documents where provenance is null") == [(0,)]
    project.fcg("verify")
