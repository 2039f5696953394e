"""Bad rows, and the gates that stop a run. Each test plants its fault."""

import io
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.warehouse.draft import Draft
from landing_support import D1, D2, D3, Bank, payments, people


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def test_a_rejected_row_keeps_its_previous_version(bank):
    header = "full_name,customer_id,date_of_birth\n"
    bank.land(D1, "customers.csv", header + "Al,01,\nBo,02,\nCy,03,1980-01-31\nDi,04,\n")
    bank.run(D1)
    bank.land(D2, "customers.csv", header + 'Secret, Al,01,\n"Cy\nNg",03,1980-02-30\nSecret,,\nBo,02\n')
    bank.run(D2)

    assert bank.names == {"01": "Al", "02": "Bo", "03": "Cy\nNg"}
    assert bank.rejected == {
        2: "the row has more fields than the header's 3",
        5: "customer_id is empty",
        6: "the row has fewer fields than the header's 3",
    }
    assert bank.query("select line, column_name from landing.ignored_values") == [(3, "date_of_birth")]
    assert bank.values("customers", "customer_id", "date_of_birth")["03"] is None
    counts = f"select rows_read, rows_loaded, rows_rejected from landing.files where business_date = '{D2}'"
    assert bank.query(counts) == [(4, 1, 3)]
    assert not bank.said("Secret") and not bank.said("1980")


def test_a_rejected_row_protects_only_the_records_it_could_be(bank):
    header = "customer_id,kind,value\n"
    bank.land(D1, "customer_details.csv", header + "1,phone,111\n1,phone,222\n1,Email,a@b\n")
    bank.run(D1)
    bank.land(D2, "customer_details.csv", header + "1,fone,111\n1,email,a@b\n")
    assert bank.run(D2).values("customer_details", "value", "kind") == {"111": "phone", "a@b": "email"}


def test_money_is_totalled_by_currency_without_rejects_or_duplicates(bank):
    rows = payments(("1", "0.10"), ("2", "0.20"), ("2", "0.20"), ("3", "ten")) + "4,2024-01-02,A1,-5,usd\n"
    bank.land(D1, "transactions.csv", rows)
    bank.run(D1)
    totals = bank.query("select currency, rows, amount from landing.file_amounts order by all")
    assert totals == [("EUR", 2, Decimal("0.3")), ("USD", 1, -5)]
    assert bank.rejected[4] == "duplicate of line 3"
    assert bank.query("select rows_read, rows_loaded, rows_duplicate from landing.files") == [(5, 3, 1)]


def test_money_that_is_stored_wrongly_stops_the_run(bank, monkeypatch):
    write = Draft.write_history

    def faulty(self, name, query, **options):
        return write(self, name, f"select * replace (amount + 0.01 as amount) from ({query})", **options)

    monkeypatch.setattr(Draft, "write_history", faulty)
    bank.land(D1, "transactions.csv", payments(("1", "5")))
    with pytest.raises(Refusal, match=r"amounts stored for bank\.transactions differ"):
        bank.run(D1)


def test_every_failing_gate_is_reported_at_once(bank):
    bank.land(D1, "customers.csv", people(*range(20)))
    bank.land(D1, "cases.csv", "case_id\n1\n")
    bank.run(D1)
    bank.land(D2, "customers.csv", people(*range(5)))
    bank.land(D2, "cases.csv", "case_id\n")
    bank.land(D2, "accounts.csv", "number,currency\n1,EUR\n")
    bank.land(D2, "events.csv", "")
    bank.land(D2, "institutions.csv", "institution_id,name\n1,Secret\n1,Other\n")
    bank.land(D2, "transactions.csv", payments(*((n, "Secret" if n < 8 else 1) for n in range(20))))
    bank.land(D2, "consents.parquet", b"PAR1 cut")
    with pytest.raises(Refusal) as refusal:
        bank.run(D2)
    for expected in [
        "bank/2024-01-03/customers.csv has 5 rows; the last load had 20",
        "accept_drop: bank.customers",
        "cases.csv is empty; the last load had 1",
        "accounts.csv lacks the required column account_id",
        "events.csv is empty",
        "line 2 and line 3 have the same institution_id",
        "8 of 20: amount is not an amount",
        "consents.parquet is truncated",
    ]:
        assert expected in str(refusal.value)
    assert "Secret" not in str(refusal.value)
    assert len(bank.run(D2, skip_source="bank").names) == 20


def test_overrides_are_logged_and_apply_to_what_they_name(bank):
    bank.land(D1, "customers.csv", people(*range(20)))
    bank.run(D1)
    bank.land(D2, "customers.csv", people(0, 1) + "1,Other\n")
    with pytest.raises(Refusal, match="accept_drop"):
        bank.run(D2, accept_drop="bank.accounts", accept_rejects="bank.customers")
    with pytest.raises(Refusal, match=r"bank\.custmers is not declared"):
        bank.run(D2, accept_drop="bank.custmers")
    bank.run(D2, accept_drop="bank.customers", accept_rejects="bank.customers")
    assert bank.names == {"0": "Person 0", "1": "Person 1"}
    assert bank.rejected.keys() == {3, 4}
    assert bank.said("override: accept_drop: bank.customers") and bank.said("override: accept_rejects")


def test_a_skipped_source_loads_on_a_later_run(bank):
    bank.land(D1, "customers.csv", people(1))
    assert bank.run(D1, skip_source="bank").names == {}
    assert bank.said("override: skip_source: bank")
    assert bank.run(D2).names == {"1": "Person 1"}


