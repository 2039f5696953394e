import csv
import json
import shutil
import threading
from collections import defaultdict
from datetime import date
from types import SimpleNamespace

import pyarrow as pa
import pytest

from fincrime_graph.detect.monitoring.rules import ALERTS
from fincrime_graph.detect.stream import enrich
from fincrime_graph.detect.stream.customers import Customers
from fincrime_graph.detect.stream.enrich import Enricher
from fincrime_graph.privacy.access import reading
from fincrime_graph.storage.warehouse.folder import Folder
from live_support import CARD, plant_accounts, republish
from worker_support import PATIENCE, START, until

NOBODY = {"customers": [], "card_type": None, "masked_card": None}
EVIDENCE = {"payments": 10, "holder": "Marit Oldervik"}
WITHOUT_M1 = {"graph.customer": "from graph.customer where record_key <> 'bank:M1'"}


@pytest.fixture(scope="module")
def bank(staffed):
    plant_accounts(staffed)
    return staffed


@pytest.fixture
def copy(bank, tmp_path, monkeypatch):
    monkeypatch.setattr(enrich, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(enrich, "CATCH_UP_SECONDS", 3600)
    return SimpleNamespace(warehouse=shutil.copytree(bank.warehouse, tmp_path / "warehouse"))


def alerts_of(accounts, rule="velocity"):
    alike = {"rule": rule, "ts": START, "evidence": json.dumps(EVIDENCE)}
    return pa.Table.from_pylist([alike | {"alert_id": a, "account_id": a} for a in accounts], ALERTS)


def added(enricher, *accounts):
    alerts = alerts_of(accounts).drop_columns("evidence")
    enriched = enricher.enrich(alerts_of(accounts))
    assert enriched.select(alerts.column_names) == alerts
    return enriched.select(NOBODY).to_pylist()


def evidence(enricher, *accounts, rule="velocity"):
    texts = enricher.enrich(alerts_of(accounts, rule))["evidence"].to_pylist()
    return [text and json.loads(text) for text in texts]


def holders(enricher, account="JOINT"):
    return [each["customer_key"] for each in added(enricher, account)[0]["customers"]]


def is_let_go(root):
    folder = Folder(root)
    with folder.writing():
        folder.sweep()
    return not folder.has_earlier_publications()


def test_the_shipped_user_can_ring_every_holder_of_a_joint_account(bank):
    with Enricher(bank.warehouse) as enricher:
        (joint,) = added(enricher, "JOINT")
        assert enricher.business_date == date(2024, 1, 4)
    assert joint == {
        "customers": [
            {"customer_key": "bank:M2", "name": "Marit Oldervik", "phone": None, "role": "primary"},
            {"customer_key": "bank:M1", "name": "Marit Oldervik", "phone": "01632 960001", "role": "joint"},
        ],
        "card_type": "debit",
        "masked_card": "****4321",
    }


def test_every_account_is_as_the_extracts_have_it(bank):
    def rows(table):
        return list(csv.DictReader((bank.landing / f"bank/2024-01-03/{table}.csv").read_text().splitlines()))

    held = defaultdict(set)
    for row in rows("account_holders"):
        held[row["account_id"]].add(f"bank:{row['customer_id']}")
    accounts = rows("accounts")[::-1] * 2
    with Enricher(bank.warehouse, "admin") as enricher:
        found = added(enricher, *(each["account_id"] for each in accounts))
    assert max(map(len, held.values())) > 1
    for account, given in zip(accounts, found, strict=True):
        assert sorted(each["customer_key"] for each in given["customers"]) == sorted(
            held[account["account_id"]]
        )
        assert given["masked_card"] == (
            (account["card_number"] and f"****{account['card_number'][-4:]}") or None
        )


@pytest.mark.parametrize("user", ["admin", "analyst", "gwen"])
def test_no_role_gets_a_card_number(bank, user):
    with Enricher(bank.warehouse, user) as enricher:
        found = added(enricher, "JOINT", "SHORT", "HUGO")
        assert added(enricher, "NONE", None, "ELSEWHERE", "'\x00") == [NOBODY] * 4
        assert added(enricher) == []
        hidden = added(enricher, "US")
    assert [each["masked_card"] for each in found] == ["****4321", "****", None]
    assert CARD[:8] not in str(found)
    assert ("Marit" in str(found), "960001" in str(found)) == (user != "analyst",) * 2
    assert ("bank:M2" in str(found), hidden != [NOBODY]) == (user != "gwen",) * 2


@pytest.mark.parametrize(
    ("user", "rule", "expected"),
    [
        ("stream", "entity_velocity", [EVIDENCE] * 2),
        ("analyst", "velocity", [{"payments": 10, "holder": None}] * 2),
        ("gwen", "velocity", [None, EVIDENCE]),
        ("gwen", "entity_velocity", [None, None]),
    ],
)
def test_evidence_is_sent_as_the_user_sees_it(bank, user, rule, expected):
    with Enricher(bank.warehouse, user) as enricher:
        assert evidence(enricher, "US", "JOINT", rule=rule) == expected


def test_a_pseudonym_does_not_pass_for_the_last_four(copy):
    rules = "select * replace (replace(redaction, 'last_four', 'pseudonym') as redaction) from config.redaction_rules"
    republish(copy, {"config.redaction_rules": rules})
    with Enricher(copy.warehouse, "analyst") as enricher:
        assert added(enricher, "JOINT")[0]["masked_card"] == "****"


def test_it_waits_for_a_warehouse_and_logs_once_a_publication(copy, tmp_path):
    root = tmp_path / "later"
    with Enricher(root, "ivan") as enricher:
        assert added(enricher, "JOINT") == [NOBODY]
        assert evidence(enricher, "JOINT") == [EVIDENCE]
        assert not root.exists()
        copy.warehouse.rename(root)
        until(lambda: holders(enricher))
        for _ in range(20):
            holders(enricher)
    with reading(root, None, "test", tables="audit.access_log") as read:
        log = read.con.sql(
            "select command, outcome from audit.access_log where user_name = 'ivan'"
        ).fetchall()
    assert log == [("stream enrich", "done")]


def test_a_publication_is_let_go_when_its_people_are_and_alerts_never_wait(copy, monkeypatch):
    is_reading, may_go_on, read = threading.Event(), threading.Event(), Customers.read

    def slowly(*arguments):
        is_reading.set()
        may_go_on.wait(PATIENCE)
        return read(*arguments)

    with Enricher(copy.warehouse, "admin") as enricher:
        monkeypatch.setattr(Customers, "read", slowly)
        republish(copy, WITHOUT_M1, date(2024, 1, 5))
        assert is_reading.wait(PATIENCE)
        assert holders(enricher) == ["bank:M2", "bank:M1"]
        assert not is_let_go(copy.warehouse)
        may_go_on.set()
        until(lambda: is_let_go(copy.warehouse))
        assert (holders(enricher), enricher.business_date) == (["bank:M2"], date(2024, 1, 5))

        may_go_on.clear()
        monkeypatch.setattr(enrich, "CATCH_UP_SECONDS", 0.05)
        republish(copy, {}, date(2024, 1, 6))
        until(lambda: is_let_go(copy.warehouse))
        assert (holders(enricher), evidence(enricher, "JOINT")) == ([], [EVIDENCE])
        may_go_on.set()
        until(lambda: holders(enricher))


def test_a_user_who_is_removed_gets_no_more_customers(copy, caplog):
    with Enricher(copy.warehouse, "ivan") as enricher:
        assert holders(enricher)
        republish(copy, {"config.users": "from config.users where user_name <> 'ivan'"})
        until(lambda: "There is no user 'ivan'" in caplog.text)
        assert (added(enricher, "JOINT"), enricher.business_date) == ([NOBODY], None)
        assert evidence(enricher, "JOINT") == [None]
        assert is_let_go(copy.warehouse)


def test_a_failed_read_is_tried_again(copy, monkeypatch, caplog):
    monkeypatch.setattr(enrich, "RETRY_SECONDS", 0.05)
    accounts = copy.warehouse / "data/graph.account"
    away = accounts.rename(copy.warehouse.parent / "away")
    with Enricher(copy.warehouse, "admin") as enricher:
        assert "Alerts go without their customers" in caplog.text
        assert holders(enricher) == []
        away.rename(accounts)
        until(lambda: holders(enricher))
