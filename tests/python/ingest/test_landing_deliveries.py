"""What is new on a date: full, delta and append loads, reruns, corrections and late files."""

import os
import random
import shutil

import pytest

from fincrime_graph.errors import Refusal
from landing_support import D1, D2, D3, D4, Bank, payments, people


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def test_only_the_newest_full_extract_is_read(bank):
    bank.land(D1, "customers.csv", 'customer_id\n"broken')
    bank.land(D2, "Customers.CSV", people(1))
    bank.land(D3, "customers.csv", people(2))
    assert bank.run(D2).names.keys() == {"1"}
    assert bank.query("select status from landing.files order by file") == [("superseded",), ("loaded",)]
    bank.land(D1, "customers.csv", people(9))
    assert bank.run(D2).names.keys() == {"1"}


def test_a_rerun_writes_nothing_and_a_correction_replaces_the_date(bank):
    bank.land(D1, "transactions.csv", payments(("1", 5)))
    bank.land(D2, "customers.csv", people(1))
    path = bank.land(D2, "transactions.csv", payments(("1", 6), ("2", 7)))
    stored = bank.run(D1).run(D2).draft.manifest.paths()
    assert "1 rows replace rows of earlier dates" in str(bank.notices)
    assert bank.run(D2).draft.manifest.paths() == stored

    stamp = path.stat().st_mtime_ns
    bank.land(D2, "transactions.csv", payments(("3", 6), ("4", 7)))
    os.utime(path, ns=(stamp, stamp))
    assert bank.run(D2).amounts == {"1": 5, "3": 6, "4": 7}
    assert bank.query("select count(*), sum(rows_read) from landing.files") == [(3, 4)]


def test_what_was_received_stays_when_its_files_are_gone(bank):
    bank.land(D1, "customers.csv", people(1, 2))
    bank.land(D2, "customers.csv", people(2, 3))
    bank.land(D2, "transactions.csv", payments(("1", 5), ("2", "bad")))
    bank.run(D1).run(D2)
    shutil.rmtree(bank.landing / "bank")
    assert bank.run(D2).names.keys() == {"2", "3"}
    bank.land(D1, "transactions.csv", payments(("0", 4)))
    bank.land(D1, "customers.csv", people(7))
    assert bank.run(D2).amounts == {"0": 4, "1": 5}
    assert (bank.names.keys(), bank.rejected.keys()) == ({"2", "3"}, {3})


def test_a_file_sent_again_in_another_format_replaces_it(bank):
    bank.land(D1, "transactions.csv", payments(("1", 5)))
    bank.run(D1)
    (bank.landing / "bank" / D1 / "transactions.csv").unlink()
    bank.land(D1, "transactions.txt", payments(("2", 5)))
    assert bank.run(D1).amounts == {"2": 5}


def test_a_changed_mapping_applies_to_the_latest_full_extract(bank):
    bank.land(D1, "customers.csv", "customer_id,client\n1,Al\n")
    assert bank.run(D1).names == {"1": None}
    bank.column("customers", "full_name", file_column="Client")
    assert bank.run(D2).names == {"1": "Al"}
    assert bank.run(D3).query(f"from landing.files where business_date = '{D3}'") == []


def test_both_legs_load_and_a_resent_row_changes_nothing(bank):
    legs = payments(("1", -5)) + "1,2024-01-02 10:00:00,A2,5,EUR\n"
    bank.land(D1, "transactions.csv", legs)
    bank.land(D2, "transactions.csv", legs.replace(",5,", ",6,"))
    bank.run(D1).run(D2)
    assert str(bank.draft.changes("received.bank__transactions")) == "0 inserted, 1 updated, 0 deleted"
    assert bank.values("transactions", "account_id", "amount") == {"A1": -5, "A2": 6}


def test_late_transactions_load_unless_they_would_overwrite_newer_ones(bank):
    bank.land(D2, "transactions.csv", payments(("1", 5)))
    bank.run(D2)
    bank.land(D1, "transactions.csv", payments(("0", 1), ("1", 4)))
    with pytest.raises(Refusal, match="line 3 would overwrite a newer row"):
        bank.run(D3)
    bank.land(D1, "transactions.csv", payments(("0", 1), ("1", 5)))
    assert bank.run(D3).amounts == {"0": 1, "1": 5}
    bank.land(D1, "transactions.csv", payments(("1", 5)))
    with pytest.raises(Refusal, match="lacks 1 rows"):
        bank.run(D4)


def test_a_late_delta_needs_the_files_that_follow_it(bank):
    bank.extract("customers", load_type="delta")
    newer = bank.land(D2, "customers.csv", "customer_id,full_name\n1,New\n")
    bank.run(D2)
    bank.land(D1, "customers.csv", people(1, 2))
    archived = newer.rename(bank.landing / ".archived")
    with pytest.raises(Refusal, match="would overwrite newer rows"):
        bank.run(D3)
    archived.rename(newer)
    assert bank.run(D3).names == {"1": "New", "2": "Person 2"}


def test_a_deletion_without_an_optional_key_column_deletes_every_role(bank):
    bank.extract("account_holders", load_type="delta")
    bank.land(D1, "account_holders.csv", "account_id,customer_id,role\nA,1,\nA,1,signer\nA,2,owner\n")
    assert len(bank.run(D1).query("from staging.account_holders")) == 3
    bank.land(D2, "account_holders_deleted.csv", "account_id,customer_id\nA,1\n")
    assert bank.run(D2).values("account_holders", "customer_id", "role") == {"2": "owner"}


