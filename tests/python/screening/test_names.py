"""The lexicon and the name score. The pairs in name_pairs.csv are invented and model-labelled."""

import csv
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fincrime_graph.names.compare import THRESHOLD, Comparer
from fincrime_graph.names.lexicon import Lexicon
from names_support import lexicon, load_name_seeds

with Path(__file__).with_name("name_pairs.csv").open(encoding="utf-8") as file:
    PAIRS = list(csv.DictReader(file))
WORDS = sorted({word for pair in PAIRS for word in f"{pair['left']} {pair['right']}".split()})
names = st.lists(st.sampled_from(WORDS) | st.text(max_size=5), max_size=6).map(" ".join)
kinds = st.sampled_from(["person", "organisation", None])
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.fixture(scope="module")
def comparer():
    return Comparer(lexicon())


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair['left']}|{pair['right']}")
def test_a_pair_gets_its_outcome_for_its_reason(comparer, pair):
    found = comparer.compare(pair["left"], pair["right"], pair["kind"] or None)
    assert (found.score >= THRESHOLD) == (pair["match"] == "yes")
    assert pair["how"] in [step.how for step in found.steps]


@seeded
@given(names, names, kinds)
def test_the_score_is_symmetric_and_its_evidence_adds_up(comparer, left, right, kind):
    found = comparer.compare(left, right, kind)
    assert found.score == comparer.compare(right, left, kind).score
    explained = max(0, 1 - sum(step.cost for step in found.steps)) if found.steps else 0
    assert found.score == pytest.approx(explained)
    for side in ("left", "right"):
        positions = [n for step in found.steps for n in getattr(step, side)]
        assert len(positions) == len(set(positions))


@seeded
@given(names, kinds)
def test_a_name_equals_itself(comparer, name, kind):
    assert comparer.compare(f"Velka {name}", f"VELKA {name}", kind).score == 1


@pytest.mark.parametrize("blank", ["", " ", "-", "..."])
def test_blanks_do_not_match(comparer, blank):
    assert comparer.compare(blank, blank).score == 0


def sounds(words):
    return lexicon().sounds(pa.array(words.split())).to_pylist()


@pytest.mark.parametrize(
    "words",
    [
        "yuriy iurii yuri jurij",
        "zhelnov jelnov zhelnoff",
        "mohamed muhammad mohammad",
        "philip filip",
        "mueller muller",
        "sergeyev sergeev",
        "abdullah abdallah",
        "abdulrahman abdurrahman abdelrahman",
    ],
)
def test_spellings_of_one_name_sound_the_same(words):
    assert len(set(sounds(words))) == 1


@pytest.mark.parametrize(
    "words", ["mira mina", "paul paula", "mario maria", "li lei", "zhu zhou yu jo", "11 1"]
)
def test_different_names_sound_different(words):
    assert len(set(sounds(words))) == len(words.split())


@seeded
@given(st.lists(st.none() | st.text("abcdehijklorsuyz1", max_size=8), max_size=8))
def test_words_sound_together_as_they_do_alone(words):
    alone = [None if word is None else lexicon().sound(word) for word in words]
    assert lexicon().sounds(pa.array(words, pa.string())).to_pylist() == alone


def test_nicknames_go_both_ways_in_any_spelling():
    words = pa.array(["william", "bill", "alexandr", "sasha", "velka"])
    found = lexicon().nickname_test(lexicon().sounds(words))(
        np.array([0, 1, 2, 0, 4, 0]), np.array([1, 0, 3, 3, 4, 0])
    )
    assert found.tolist() == [True, True, True, False, False, False]


@pytest.mark.parametrize(
    ("seed", "row", "left", "right", "kind"),
    [
        ("nicknames", {"name": "Tadhg", "nicknames": "Timothy"}, "Tadhg Velka", "Timothy Velka", "person"),
        (
            "words",
            {"kind": "legal_form", "word": "Cuideachta Teoranta"},
            "Velka Cuideachta Teoranta",
            "Velka",
            "vessel",
        ),
        (
            "sounds",
            {"stage": "sound", "written": "amh$", "read_as": "v$"},
            "Niamh Velka",
            "Niv Velka",
            "person",
        ),
    ],
)
def test_a_seed_row_teaches_the_comparison(comparer, seed, row, left, right, kind):
    con = load_name_seeds(duckdb.connect())
    con.execute(
        f"insert into config.{seed} ({', '.join(row)}, line) values ({'?, ' * len(row)} 9999)",
        [*row.values()],
    )
    assert comparer.compare(left, right, kind).score < THRESHOLD
    assert Comparer(Lexicon.read(con)).compare(left, right, kind).score >= THRESHOLD


def test_the_public_pairs(comparer, shared):
    kinds = {"Person": "person", "LegalEntity": None}
    with (shared / "data/name_pairs/cases.csv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file))
    truth = np.array([pair["is_match"] == "true" for pair in pairs])
    scores = [
        comparer.compare(p["name1"], p["name2"], kinds.get(p["schema"], "organisation")).score for p in pairs
    ]
    found = np.array(scores) >= THRESHOLD
    assert 2 * (truth & found).sum() / (truth.sum() + found.sum()) > 0.87
