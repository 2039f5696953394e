"""Reading a file into text columns with line numbers."""

import csv
import gzip
import io
import random

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import parser
from fincrime_graph.ingest.landing.delimited import read_delimited, read_rows

KNOWN = ["customer_id", "full_name"]


def read(tmp_path, content, name="file.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = read_delimited(path, KNOWN, name, **options)
    columns = [rows.lines, *(rows.columns[name] for name in KNOWN)]
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('customer_id,full_name\n007,"Ng, Al"\n008,\n', (2, 3)),
        ('\ufeffcustomer_id,full_name\r\n007,"Ng, Al"\n008,', (2, 3)),
        ("Customer ID;FullName\r007;Ng, Al\r008;\r", (2, 3)),
        ("Customers, as of today\n\nCUSTOMER_ID\tfull-name\n007\tNg, Al\n\t\n\n008\t \n", (4, 7)),
        ('c.customer_id, c.full_name\n 007 , "Ng, Al"\n008, \n\x1a', (2, 3)),
        ('customer_id,full_name\n\u00a0007\u200b,"Ng, Al\0\0"\n008,\0\n', (2, 3)),
        ("sep=|\nfull_name|customer_id|\nNg, Al|007|\n|008\n", (3, 4)),
        ('customer_id,full_name\n007,"Ng, Al"\ncustomer_id,full_name\n008,\n', (2, 4)),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, lines):
    assert read(tmp_path, text) == [(lines[0], "007", "Ng, Al"), (lines[1], "008", None)]


@pytest.mark.parametrize("seed", range(25))
def test_blocks_of_any_size_give_what_was_written(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(parser, "BLOCK_CHARACTERS", dice.choice([1, 40, 300, 10_000]))
    text, expected = "customer_id,full_name\n", []
    for number in range(150):
        text += "\n" * (dice.random() < 0.05)
        name = "".join(dice.choices('aé, "\n', [9, 3, 1, 1, 1, 0.1], k=dice.randrange(8)))
        expected.append((text.count("\n") + 1, f"{number:04}", name.strip() or None))
        row = io.StringIO()
        csv.writer(row, lineterminator="\r\n").writerow([f"{number:04}", name])
        text += row.getvalue() if dice.random() < 0.5 else row.getvalue()[:-2] + "\n"
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize("padding", [0, 100])
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ('1,"Secret\n', "opens a quote"),
        ('1,"Secret', "opens a quote"),
        ('1,"Secret\n2,Bo\n3,"Ng, Al"\n', "opens a quote"),
        ("Secret", "is truncated"),
    ],
)
def test_a_cut_row_or_an_open_quote_is_refused_by_line(tmp_path, padding, ending, message):
    with pytest.raises(Refusal, match=message) as refusal:
        read(tmp_path, "customer_id,full_name\n" + "0,Al\n" * padding + ending)
    assert f"line {padding + 2}" in str(refusal.value)
    assert "Secret" not in str(refusal.value)


def test_a_row_whose_values_are_all_past_the_header_is_not_lost(tmp_path):
    assert [row[0] for row in read(tmp_path, "customer_id,full_name\n,,1,Al\n,,,\n")] == [2]


def test_cut_gzip_is_refused(tmp_path):
    whole = gzip.compress(b"customer_id,full_name\n1,Al\n")
    assert read(tmp_path, whole, "file.csv.gz") == [(2, "1", "Al")]
    with pytest.raises(Refusal, match="truncated"):
        read(tmp_path, whole[:-4], "file.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_declared(tmp_path, encoding):
    content = "customer_id,full_name\n1,Zoë’s\n".encode(encoding)
    assert read(tmp_path, content, encoding=encoding) == [(2, "1", "Zoë’s")]
    with pytest.raises(Refusal, match="declare its encoding"):
        read(tmp_path, content)


def test_a_repeated_column_and_an_endless_line_are_refused(tmp_path):
    with pytest.raises(Refusal, match="more than one column named full_name"):
        read(tmp_path, "customer_id,full_name,Full Name\n1,a,b\n")
    with pytest.raises(Refusal, match="line of over"):
        read(tmp_path, "x" * 200_000)


def test_a_seed_row_of_the_wrong_width_is_refused_by_line(tmp_path):
    (tmp_path / "seed.csv").write_text("customer_id,full_name\n\n1,a,b\n")
    with pytest.raises(Refusal, match=r"seed\.csv line 3 has 3 fields"):
        read_rows(tmp_path / "seed.csv", KNOWN)
