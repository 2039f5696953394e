"""Sent documents through the load step, over several dates."""

import json
import shutil

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents import inbox
from fincrime_graph.ingest.documents.inbox import INBOX_FILE
from fincrime_graph.ingest.documents.reception import Offer, Reception
from fincrime_graph.privacy.rights.entries import Erasure, Mark, key_digest
from fincrime_graph.privacy.rights.phrases import phrase_digest
from fincrime_graph.run.lifecycle import _files_gone
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keys import NO_KEY, Key
from fincrime_graph.storage.ledger import open_ledger
from landing_support import D1, D2, D3, Bank


@pytest.fixture
def bank(tmp_path):
    bank = Bank(tmp_path)
    bank.land(D1, "first.json", json.dumps({"id": "1", "name": "Landed"}), "crm")
    return bank.run(D1)


def send(bank, *parties, events=()):
    content = json.dumps([{"id": id, "name": name} for id, name in parties]).encode()
    [taken] = Reception(bank.con, bank.warehouse, []).receive("crm", [Offer(content, events)], "feed")
    return taken.file


def loads(bank):
    files = "select file, business_date::varchar from landing.files where input_table = 'documents'"
    return sorted(row for row in bank.query(files) if inbox.is_sent(row[0]))


def test_each_document_is_loaded_once_whichever_run_comes_next(bank):
    first = send(bank, ("2", "Early"))
    assert bank.run(D1, skip_import=True).names == {"1": "Landed"}
    assert bank.run(D1).names == {"1": "Landed", "2": "Early"}
    second = send(bank, ("1", "Sent"), ("3", "Third"))
    bank.run(D2)
    third = send(bank, ("1", "Sent later"))
    for day, options in ((D2, {}), (D2, {"skip_import": True}), (D3, {})):
        assert bank.run(day, **options).names == {"1": "Sent later", "2": "Early", "3": "Third"}
        assert loads(bank) == [(first, D1), (second, D2), (third, D2)]


def test_documents_are_taken_after_the_inbox_is_restored_from_an_older_backup(bank, tmp_path):
    send(bank, ("2", "Backed up"))
    shutil.copy(bank.warehouse / INBOX_FILE, tmp_path / "backup")
    send(bank, ("3", "Loaded"))
    bank.run(D2)
    shutil.copy(tmp_path / "backup", bank.warehouse / INBOX_FILE)
    send(bank, ("4", "Same number"))
    assert sorted(bank.run(D3).names) == ["1", "2", "3", "4"]
    assert len(loads(bank)) == 3


def test_a_rewind_takes_the_withdrawn_dates_documents_again(bank):
    file = send(bank, ("2", "Sent"))
    with bank.run(D3)._draft(D2) as draft:
        assert not _files_gone(draft, bank.landing, draft.business_date)
        draft.rewind()
        draft.folder.publish(draft.manifest)
    assert bank.run(D2).names == {"1": "Landed", "2": "Sent"}
    assert loads(bank) == [(file, D2)]


def test_documents_that_wait_agree_on_the_order_of_dates(bank):
    def born(id, day):
        content = json.dumps({"id": id, "dob": day}).encode()
        Reception(bank.con, bank.warehouse, []).receive("crm", [Offer(content)], "feed")

    with pytest.raises(Refusal, match="ambiguous"):
        born("2", "01/02/1980")
    born("3", "23/03/1980")
    with pytest.raises(Refusal, match="earlier files"):
        born("4", "03/23/1980")
    born("2", "01/02/1980")
    assert bank.run(D2).values("customers", "customer_id", "date_of_birth::varchar")["2"] == "1980-02-01"


def test_an_erasure_leaves_the_other_parties_of_a_document(bank):
    events = [{"eventType": "RECEIVE", "details": "from Marit Oldervik"}]
    file = send(bank, ("2", "Marit Oldervik"), ("3", "Stays"), ("4", "Renumbered"), events=events)
    [sent] = inbox.not_loaded(bank.warehouse, "crm", [])
    marks = {Mark.customer: [key_digest("crm:2")], Mark.phrase: [phrase_digest("Marit Oldervik")]}
    for _ in range(2):
        inbox.erase_parties(bank.warehouse, [Erasure(D1, "admin", marks)], {sent.parts[2][1].sha256}, "admin")
    assert b"Oldervik" not in (bank.warehouse / INBOX_FILE).read_bytes()
    assert bank.run(D2).names == {"1": "Landed", "3": "Stays"}
    assert loads(bank) == [(file, D2)]
    with open_ledger(bank.warehouse, file=INBOX_FILE) as box:
        assert not box.problems()


def test_a_key_covers_what_waits(bank, monkeypatch):
    reception = Reception(bank.con, bank.warehouse, [])
    send(bank, ("2", "Canarybefore"))
    monkeypatch.setenv("FCG_KEY", Key.new().text())
    change_key(bank.warehouse, NO_KEY, Key.from_environment(), print)
    reception.receive("crm", [Offer(b'{"id": "3", "name": "Canaryafter"}')], "feed")
    assert b"Canary" not in (bank.warehouse / INBOX_FILE).read_bytes()
    assert bank.run(D2).names == {"1": "Landed", "2": "Canarybefore", "3": "Canaryafter"}
