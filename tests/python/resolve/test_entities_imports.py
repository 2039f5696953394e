"""Former entity ids: the file, the ledger, and what a run makes of them."""

import pytest

from dbt_project import ROOT
from entities_support import Entities
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.entities import former
from fincrime_graph.resolve.entities.imports import import_ids
from fincrime_graph.review.entries import Book
from fincrime_graph.storage.ledger import open_ledger


@pytest.fixture
def entities(tmp_path):
    return Entities(tmp_path / "warehouse")


@pytest.fixture
def load(entities, tmp_path):
    def load(rows, header="customer_id,entity_id", **options):
        (file := tmp_path / "ids.csv").write_text("\n".join([header, *rows.split()]))
        return import_ids(entities.root, ROOT, file, **options)

    return load


def test_whole_numbers_become_ids_by_the_rules_for_merges_and_splits(entities, load):
    load(
        "a,9 b,9 c,3 d,21 e,20 f,30 g,30 h,30 i,040 j,E-1 k,E-1 l,E-1 m,99999999999999999999", together=False
    )
    ids = entities.run(1, "abc de f gh i j kl m")
    assert [ids[record] for record in "adgi"] == [9, 20, 30, 40]
    assert ids["f"] != 30
    wanted = {"3": 9, "21": 20, "040": 40, "E-1": ids["k"], "99999999999999999999": ids["m"]}
    assert entities.resolved().items() >= wanted.items()
    assert entities.query("select distinct change from resolution.entity_changes") == [("new",)]
    assert entities.run(2, "abc de f gh i j kl m", full_refresh=True) == ids


def test_an_id_waits_for_its_record_and_none_is_taken_twice(entities, load):
    load("a,5 b,9 c,7 d,7 e,E", together=False)
    entities.run(1, "a c")
    assert entities.run(2, "ab ef").items() >= {"a": 5, "b": 5}.items()
    ids = entities.run(3, "ab d f")
    assert ids["d"] != 7
    assert entities.resolved().items() >= {"9": 5, "E": ids["f"]}.items()


def test_an_imported_id_replaces_one_that_was_given_here(entities):
    def give(former_id):
        with open_ledger(entities.root, create=True) as ledger:
            ledger.append(former.entries([("bank:a", former_id)]))

    first = entities.run(1, "abc d")
    give("5")
    assert entities.run(2, "abc d") == {"a": 5, "b": 5, "c": 5, "d": first["d"]}
    give("6")
    assert entities.run(3, "abc d")["b"] == 5
    assert entities.resolved().items() >= {str(first["a"]): 5, "6": 5}.items()
    assert entities.query(f"select cause from resolution.retired_ids where retired_id = {first['a']}") == [
        ("imported",)
    ]


def test_records_of_one_id_are_approved_once_also_across_files(entities, load):
    first = load("Bank:b;1.0 bank:c;1 bank:c;1 bank:d;NULL bank:e; bank:f;2", "Ids\nRecord Key;Entity ID")
    assert (first.added, first.repeated, first.without_id, first.approvals) == (3, 1, 2, 1)
    assert [load("a,1").approvals, load("a,1").approvals, load("a,1").added] == [1, 0, 0]
    with open_ledger(entities.root) as ledger:
        approved = {(pair.left_key, pair.right_key) for pair in Book(ledger).chained(["bank:a"], {})}
    assert approved == {("bank:a", "bank:b"), ("bank:b", "bank:c")}


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ("a,1", "customer,entity_id", "needs a column record_key or customer_id"),
        ("a,1", "record_key,entity_id", "line 2: the key is empty, or is not"),
        ("ofac:a,1", "record_key,entity_id", "line 2: its source sends no customers"),
        ("a, b,N/A", None, "has no row with an id"),
        ("a,1 a,2", None, "line 3: line 2 gives this record another id"),
        ("a,07 b,7", None, "line 3: line 2 has this id with other leading zeros"),
        ("a,1.23457E+17", None, "line 2: a spreadsheet has rounded"),
        pytest.param(
            " ".join(f"{n},0" for n in range(101)), None, "line 2: over 100 records", id="default id"
        ),
    ],
)
def test_a_bad_file_is_refused_whole(entities, load, rows, header, message):
    with pytest.raises(Refusal, match=message):
        load(rows, header or "customer_id,entity_id")
    assert not entities.root.exists()
