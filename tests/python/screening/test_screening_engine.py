"""The screening engine, on invented and model-labelled records."""

import csv
import json
import re
from datetime import date
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from fincrime_graph.screening import engine, index
from fincrime_graph.screening.engine import PreparedList, screen
from fincrime_graph.screening.records import SCHEMA
from names_support import lexicon

with Path(__file__).with_name("name_pairs.csv").open(encoding="utf-8") as file:
    PAIRS = list(csv.DictReader(file))
both_ways = pytest.mark.parametrize("strict", [False, True])


def party(*names, kind="person", born=None, **more):
    """`born` is a day, a year, or a range of years such as 1960/1965."""
    first, _, last = (born or "").partition("/")
    period = born and {
        "first": date.fromisoformat(f"{first}-01-01"[:10]),
        "last": date.fromisoformat(f"{last or first}-12-31"[:10]),
    }
    return {"kind": kind, "names": list(names), "birth_dates": period and [period]} | more


def table(records):
    return pa.Table.from_pylist(records, SCHEMA)


def hits(subjects, entries, **options):
    return screen(table(subjects), table(entries), lexicon(), **options).to_pylist()


def is_hit(subject, entry, **options):
    return bool(hits([subject], [entry], **options))


def test_the_hard_cases(shared):
    kinds = {"Person": "person", "Company": "organisation", "Vessel": "vessel"}
    cases = [json.loads(line) for line in (shared / "cases/screening.jsonl").read_text().splitlines()]
    outcomes = {}
    for case in cases:
        listed, customer = case["listed"], case["customer"]
        entry = party(
            listed["name"],
            *listed.get("aliases", "").split(";"),
            kind=kinds[listed["schema"]],
            born=listed.get("birth_date"),
            identifiers=[listed.get("identifiers")],
        )
        subject = party(
            customer["full_name"],
            kind=customer.get("customer_type", "person" if "date_of_birth" in customer else None),
            born=customer.get("date_of_birth"),
            identifiers=[customer.get("national_id")],
        )
        outcomes[case["kind"]] = "hit" if is_hit(subject, entry) else "clear"
    assert outcomes == {case["kind"]: case["expect"] for case in cases}


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair['left']}|{pair['right']}")
def test_the_index_finds_each_kind_of_pair_from_either_side(pair):
    parties = [party(pair[side], kind=pair["kind"] or None, born="1970") for side in ("left", "right")]
    found = {(hit["subject"], hit["entry"]) for hit in hits(parties, parties)}
    assert ((0, 1) in found, (1, 0) in found) == (pair["match"] == "yes",) * 2


@pytest.mark.parametrize(
    ("born", "listed", "hit"),
    [
        (None, "1948-05-03", True),
        ("1948-05-03", None, True),
        ("1948-05-03", "1948", True),
        ("1948-05-03", "1945/1950", True),
        ("1948-05-03", "1949", True),
        ("1948-05-03", "1948-03-05", True),
        ("1948-05-03", "1948-05-30", True),
        ("1948-05-03", "1943-05-03", True),
        ("1948-05-03", "1948-01-01", True),
        ("1900-01-01", "1948-05-03", True),
        ("1970-01-01", "1948-05-03", True),
        ("1911-11-11", "1948-05-03", True),
        ("2000-01-01", "1948-05-03", True),
        ("1997-01-01", "1948-05-03", False),
        ("1948-05-03", "2000-01-01", False),
        ("9999-12-31", "1948-05-03", True),
        ("1948-05-03", "1949-11-18", False),
        ("1996-05-03", "1948-05-03", False),
        ("1996-11-18", "1945/1950", False),
    ],
)
def test_only_a_plainly_different_birth_clears_a_common_name(born, listed, hit):
    assert is_hit(party("David Brown", born=born), party("David Brown", born=listed)) == hit


def test_a_rare_name_is_reviewed_whatever_the_births():
    assert is_hit(party("Lazar Ombrescu", born="1996-11-18"), party("Lazar Ombrescu", born="1948"))


def test_any_listed_birth_counts():
    entry = party("David Brown", born="1948")
    entry["birth_dates"] += party(born="1996")["birth_dates"]
    assert is_hit(party("David Brown", born="1996-11-18"), entry)


@both_ways
@pytest.mark.parametrize(
    ("ours", "theirs", "hit"),
    [
        ("x 447-1902", "X4471902", True),
        ("X4471902", "X4471903", False),
        ("000000000", "000000000", False),
        ("123456789", "123456789", False),
        ("4471", "4471", False),
        ("unknown", "unknown", False),
    ],
)
def test_a_real_identifier_needs_no_name(ours, theirs, hit, strict):
    assert (
        is_hit(party(identifiers=[ours]), party("Tarek Bouzamir", identifiers=[theirs]), strict=strict) == hit
    )


def test_a_listed_passport_is_reviewed_under_a_new_name_and_birth():
    number = {"identifiers": ["X4471902"]}
    assert is_hit(party("Terry Boswell", born="1996", **number), party("Ilse Velka", born="1948", **number))


