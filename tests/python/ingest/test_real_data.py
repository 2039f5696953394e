"""Public data sets, mapped by seed rows alone and compared with a plain reading of their files."""

import csv
import gzip
from datetime import datetime
from decimal import Decimal

from landing_support import D1, D2, Bank


def plain_rows(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as stream:
        rows = csv.DictReader(stream, skipinitialspace=True)
        return [{name: value.strip() or None for name, value in row.items()} for row in rows]


def declare(bank, source, pattern, table, columns, **settings):
    bank.seed("source_files", source=source, extract=table, pattern=pattern, input_table=table, **settings)
    for name, mapping in columns.items():
        how = "file_column" if mapping.isidentifier() else "expression"
        bank.seed("source_columns", source=source, input_table=table, column_name=name, **{how: mapping})


def test_two_icij_editions_give_exactly_their_differences(shared, tmp_path):
    bank, editions = Bank(tmp_path), []
    loaded = ["name", "status", "address", "countries", "country_codes", "sourceID", "note"]
    for day, year in ((D1, "2023"), (D2, "2025")):
        path = shared / "data" / "icij" / year / "nodes-intermediaries.csv.gz"
        bank.land(day, path.name, path.read_bytes(), "icij")
        editions.append({row["node_id"]: [row[name] for name in loaded] for row in plain_rows(path)})
    others = shared / "data" / "icij" / "2025" / "nodes-others.csv"
    bank.land(D1, others.name, others.read_bytes(), "icij")
    bank.run(D1).run(D2)

    old, new = editions
    expected = dict.fromkeys(old.keys() - new.keys(), "delete")
    expected |= dict.fromkeys(new.keys() - old.keys(), "insert")
    expected |= {id: "update" for id in old.keys() & new.keys() if old[id] != new[id]}
    versions = bank.draft.versions("received.icij__external_entities")
    assert dict(bank.query(f"select entity_id, _change from ({versions}) where _date = '{D2}'")) == expected
    assert len(expected) > 1000
    founded = {
        row["node_id"]: row["incorporation_date"]
        and datetime.strptime(row["incorporation_date"], "%d-%b-%Y").date()
        for row in plain_rows(others)
    }
    assert bank.values("external_entities", "entity_id", "incorporation_date") == dict.fromkeys(new) | founded


def test_febrl(shared, tmp_path):
    bank, path = Bank(tmp_path), shared / "data" / "febrl3" / "dataset3.csv"
    bank.seed("sources", source="febrl")
    address = "concat_ws(' ', street_number, address_1, address_2)"
    columns = {"customer_id": "rec_id", "family_name": "surname", "address": address, "city": "suburb"}
    declare(bank, "febrl", "dataset3", "customers", columns | {"national_id": "soc_sec_id"})
    bank.land(D1, path.name, path.read_bytes(), "febrl")
    bank.run(D1)

    expected, impossible = {}, 0
    for row in plain_rows(path):
        try:
            born = row["date_of_birth"] and datetime.strptime(row["date_of_birth"], "%Y%m%d").date()
        except ValueError:
            born, impossible = None, impossible + 1
        street = " ".join(filter(None, [row["street_number"], row["address_1"], row["address_2"]])) or None
        expected[row["rec_id"]] = (row["surname"], street, row["postcode"], born)
    assert (
        bank.values("customers", "customer_id", "(family_name, address, postcode, date_of_birth)") == expected
    )
    assert len(bank.query("from landing.ignored_values")) == impossible > 0


def test_amlsim(shared, tmp_path):
    bank, folder = Bank(tmp_path), shared / "data" / "amlsim" / "20K_cycle200"
    bank.seed("sources", source="amlsim")
    declare(bank, "amlsim", "nodes", "accounts", {"account_id": "nodeid"})
    columns = {
        "transaction_id": "source_file || ':' || source_line",
        "ts": "date '2024-01-01' + time::integer",
        "account_id": "sourceNodeId",
        "counterparty_account_id": "targetNodeId",
        "amount": "'-' || value",
    }
    declare(bank, "amlsim", "transactions", "transactions", columns, load_type="append")
    for name in ("nodes.csv", "transactions.csv.gz"):
        bank.land(D1, name, (folder / name).read_bytes(), "amlsim")
    bank.run(D1)

    rows = plain_rows(folder / "transactions.csv.gz")
    expected = [(r["sourceNodeId"], r["targetNodeId"], -Decimal(r["value"]), int(r["time"])) for r in rows]
    stored = "select account_id, counterparty_account_id, amount, ts::date - date '2024-01-01'"
    assert bank.query(f"{stored} from staging.transactions order by source_line") == expected
    assert bank.query("select count(*) from staging.accounts") == [(20_000,)]
