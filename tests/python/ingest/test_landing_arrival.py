"""Files that are still being copied."""

import gzip
import io
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.arrival import unsettled
from landing_support import D1, D2, Bank, payments, people


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def test_a_file_that_grows_after_it_was_read_is_noticed_and_one_that_is_touched_is_not(bank):
    table = bank.land(D1, "transactions.csv", payments(("T1", 5)))
    document = bank.land(D1, "people.jsonl", '{"id": "1"}\n', source="campaign")
    bank.run(D1, accept_rejects="campaign.customers")
    os.utime(table, (0, 0))
    with table.open():
        assert unsettled(bank.draft, bank.landing) == []
    table.write_text(payments(("T1", 5), ("T2", 6)))
    with document.open("a"):
        assert [problem.partition(". ")[0] for problem in unsettled(bank.draft, bank.landing)] == [
            f"bank/{D1}/transactions.csv has changed since it was read",
            f"campaign/{D1}/people.jsonl is still open for writing",
        ]


def test_a_temporary_name_holds_the_date_back_until_the_file_is_there(bank):
    bank.land(D1, "customers.csv", people("C1"))
    suffixes = [
        ".part",
        ".filepart",
        ".tmp",
        ".crdownload",
        "._COPYING_",
        "_.gstmp",
        ".6eF5b5da",
        ".3fa9c01b.partial",
    ]
    for name in [".transactions.csv.Xk3v9Q", *(f"transactions.csv{suffix}" for suffix in suffixes)]:
        partial = bank.land(D1, name, payments(("T1", 5)))
        with pytest.raises(Refusal, match=f"{name} shows that transactions.csv is still being copied"):
            bank.run(D1)
        partial.unlink()

    # Left behind, of another kind, and for a later date.
    for name in ("transactions.csv.part", "notes.doc.tmp", "accounts.csv.20240101", ".accounts.csv.crc"):
        bank.land(D1, name, "x")
    bank.land(D1, ".customers.csv.sha256", "x")
    bank.land(D2, "events.csv.part", "x")
    bank.land(D1, "transactions.csv", payments(("T1", 5)))
    assert bank.run(D1).amounts == {"T1": 5}


def test_cut_gzip_and_parquet_are_refused_wherever_they_are_cut(bank):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"customer_id": ["C1", "C2"]}), parquet)
    files = {
        "customers.csv.gz": gzip.compress(people(*range(50)).encode()),
        "customers.parquet": parquet.getvalue(),
    }
    for name, data in files.items():
        for size in (0, 4, len(data) // 2, len(data) - 1):
            cut = bank.land(D1, name, data[:size])
            with pytest.raises(Refusal, match=name):
                bank.run(D1)
        cut.unlink()