def test_headers_alone_are_a_quiet_day(bank):
    bank.land(D1, "transactions.csv", payments(("1", 5)))
    bank.land(D2, "transactions.csv", payments())
    bank.land(D2, "cases.csv", "case_id\n")
    assert bank.run(D1).run(D2).amounts == {"1": 5}


def test_a_column_that_is_mostly_unreadable_stops_the_run(bank):
    bank.land(
        D1, "customers.csv", "customer_id,date_of_birth\n" + "".join(f"{n},{n}/1/80\n" for n in range(1, 20))
    )
    with pytest.raises(Refusal, match="too much of column date_of_birth"):
        bank.run(D1)


def test_date_order_is_remembered_across_dates_until_declared(bank):
    for day, born in ((D1, "25/2/1980"), (D2, "1/2/1980"), (D3, "2/26/1980")):
        bank.land(day, "customers.csv", f"customer_id,date_of_birth\n1,{born}\n")
    assert bank.run(D1).run(D2).values("customers", 1, "date_of_birth") == {1: date(1980, 2, 1)}
    with pytest.raises(Refusal, match=r"column date_of_birth has dates as M/D/YYYY.*source_columns\.csv"):
        bank.run(D3)
    bank.column("customers", "date_of_birth", format="M/D/YYYY")
    assert bank.run(D3).values("customers", 1, "date_of_birth") == {1: date(1980, 2, 26)}


def test_parquet_keeps_its_own_types_whatever_is_declared_for_text(bank):
    bank.column("transactions", "ts", format="D/M/YYYY")
    bank.column("transactions", "amount", format="1.234,56")
    columns = {
        "Transaction ID": [12345678901234.0, float("nan")],
        "ts": pa.array([datetime(2024, 1, 2, 10)] * 2, pa.timestamp("ns", "Europe/Paris")),
        "account_id": ["007", "007"],
        "amount": [0.1 + 0.2, 1.0],
        "tags": [[1], [2]],
    }
    pq.write_table(pa.table(columns), content := io.BytesIO())
    bank.land(D1, "transactions.parquet", content.getvalue())
    rows = bank.run(D1).query("select transaction_id, ts, account_id, amount from staging.transactions")
    assert rows == [("12345678901234", datetime(2024, 1, 2, 10), "007", Decimal("0.3"))]
    assert bank.rejected == {2: "transaction_id is empty"}


def test_a_failing_expression_rejects_its_row_and_an_extra_column_flows_on(bank):
    bank.column("customers", "risk", expression="score::int * 2", data_type="integer")
    bank.land(D1, "customers.csv", "customer_id,score\n1,4\n2,Secret\n3,\n")
    assert bank.run(D1).values("customers", "customer_id", "risk") == {"1": 8, "3": None}
    assert bank.rejected == {3: "the expression for risk failed"}


def test_bad_seed_rows_are_refused_by_line(bank):
    bank.column("customers", "city", expression="(select 1)")
    bank.extract("cases", encoding="klingon")
    bank.seed("date_formats", format="D/M/YY")
    with pytest.raises(
        Refusal, match=r"(?s)date_formats.csv line \d+.*encoding.*source_columns.csv line \d+"
    ):
        bank.run(D1)


def test_what_is_not_loaded_or_not_fresh_is_reported(bank):
    bank.land(D1, "costumers.csv", people(1))
    bank.land(D1, "x.csv", "", source="other")
    bank.land("January", "customers.csv", people(1))
    bank.run(D1)
    assert all(
        map(bank.said, ["costumers.csv", "Not loaded: other", "bank/January", "bank.customers is missing"])
    )
    bank.land(D1, "customers.csv", "customer_id,surname\n1,Ng\n")
    assert bank.run(D1).said("columns that are not loaded: surname") and not bank.said("missing")
    assert bank.run("2024-02-01").said("bank.customers is stale")


def test_seed_rows_may_spell_one_file_column_differently(bank):
    bank.column("customers", "customer_id", file_column="clientNo")
    bank.column("customers", "full_name", expression="'Client ' || clientno")
    bank.land(D1, "customers.csv", "CLIENT NO\n1\n")
    assert bank.run(D1).names == {"1": "Client 1"}


def test_encoding_time_zone_and_strictness_come_from_the_seed_row(bank):
    bank.extract("events", encoding="cp1252", time_zone="America/New_York", max_reject_percent=0)
    rows = "event_id;ts;event_type\n1;2024-01-02 20:00;dépôt\n"
    bank.land(D1, "events.csv", rows.encode("cp1252"))
    assert bank.run(D1).values("events", "event_type", "ts") == {"dépôt": datetime(2024, 1, 3, 1)}
    bank.land(D1, "events.csv", (rows + "2;;\n").encode("cp1252"))
    with pytest.raises(Refusal, match="1 of 2: ts is empty"):
        bank.run(D1)


def test_an_empty_extract_cannot_replace_rows_that_no_earlier_date_loaded(bank):
    bank.land(D1, "customers.csv", people(1))
    bank.land(D2, "customers.csv", people())
    with pytest.raises(Refusal, match="is empty"):
        bank.run(D2)
    bank.run(D1).land(D1, "customers.csv", people())
    with pytest.raises(Refusal, match="is empty"):
        bank.run(D1)
