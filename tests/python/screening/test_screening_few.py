"""A few texts take a path of their own, which must give what they get among many."""

import csv

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from fincrime_graph.resolve.matching.arrays import FEW
from fincrime_graph.resolve.matching.hashes import hashed
from fincrime_graph.screening.engine import PreparedList
from fincrime_graph.screening.single import subject
from names_support import ROOT, lexicon


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(max_size=30), st.text("aabbcehklnosstuz19", max_size=25))
def test_a_text_alone_has_the_hash_and_sound_that_it_has_among_many(text, word):
    assert hashed(pa.array([text]))[0] == hashed(pa.array([text] * (FEW + 1)))[0]
    assert lexicon().sounds(pa.array([word]))[0] == lexicon().sounds(pa.array([word] * 200))[0]


def test_a_party_alone_has_the_hits_that_it_has_among_many():
    with (ROOT / "tests/python/screening/name_pairs.csv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file))
    names = [pair["left"] for pair in pairs]
    names += [f"{name} t/a Other Trade" for name in names[:10]] + ["Smith, Jr.", "Smith, John"]
    parties = pa.concat_tables(subject(None, [name], addresses=["12 Harbour Road"]) for name in names)
    entries = pa.concat_tables(subject(None, [pair["right"]], addresses=["12 Harbour Rd"]) for pair in pairs)
    lists = [PreparedList(entries, lexicon(), strict) for strict in (False, True)]
    together = [prepared.screen(parties).to_pylist() for prepared in lists]
    assert all(together)
    for row in range(len(parties)):
        read = {}
        for prepared, hits in zip(lists, together, strict=True):
            alone = prepared.screen_one(parties.slice(row, 1), 0.8, read).to_pylist()
            assert alone == [hit | {"subject": 0} for hit in hits if hit["subject"] == row]