@pytest.mark.parametrize(
    ("name", "listed", "hit"),
    [
        ("Tervalon, Hamburg Branch", "Tervalon", True),
        ("Velka (Asia) Bank Hong Kong Branch", "Velka (Asia) Bank", True),
        ("Velka Bank Leith Branch", "Velka Bank", True),
        ("David Brown and Susan Clark", "David Brown", True),
        ("Lazar & Olena Ombrescu", "Lazar Petru Ombrescu", True),
        ("David Brown C/O Marsh Law", "David Brown", True),
        ("Acme Foods Ltd t/a Tervalon", "Tervalon", True),
        ("Leon Marchetaux (a.k.a. David Brown)", "David Brown", True),
        ("DAVID BROWN 12 BANK ST LEITH", "David Brown", True),
        ("David Brown, Lindenweg 5, Bonn", "David Brown", True),
        ("Tervalon & Marsh Trading Ltd", "Tervalon", False),
        ("Marsh (Tervalon) Foods Ltd", "Tervalon", False),
        ("Tervalon 7 Shipping Ltd", "Tervalon Shipping Ltd", False),
    ],
)
def test_a_listed_name_is_found_with_more_around_it(name, listed, hit):
    found = hits(
        [party("Ilse Zub", name, kind=None, born="1996-11-18")], [party(listed, kind=None, born="1948")]
    )
    assert [json.loads(row["evidence"])["subject_name"] for row in found] == [1] * hit


def test_family_name_first_costs_nothing_when_the_kind_is_unknown():
    entry = party("David Peter Brown")
    assert hits([party("BROWN, David", kind=None)], [entry]) == hits([party("David Brown")], [entry]) != []


def test_a_pair_that_the_index_loses_is_traced_to_it():
    listed = PreparedList(table([party("Lazar Ombrescu")]), lexicon())
    stage, best = listed.trace(table([party("Tony Ombrescu")]), threshold=0.3)
    assert stage == "index" and best["score"] >= 0.3


def test_a_weak_alias_needs_support():
    entry = party("Evaristo Quintanal", born="1961-07-09", weak_names=["Tony Velka"])
    assert not is_hit(party("Tony Velka"), entry)
    assert is_hit(party("Tony Velka", born="1961-07-09"), entry)


@pytest.mark.parametrize(
    ("ours", "theirs", "hit"),
    [
        ("person", "vessel", False),
        ("person", "aircraft", False),
        (None, "vessel", True),
        ("organisation", "vessel", True),
        ("organisation", "person", True),
    ],
)
def test_kinds(ours, theirs, hit):
    assert is_hit(party("Clarinda Winslowe", kind=ours), party("Clarinda Winslowe", kind=theirs)) == hit


def test_a_strict_list_needs_more_than_a_common_name():
    entry = party("BROWN David", kind=None, born="1948", addresses=["FLAT 2; 12 HARBOUR STREET; LEITH"])
    assert is_hit(party("David Brown", born="1948-05-03"), entry, strict=True)
    assert is_hit(party("David Brown", addresses=["12 Harbour St, Leith"]), entry, strict=True)
    assert not is_hit(party("David Brown", addresses=["14 Harbour St, Leith"]), entry, strict=True)
    assert not is_hit(party("David Brown"), entry, strict=True)
    assert is_hit(party("Lazar Ombrescu"), party("OMBRESCU LAZAR", kind=None), strict=True)


@pytest.mark.parametrize(
    ("ours", "theirs", "finding"),
    [
        ("RU", "Russia", "country"),
        ("rus", "Russian Federation", "country"),
        ("KP", "Korea, North", "country"),
        ("U.K.", "GBR", "country"),
        ("Cote d'Ivoire", "Côte d’Ivoire", "country"),
        ("St. Kitts & Nevis", "KN", "country"),
        ("AND", "Andorra", "country"),
        ("KR", "Korea, North", "other country"),
        ("Congo, Republic of the", "Congo, Democratic Republic of the", "other country"),
        ("Niger", "Nigeria", "other country"),
        ("Not identified", "Not identified", None),
        ("", "Russia", None),
        (None, "Russia", None),
    ],
)
def test_countries_are_read_however_written(ours, theirs, finding):
    [hit] = hits(
        [party("Miguel Dominguez", countries=[ours])], [party("Miguel A Dominguez", countries=[theirs])]
    )
    assert json.loads(hit["evidence"])["adjustments"].keys() - {"common name"} == {finding} - {None}


def test_another_country_clears_only_a_common_name_that_is_not_the_listed_one():
    def abroad(ours, theirs, *more):
        return is_hit(party(ours, countries=["GB", *more]), party(theirs, countries=["Mexico"]))

    assert not abroad("Jose Lopez", "Jose Francisco Lopez")
    assert abroad("Jose Lopez", "Jose Francisco Lopez", "MX")
    assert abroad("Jose Lopez", "Jose Francisco Lopez", "Mexican")
    assert abroad("Hussain Mohamed", "Muhammad Husayn")
    assert abroad("Lazar Ombrescu", "Lazar Petru Obmrescu")


