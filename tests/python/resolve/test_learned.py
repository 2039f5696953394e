"""The learned rule's fast paths against slow and obvious ones, and how it reads and grades values."""

import random
import re
from itertools import combinations

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from anyascii import anyascii
from rapidfuzz.distance import OSA

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.learned import candidates
from fincrime_graph.resolve.learned.field import BLANK, level_of, rarity_of
from fincrime_graph.resolve.learned.levels import SCALES
from fincrime_graph.resolve.learned.reading import Reader
from fincrime_graph.resolve.learned.spelling import FAR, Spellings
from fincrime_graph.resolve.learned.training import train
from fincrime_graph.resolve.matching.arrays import components
from fincrime_graph.resolve.matching.normalise import Words, letters, plain
from matching_support import seed
from names_support import load_name_seeds
from resolution_support import CUSTOMERS, counted, ordinary


def parties(records):
    """The first kind's parties, in the order given."""
    con = load_name_seeds(duckdb.connect())
    con.from_arrow(seed("party_attributes").to_arrow_table()).create("config.party_attributes")
    table = pa.Table.from_pylist(
        [record | {"record_key": str(n)} for n, record in enumerate(records)], CUSTOMERS
    )
    con.execute("create schema graph")
    con.from_arrow(table).select("*, record_key::int as node_id").create("graph.customer")
    return counted(con)[0].parties


def texts(rng, alphabet, count=400):
    return ["".join(rng.choices(alphabet, k=rng.randint(0, 9))) for _ in range(count)]


@pytest.mark.parametrize("most", [1, 2])
def test_no_near_pair_is_filtered_away(most):
    words = texts(random.Random(most), "abc1")
    ours, theirs = np.array(list(combinations(range(len(words)), 2)), np.int32).T
    exact = np.array([OSA.distance(words[a], words[b]) for a, b in zip(ours, theirs, strict=True)])
    assert np.array_equal(
        Spellings(pa.array(words)).edits(ours, theirs, most), np.where(exact <= most, exact, FAR)
    )


def test_folding_by_bytes_and_by_distinct_words_is_plain_folding():
    raw = texts(random.Random(0), "aB7 .'-,øЖ")
    sliced = pa.array([None, *raw, None]).slice(1)
    assert letters(sliced).to_pylist() == [*(re.sub("[^a-z0-9]", "", anyascii(t).lower()) for t in raw), None]
    assert Words.read(sliced).joined().equals(Words.split(plain(sliced)).joined())


@pytest.mark.parametrize("seed", range(5))
def test_components_are_those_of_a_flood_fill(seed):
    left, right = np.random.default_rng(seed).integers(0, 200, (2, 150), dtype=np.int32)
    expected = list(range(200))
    for _ in range(200):
        for a, b in zip(left, right, strict=True):
            expected[a] = expected[b] = min(expected[a], expected[b])
    assert components(200, left, right).tolist() == expected


def test_candidates_are_the_pairs_that_share_a_key():
    people = parties(ordinary(300))
    keys = [["identifier"], ["family_name", "postcode"]]
    found = candidates.find_candidates(people.terms(), keys)

    def share(part, a, b):
        lists = people.fields[part].held.lists
        return set(lists.expand(np.array([a]))[1]) & set(lists.expand(np.array([b]))[1])

    pairs = combinations(range(people.count), 2)
    expected = {pair for pair in pairs if any(all(share(part, *pair) for part in key) for key in keys)}
    assert set(zip(found.left, found.right, strict=True)) == expected != set()


def test_a_huge_block_is_refined_and_not_dropped():
    crowd = [{"phone": "2025550100", "given_name": f"name{n}"} for n in range(70_000)]
    people = parties([*crowd, crowd[123]])
    found = candidates.find_candidates(people.terms(), [["phone"]])
    pairs = set(zip(found.left, found.right, strict=True))
    # Among so many names, a few have the same hash.
    assert (123, 70_000) in pairs and len(pairs) < 10
    assert found.refined_records == 70_001