def test_an_extract_in_several_files_is_one_extract(bank):
    bank.extract("customers", pattern="customers_*")
    bank.land(D1, "customers_a.csv", people(1))
    bank.land(D1, "customers_b.csv", people(1, 2))
    assert bank.run(D1).rejected == {2: f"duplicate of bank/{D1}/customers_a.csv line 2"}
    bank.land(D2, "customers_c.csv", people(2, 3))
    assert bank.run(D2).names.keys() == {"2", "3"}


def test_each_icij_file_is_the_whole_of_its_own_part(bank):
    bank.land(D1, "nodes-officers.csv", "node_id,name\n1,Al\n2,Bo\n3,Cy\n", "icij")
    bank.land(D1, "nodes-intermediaries.csv", "node_id,name\n1,Al\n4,Di\n", "icij")
    kinds = bank.run(D1).values("external_entities", "entity_id", "kind")
    assert kinds == {"1": "intermediary", "2": "officer", "3": "officer", "4": "intermediary"}
    bank.land(D2, "nodes-intermediaries.csv", "node_id,name\n5,Ed\n", "icij")
    kinds = bank.run(D2).values("external_entities", "entity_id", "kind")
    assert kinds == {"1": "officer", "2": "officer", "3": "officer", "5": "intermediary"}


def test_the_per_leak_layout_loads_with_its_repeats_and_odd_dates(bank):
    files = {
        "paradise_papers.nodes.entity.csv": '"labels(n)","n.node_id","n.name","n.incorporation_date",'
        '"n.sourceID"\n"[""Entity""]","1","Zeta Ltd","23-MAR-2006","Paradise"\n'
        '"x","1","Acme Ltd","01-JAN-0199","Paradise"\n',
        "panama_papers.nodes.entity.csv": "node_id,name,sourceID\n2,Bolt SA,Panama\n",
        "panama_papers.nodes.address.csv": "node_id,name,address\n3,1 Main St,\n4,,2 High St\n",
        "panama_papers.edges.csv": "START_ID,TYPE,END_ID,link,start_date\n"
        + "2,registered_address,3,,1/2/2003\n" * 9
        + "1,officer_of,2,director of,\n1,officer_of,2,shareholder of,\n",
        "bahamas_leaks.edges.csv": 'node_1,rel_type,node_2,start_date\n1,same_as,2,"Sep 25, 2012"\n',
    }
    for name, content in files.items():
        bank.land(D1, name, content, "icij")
    bank.run(D1)
    assert bank.values("external_entities", "name", "leak") == {"Acme Ltd": "Paradise", "Bolt SA": "Panama"}
    assert bank.values("external_addresses", "address_id", "address") == {"3": "1 Main St", "4": "2 High St"}
    assert bank.query("select count(*), max(year(start_date)) from staging.external_relationships") == [
        (4, 2012)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_fulls_and_deltas_equals_applying_them_in_order(bank, seed):
    """Folders arrive in any order, and runs come on some dates only."""
    dice = random.Random(seed)
    bank.extract("customers", max_drop_percent=100)
    delta = {"extract": "changes", "pattern": "changes", "load_type": "delta", "part": "customers"}
    bank.seed("source_files", source="bank", input_table="customers", **delta)
    folders = {}
    days = [f"2024-01-{day:02}" for day in range(1, 9)]
    for today in days:
        for day in [day for day in days if day <= today and day not in folders and dice.random() < 0.6]:
            files = [name for name in ("customers", "changes", "changes_deleted") if dice.random() < 0.5]
            folders[day] = {
                name: {id: dice.choice("ab") for id in dice.sample("123456", 3)} for name in files
            }
            for name, rows in folders[day].items():
                lines = "".join(f"{id},{value}\n" for id, value in rows.items())
                bank.land(day, f"{name}.csv", "customer_id,full_name\n" + lines)
        if dice.random() < 0.4 and today != days[-1]:
            continue
        expected = {}
        for _, files in sorted(folders.items()):
            expected = files.get("customers", expected) | files.get("changes", {})
            expected = {
                id: value for id, value in expected.items() if id not in files.get("changes_deleted", ())
            }
        assert bank.run(today).names == expected


def test_late_transactions_do_not_undo_a_later_deletion_or_correction(bank):
    bank.land(D2, "transactions.csv", payments(("1", 5), ("2", 5)))
    bank.land(D2, "transactions_deleted.csv", "transaction_id,account_id\n2,A1\n")
    assert bank.run(D2).amounts == {"1": 5}
    bank.land(D1, "transactions.csv", payments(("0", 1), ("1", 4), ("2", 4)))
    assert bank.run(D3).amounts == {"0": 1, "1": 5}


def test_a_renamed_extract_replaces_its_old_rows_behind_the_drop_gate(bank):
    bank.land(D1, "customers.csv", people(*range(10)))
    bank.run(D1)
    bank.extract("customers", extract="clients")
    bank.land(D2, "customers.csv", people(1))
    with pytest.raises(Refusal, match="the last load had 10"):
        bank.run(D2)
    assert bank.run(D2, accept_drop="bank.clients").names.keys() == {"1"}