@pytest.mark.parametrize(
    ("name", "country", "hit"),
    [
        ("Lazar Ombrescu", "ROU", True),
        ("Lazar Ombrescu", "Not identified", True),
        ("Lazar Ombrescu", "Panama", False),
        ("Evaristo Quintanal Ombrescu", "Panama", True),
    ],
)
def test_a_strict_list_needs_a_rarer_name_in_another_country(name, country, hit):
    assert is_hit(party(name, countries=["RO"]), party(name, countries=[country]), strict=True) == hit


def test_a_threshold_is_reached_exactly():
    records = [party("Lazar Ombrescu")], [party("Lazar Obmrescu")]
    [hit] = hits(*records)
    assert hits(*records, threshold=hit["score"]) == [hit]
    assert hits(*records, threshold=hit["score"] + 0.001) == []


def test_evidence_explains_the_best_names_without_their_values():
    subject = party("Terry Boswell", "Dave Brown", born="1948-05-03")
    [hit] = hits(
        [subject], [party("Ilse Velka", "Dave Braun", "Brown David", born="1948-05-03")], threshold=0.7
    )
    evidence = json.loads(hit["evidence"])
    assert (evidence["subject_name"], evidence["entry_name"]) == (1, 2)
    assert {"how": "nickname", "left": [0], "right": [1], "cost": 0.08} in evidence["words"]
    assert hit["score"] == pytest.approx(evidence["name"] + sum(evidence["adjustments"].values()))
    assert not any(value in hit["evidence"].lower() for value in ("dav", "brown", "1948"))


@both_ways
def test_empty_and_odd_records_hit_nothing(strict):
    odd = [{}, party(), party("", None), party("-", kind="trust"), party("a b " * 50_000, countries=[None])]
    listed = [party("Lazar Ombrescu")]
    for subjects, entries in (
        (odd, listed),
        (listed, odd),
        (odd[:4], odd[:4]),
        ([], listed),
        (listed, []),
        ([], []),
    ):
        assert screen(table(subjects), table(entries), lexicon(), strict=strict) == engine.HITS.empty_table()


def population(seed, count):
    """Records made of so few words that many resemble each other."""
    dice = Random(seed)
    words = "nord velka nordvelka nordvelca ali aly al abd abdul rahman abdulrahman ombrescu obmrescu l ltd trading"

    def name():
        return " ".join(dice.sample(words.split(), dice.randint(1, 4)))

    return [
        party(
            *(name() for _ in range(dice.randint(1, 2))),
            kind=dice.choice(["person", "person", "organisation", None]),
            born=dice.choice([None, None, "1961", "1961-07-09", "1990-02-11"]),
            weak_names=dice.choice([None, [name()]]),
            identifiers=dice.choice([None] * 8 + [["X4471902"]]),
            addresses=dice.choice([None, ["12 Harbour St"]]),
        )
        for _ in range(count)
    ]


@both_ways
def test_a_pair_depends_on_no_other_record(strict, monkeypatch):
    subjects, entries = population(1, 150), population(2, 40)
    together = hits(subjects, entries, strict=strict)
    by_entry = [
        hit | {"entry": n}
        for n, entry in enumerate(entries)
        for hit in hits(subjects, [entry], strict=strict)
    ]
    assert len(together) > 100
    assert together == sorted(by_entry, key=lambda hit: (hit["subject"], hit["entry"]))

    listed = PreparedList(table(entries), lexicon(), strict)
    alone = [
        hit | {"subject": n} for n in range(40) for hit in listed.screen(table([subjects[n]])).to_pylist()
    ]
    assert alone == [hit for hit in together if hit["subject"] < 40]

    monkeypatch.setattr(engine, "_PAIRS_AT_ONCE", 7)
    monkeypatch.setattr(index, "_PAIRS_AT_ONCE", 7)
    for kind in (engine.WordIndex, engine.NameIndex):
        monkeypatch.setattr(kind, "batch", 64)
    assert hits(subjects, entries, strict=strict) == together


def test_the_index_finds_what_comparing_every_pair_does_when_all_words_agree(monkeypatch):
    subjects, entries = population(3, 120), population(4, 60)
    indexed = {(hit["subject"], hit["entry"]): hit["score"] for hit in hits(subjects, entries)}

    def every_pair(self, records):
        ours, theirs = np.indices((len(records.owners), len(self._entries.owners))).reshape(2, -1)
        return ours, theirs, np.ones(len(ours))

    monkeypatch.setattr(engine.WordIndex, "candidates", every_pair)
    slow = {(hit["subject"], hit["entry"]): hit for hit in hits(subjects, entries)}
    assert all(score <= slow[pair]["score"] for pair, score in indexed.items())
    partial = re.compile("(extra|different) (words|first|middle|last)|one word|clipped")
    whole = {pair: hit["score"] for pair, hit in slow.items() if not partial.search(hit["evidence"])}
    assert len(whole) > 100
    assert whole == {pair: indexed.get(pair) for pair in whole}
