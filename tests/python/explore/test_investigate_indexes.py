"""The in-memory indexes behind search and the entity page, each beside a plain oracle."""

from random import Random

import duckdb
import pyarrow as pa
import pytest

from dbt_project import ROOT
from fincrime_graph.explore.investigate.identifiers import IdentifierIndex
from fincrime_graph.explore.investigate.names import NameIndex
from fincrime_graph.explore.investigate.packed import Packed
from fincrime_graph.names.lexicon import SEEDS, Lexicon
from fincrime_graph.resolve.matching.normalise import Normaliser

NAMES = [
    *("Anna Sadiszowska", "Anna Miller", "Anna Maria Miller", "Hanna Miller", "José Łukasz Müller"),
    *("Владимир Петров", "Mohammed Hassan", "Li Xiaoming", "Abdulrahman Khalil", "Robert Thorne"),
    *("Northwind Trading Limited", "Harbour Fund 12", "Harbour Fund 13", "Mary Ann Oakes", "D. Wexcombe"),
    *("Γιώργος Νικολάου", "خالد منصور", "Sean O'Brien"),
]


def seed(name):
    (path,) = ROOT.glob(f"seeds/*/{name}.csv")
    return duckdb.read_csv(str(path), all_varchar=True, header=True).to_arrow_table()


@pytest.fixture(scope="module")
def names():
    return NameIndex(pa.array(NAMES), Lexicon(*map(seed, SEEDS)))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("anna miller", "Anna Miller"),
        ("MILLER, Anna", "Anna Miller"),
        ("ana sadiszwoska", "Anna Sadiszowska"),
        ("anna sadis", "Anna Sadiszowska"),
        ("jose lukasz muller", "José Łukasz Müller"),
        ("Petrov Wladimir", "Владимир Петров"),
        ("محمد حسن", "Mohammed Hassan"),
        ("Khaled Mansour", "خالد منصور"),
        ("giorgos nikolaou", "Γιώργος Νικολάου"),
        ("李小明", "Li Xiaoming"),
        ("Abdul Rahman Khalil", "Abdulrahman Khalil"),
        ("Maryann Oakes", "Mary Ann Oakes"),
        ("Bob Thorne", "Robert Thorne"),
        ("Robert James Thorne", "Robert Thorne"),
        ("Dardon Wexcombe", "D. Wexcombe"),
        ("northwind trading ltd", "Northwind Trading Limited"),
        ("harbour fund 13", "Harbour Fund 13"),
        ("obrien sean", "Sean O'Brien"),
    ],
)
def test_the_name_that_was_meant_scores_highest(names, typed, meant):
    (score, best), *others = sorted(zip(*names.scores(typed)[::-1], strict=True), reverse=True)
    assert NAMES[best] == meant
    assert score > max([0.55, *(other for other, _ in others)])


@pytest.mark.parametrize("typed", ["", "****", "Quixby Zaffron", "\x00"])
def test_an_unlike_text_finds_no_name(names, typed):
    assert names.scores(typed)[1].max(initial=0) < 0.55


def test_packed_rows_are_those_that_a_scan_finds():
    random = Random(1)
    keys = [None, "", "é", *(f"k{n}" for n in range(20_000))]
    rows = [{"key": random.choice(keys), "n": n, "items": [str(n)] * (n % 3) or None} for n in range(70_000)]
    with duckdb.connect() as con:
        con.register("given", pa.Table.from_pylist(rows))
        packed, empty = Packed(con, "from given", "key"), Packed(con, "from given limit 0", "key")
    for _ in range(10):
        wanted = {"absent", "", "é", *random.sample(keys[1:], 10)}
        assert packed.find("key", wanted) == [row for row in rows if row["key"] in wanted]
    items = [
        pair
        for texts, owners in packed.texts("items")
        for pair in zip(texts.to_pylist(), owners, strict=True)
    ]
    assert items == [(item, row["n"]) for row in rows for item in row["items"] or []]
    assert empty.find("key", ["k1"]) == []


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("bank:C-1", [0]),
        ("c1", [0, 1]),
        ("811 22 7345", [0]),
        ("07313 418461", [0]),
        ("0044 (7313) 418-461", [0]),
        ("22 33 44 55", [1]),
        ("+45 99887766", [2]),
        ("+44 7413 418461", []),
        ("ANN@example.org", [1]),
        # The digits of a pseudonym are no phone number.
        ("123456789", []),
        ("abcdef0123456789", [2]),
        ("****", []),
    ],
)
def test_an_identifier_is_found_however_it_is_written(typed, expected):
    rows = """from (values
        ('bank:C-1', '811-22-7345', '+44 7313 418461', ['****']),
        ('crm:C1', null, '+47 22334455', ['ann@example.org']),
        ('bank:C3', '****', '99 88 77 66', null)) as t(record_key, national_id, phone, other_emails)"""
    rows = f"select *, if(record_key = 'bank:C3', ['abcdef0123456789'], null) as other_phones from ({rows})"
    nodes = {"customer": Packed(duckdb.default_connection(), rows)}
    index = IdentifierIndex(nodes, Normaliser(seed("words"), seed("placeholders")))
    assert sorted({row for *_, found in index.find(typed) for row in found}) == expected
