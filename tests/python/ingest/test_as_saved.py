"""What spreadsheets, data frames and other programs do to a file on its way here."""

import io
import uuid
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reportlab.pdfgen.canvas import Canvas

from discovery_support import VISA, found
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.lists.formats import READERS
from landing_support import D1, D2, SEEDS, Bank, typed_seed
from lists_support import ftm


def parquet(columns, **options):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def test_ids_that_were_floats_are_restored_and_rounded_ones_are_left_out(tmp_path):
    bank = Bank(tmp_path)
    bank.land(D1, "customers.csv", "customer_id,national_id\n1.0,1.23457E+11\n2.0,\n3.0,77.0\n")
    bank.land(D1, "accounts.csv", "account_id\n1\n1.0\n1.1\n1e5\n")
    assert bank.run(D1).values("customers", "customer_id", "national_id") == {"1": None, "2": None, "3": "77"}
    assert bank.said("national_id is not whole, but rounded by a spreadsheet")
    bank.land(D2, "accounts.csv", "account_id\n1.0\n2.0\n3.0\n")
    assert bank.run(D2).query("select account_id from staging.accounts order by all") == [
        ("1.0",),
        ("2.0",),
        ("3.0",),
    ]


def test_parquet_as_spark_and_duckdb_write_it(tmp_path):
    bank, id, never = Bank(tmp_path), uuid.UUID(int=7), datetime(9999, 12, 31)
    columns = {"account_id": pa.array([id.bytes], pa.uuid()), "closed_on": [never]}
    bank.land(
        D1, "accounts.parquet", parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    )
    assert bank.run(D1).values("accounts", "account_id", "closed_on") == {str(id): never.date()}


def test_a_data_frames_categories_are_read_as_their_values(tmp_path):
    bank = Bank(tmp_path)
    bank.land(D1, "accounts.parquet", parquet({"account_id": pa.array(["7", "8"]).dictionary_encode()}))
    assert bank.run(D1).values("accounts", "account_id", "source_line") == {"7": 1, "8": 2}


def test_parquet_text_that_is_not_utf8_is_refused(tmp_path):
    bank = Bank(tmp_path)
    bank.land(D1, "accounts.parquet", parquet({"account_id": pa.array([b"Zo\xeb"]).view(pa.string())}))
    with pytest.raises(Refusal, match="damaged"):
        bank.run(D1)


def test_a_year_alone_is_its_first_of_january_where_that_is_declared(tmp_path):
    bank = Bank(tmp_path)
    bank.column("customers", "date_of_birth", format="YYYY-MM-DD|YYYY")
    bank.land(D1, "customers.csv", "customer_id,date_of_birth\n1,1968\n2,1970-03-04\n")
    born = bank.run(D1).values("customers", "customer_id", "date_of_birth")
    assert born == {"1": date(1968, 1, 1), "2": date(1970, 3, 4)}


def test_transactions_too_old_for_the_graph_get_a_notice(tmp_path):
    bank = Bank(tmp_path)
    bank.land(
        D1, "transactions.csv", "transaction_id,ts,account_id,amount\n1,2022-11-28,A,1\n2,2022-11-29,A,1\n"
    )
    assert bank.run(D1).said("bank.transactions: 1 rows are from before 2022-11-29")


def test_a_seeds_point_between_thousands_is_not_taken_for_a_decimal_one():
    header = (SEEDS / "source_tables.csv").read_text().splitlines()[0]
    with pytest.raises(Refusal, match=r"timeout_seconds is 5\.000.*no mark between thousands"):
        typed_seed("source_tables", f"{header}\ncore,people,,,,5.000\n".replace(",", ";"))


def test_a_wallet_has_its_address_and_half_a_character_stops_nothing(tmp_path):
    (path := tmp_path / "list").write_text(
        ftm("w", "CryptoWallet", True, name=["A\ud800"], cryptoAddress=["bc1q"])
    )
    columns = READERS["ftm_json"](path, "list", "utf-8").columns
    assert (columns["name"].to_pylist(), columns["identifiers"].to_pylist()) == (["A?"], [["bc1q"]])


def test_a_pdfs_comments_and_the_values_that_it_wraps_are_found():
    canvas = Canvas(buffer := io.BytesIO())
    for number, line in enumerate(["write to ada-", "king@example.com or Ada Love-", "lace"]):
        canvas.drawString(50, 700 - 14 * number, line)
    canvas.textAnnotation("ask bo@example.org", Rect=(50, 50, 90, 90))
    canvas.save()
    assert {value for _, value in found(buffer.getvalue())} == {
        "ada-king@example.com",
        "Ada Lovelace",
        "bo@example.org",
    }


def test_full_width_digits_and_xml_comments_are_scanned():
    assert found("".join(chr(ord(digit) + 0xFEE0) for digit in VISA)) == [("card", VISA)]
    assert found("<a><!-- ask bo@example.org --></a>", "a.xml") == [("email", "bo@example.org")]