@pytest.mark.parametrize(
    ("attribute", "one", "other", "level"),
    [
        ("family_name", {"full_name": "Jan van der Berg"}, {"family_name": "Vanderberg"}, "same"),
        ("family_name", {"full_name": "KING, Dr. Anna"}, {"full_name": "Anna King"}, "same"),
        ("family_name", {"family_name": "García López"}, {"full_name": "Maria Garcia"}, "same"),
        ("family_name", {"full_name": "Ann Reed-Hale"}, {"full_name": "Ann Reed"}, "middle name"),
        ("given_name", {"full_name": "Юрий Желнов"}, {"given_name": "Yuri"}, "other spelling"),
        ("given_name", {"given_name": "Bill"}, {"full_name": "Mr William Holt, Jr."}, "nickname"),
        ("given_name", {"given_name": "W."}, {"given_name": "Walter"}, "initial"),
        ("given_name", {"full_name": "Ms O. Holt"}, {"given_name": "Olivia"}, "initial"),
        ("name_order", {"full_name": "Wei Zhang"}, {"full_name": "Zhang Wei"}, "swapped"),
        (
            "birth_date",
            {"date_of_birth": "1992-03-08"},
            {"date_of_birth": "1992-08-03"},
            "day and month swapped",
        ),
        (
            "birth_date",
            {"date_of_birth": "1974-01-01"},
            {"date_of_birth": "1974-09-20"},
            "same year, one partial",
        ),
        ("birth_date", {"date_of_birth": "1900-01-01"}, {"date_of_birth": "1900-01-01"}, None),
        ("identifier", {"national_id": "512-44-9071"}, {"other_identifiers": ["x", "512449071"]}, "same"),
        ("identifier", {"national_id": "512449071"}, {"national_id": "X4471902"}, None),
        ("phone", {"phone": "+44 7911 123456"}, {"phone": "07911 123456 ext. 2"}, "same"),
        ("address", {"address": "Flat 3, 14 Larch Road, Leeds"}, {"address": "14 Larch Rd Apt 3"}, "same"),
        ("address", {"address": "Flat 3, 14 Larch Road"}, {"address": "14 Larch Road"}, "same building"),
        ("address", {"address": "15 Larch Road"}, {"address": "14 Larch Road"}, "same street"),
        ("organisation_name", {"full_name": "Red Kite Ltd"}, {"full_name": "REDKITE LIMITED"}, "same"),
        ("organisation_name", {"full_name": "Pine Group Ltd"}, {"full_name": "Opal Group Ltd"}, "different"),
    ],
)
def test_levels(attribute, one, other, level):
    (outcome,) = parties([one, other]).compare(np.array([0]), np.array([1]))[attribute]
    assert (None if outcome == BLANK else SCALES[attribute].levels[level_of(outcome)].name) == level


def test_a_value_that_many_share_is_weak_evidence():
    phones = ["2025550100"] * 500 + ["2025550188"] * 12 + ["2025550177"] * 2
    people = parties([{"phone": phone, "given_name": f"name{n}"} for n, phone in enumerate(phones)])
    branch, office, own = people.compare(np.array([0, 500, 512]), np.array([1, 501, 513]))["phone"]
    assert branch == BLANK
    assert rarity_of(office) / 2 < 7 < 15 < rarity_of(own) / 2


def test_training_finds_how_many_duplicates_and_households_there_are():
    people = parties(ordinary(2000))
    keys = candidates.choose_keys(people.terms(), people.count)
    model = train(people, keys, candidates.find_candidates(people.terms(), keys))
    pairs = {name: 2**bits * people.count**2 / 2 / people.count for name, bits in model.priors.items()}
    # The generator makes about 0.16 duplicate pairs a record, and three times as many of relatives.
    assert 0.12 < pairs["same party"] < 0.21
    assert pairs["household"] > 2 * pairs["same party"]


def test_text_too_long_for_one_array_is_refused_not_cut_short():
    # This is how Arrow leaves a column of over 2 GB.
    rows = pa.table({"address_0": pa.chunked_array([["1 Dock Road"], ["2 Dock Road"]])})
    with pytest.raises(Refusal, match="2 person records of the pipeline main have over 2 GB"):
        Reader._population(None, "main", "person", rows)
