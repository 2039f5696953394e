import random
from datetime import date

import pytest

from fincrime_graph.review.differences import Record, marked, side_by_side


def bracketed(runs):
    return "".join(f"[{text}]" if is_marked else text for text, is_marked in runs)


def line(column, one, other, redactions=("show", "show")):
    records = [
        Record("customer", {column: value}, lambda _, how=how: how)
        for value, how in zip((one, other), redactions, strict=True)
    ]
    return side_by_side(*records)[0]


@pytest.mark.parametrize(
    ("column", "one", "other", "agreement"),
    [
        ("name", "Mi[r]a Okafor", "OKAFOR, Mi[n]a", "similar"),
        ("name", "J. Strauß [Jr]", "J[ohn] Strauß", "similar"),
        ("name", "Ana Lopez", "ANA  LOPEZ.", "same"),
        ("name", "[Ann] Lee", "[Bo] Lee", "different"),
        ("address", "Flat 2, 14 Mill Road", "Flat 14, 2 Mill Road", "reordered"),
        ("date_of_birth", "2004-0[7]-0[2]", "2004-0[2]-0[7]", "similar"),
        ("phone", "+44 1428 035972", "441428035972", "same"),
        ("email", "a[.]b@x.org", "ab@x.org", "similar"),
        ("country", "[AU]", "[AT]", "different"),
    ],
)
def test_the_characters_that_differ_are_marked(column, one, other, agreement):
    found = line(column, *(text.replace("[", "").replace("]", "") for text in (one, other)))
    assert (bracketed(found.left[0]), bracketed(found.right[0]), found.agreement) == (one, other, agreement)


@pytest.mark.parametrize(
    ("one", "other", "redactions", "agreement"),
    [
        ("****", "****", ("mask", "mask"), "hidden"),
        ("****", "****", ("last_four", "last_four"), "hidden"),
        ("****1111", "****1111", ("last_four", "last_four"), "partly"),
        ("****", "****", ("mask", "show"), "hidden"),
        ("d9fa", "d9fa", ("pseudonym", "pseudonym"), "same"),
        ("d9fa", "d9fb", ("pseudonym", "pseudonym"), "hidden"),
        (1977, 1978, ("year_only", "year_only"), "different"),
    ],
)
def test_redacted_values_claim_only_what_they_show(one, other, redactions, agreement):
    found = line("national_id", one, other, redactions)
    assert (found.agreement, found.left, found.right) == (
        agreement,
        [[(str(one), False)]],
        [[(str(other), False)]],
    )


@pytest.mark.parametrize(
    ("first", "last", "shown", "agreement"),
    [
        ("1962-07-08", "1962-07-08", "1962-07-08", "same"),
        ("1962-01-01", "1962-12-31", "1962", "partly"),
        ("1960-01-01", "1962-12-31", "1960 to 1962", "partly"),
        ("1962-08-01", "1962-08-31", "1962-0[8]-0[1] [to] [1962]-[08]-[31]", "different"),
    ],
)
def test_a_listed_birth_is_compared_as_the_period_that_it_means(first, last, shown, agreement):
    period = {"first": date.fromisoformat(first), "last": date.fromisoformat(last)}
    found = side_by_side(
        Record("customer", {"date_of_birth": date(1962, 7, 8)}, lambda _: "show"),
        Record("list_entry", {"birth_dates": ["as written"], "birth_periods": [period]}, lambda _: "show"),
    )[0]
    assert (bracketed(found.right[0]), found.agreement) == (shown, agreement)


def test_the_closest_of_several_values_are_compared():
    found = line("other_names", ["Zed Quill", "Ana Lopez"], ["Bo Ek", "ana lopez"])
    assert (found.agreement, bracketed(found.left[0]), len(found.left)) == ("same", "Ana Lopez", 2)


def test_marking_keeps_every_character():
    chance = random.Random(1)
    for _ in range(300):
        texts = ["".join(chance.choices("abİß 1-م\u202e", k=chance.randrange(12))) for _ in range(2)]
        runs = marked(*texts, chance.choice(["words", "places", "characters", "exact", "whole"]))
        assert ["".join(text for text, _ in side) for side in runs] == texts
