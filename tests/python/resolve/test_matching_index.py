"""The index and the vectorised scorer against scoring all pairs, one at a time, in fractions."""

import csv
import random
from fractions import Fraction
from itertools import combinations, product

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import JaroWinkler, Levenshtein

from fincrime_graph.resolve.matching import blocks, compare, index, search
from fincrime_graph.resolve.matching.keys import Grain, keys
from fincrime_graph.resolve.matching.rulesets import ONE
from matching_support import configured, graph, match, mistyped, on

MEASURES = {
    "exact": lambda a, b: Fraction(a == b),
    "levenshtein": lambda a, b: 1 - Fraction(Levenshtein.distance(a, b), max(len(a), len(b))),
    "jaro_winkler": lambda a, b: Fraction(JaroWinkler.similarity(a, b)).limit_denominator(10**6),
}
RULES = {
    "details": [
        on("name", 0.4, "levenshtein", threshold=0.75),
        on("city", 0.25, "jaro_winkler", threshold=0.9),
        on("phone", 0.2),
        on("gender", 0.15),
    ],
    "name": [on("name", 0.8, "levenshtein", threshold=0.85, role="required"), on("phone", 0.2)],
}


def slow_rule(rule, one, other):
    total = weight = 0
    for each in rule.comparisons:
        ours, theirs = one.get(each.source_attribute), other.get(each.target_attribute)
        similarity = MEASURES[each.method](ours, theirs) if ours and theirs else None
        agrees = similarity is not None and similarity * ONE >= each.threshold
        if each.required and not agrees:
            return 0
        weight += each.weight * (similarity is not None)
        total += each.weight * similarity if agrees else 0
    score = int(total / weight * ONE + Fraction(1, 2)) if total else 0
    return score if score >= rule.threshold else 0


def slow(seeds, pairs):
    [ruleset] = seeds.enabled()
    pick = {"max": max, "min": min}[ruleset.combine]
    scored = {(i, j): pick(slow_rule(rule, a, b) for rule in ruleset.rules) for (i, a), (j, b) in pairs}
    return {pair: score for pair, score in scored.items() if score >= ruleset.review_threshold}


def fast(seeds, **nodes):
    found, statistics = match(graph(**nodes), seeds)
    scores = {(int(pair["left_key"]), int(pair["right_key"])): pair["score"] * ONE for pair in found}
    assert len(scores) == len(found)
    return scores, statistics["mine"]


def people(seed, count):
    """Two records each of people with clashing names, with typos and blanks."""
    dice = random.Random(seed)
    words = ["".join(dice.choices("abcdehilorst", k=dice.randint(4, 8))) for _ in range(40)]
    records = []
    for _ in range(count // 2):
        person = {
            "name": dice.choice(words[:12]) + dice.choice(words),
            "city": dice.choice(words[:15]) + "ton",
            "phone": str(dice.randrange(1000, 1500)),
            "gender": dice.choice("fm"),
        }
        for _ in range(2):
            record = {key: value for key, value in person.items() if key == "name" or dice.random() > 0.15}
            for key in ("name", "name", "city"):
                if key in record and dice.random() < 0.3:
                    record[key] = mistyped(dice, record[key])
            records.append(record)
    return records


@pytest.mark.parametrize(("seed", "combine"), [(1, "max"), (2, "max"), (3, "min")])
def test_scores_equal_the_oracle_and_few_pairs_are_missed(seed, combine):
    records, seeds = people(seed, 400), configured(RULES, combine=combine)
    expected = slow(seeds, combinations(enumerate(records), 2))
    found, _ = fast(seeds, customer=records)
    assert found.items() <= expected.items()
    assert len(found) >= 0.99 * len(expected) > 100


def test_the_tighter_blocks_of_a_large_population_miss_few_pairs(monkeypatch):
    monkeypatch.setattr(index, "SMALL_POPULATION", 0)
    records, seeds = people(6, 400), configured(RULES)
    expected = slow(seeds, combinations(enumerate(records), 2))
    found, statistics = fast(seeds, customer=records)
    assert found.items() <= expected.items()
    assert len(found) >= 0.95 * len(expected) > 100
    assert statistics.candidates < 400 * 399 / 2


def test_two_node_types_against_the_oracle():
    records = people(4, 600)
    ours, theirs = (
        records[::2],
        [{"name": each["name"], "address": each.get("city")} for each in records[1::2]],
    )
    rules = {"r": [on("name", 0.6, "fuzzy"), on("city", 0.4, "fuzzy", target_attribute="address")]}
    seeds = configured(rules, target_type="derived_entity")
    expected = slow(seeds, product(enumerate(ours), enumerate(theirs)))
    found, _ = fast(seeds, customer=ours, derived_entity=theirs)
    assert found.items() <= expected.items()
    assert len(found) >= 0.98 * len(expected) > 100


def test_recall_on_real_names(shared):
    with (shared / "data/icij/2025/nodes-others.csv").open(encoding="utf-8") as file:
        names = [row["name"].strip() for row in csv.DictReader(file) if len(row["name"]) > 9]
    dice = random.Random(0)
    variants = [mistyped(dice, mistyped(dice, name)).strip() for name in names]
    rules = {"r": [on("name", 1, "fuzzy", threshold=0.85, normalise="verbatim")]}
    expected = {
        (i, j)
        for (i, a), (j, b) in product(enumerate(variants[:500]), enumerate(names))
        if Levenshtein.distance(a, b) * 100 <= 15 * max(len(a), len(b))
    }
    found, statistics = fast(
        configured(rules, target_type="external_entity"),
        customer=[{"name": name} for name in variants[:500]],
        external_entity=[{"name": name} for name in names],
    )
    assert found.keys() <= expected
    assert len(found) >= 0.97 * len(expected) > 300
    assert statistics.candidates < 0.1 * 500 * len(names)


def test_row_order_and_chunk_sizes_change_nothing(monkeypatch):
    records = [{"record_key": f"{n:03}"} | each for n, each in enumerate(people(5, 200))]
    seeds = configured(RULES, source_filter="gender = 'f'")
    expected = match(graph(customer=records), seeds)
    monkeypatch.setattr(blocks, "CHUNK_PAIRS", 70)
    monkeypatch.setenv("FCG_CHUNKS", "7")
    monkeypatch.setattr(compare, "VALUE_PAIRS", 30)
    monkeypatch.setattr(search, "JUDGED_PAIRS", 3)
    assert match(graph(customer=records[::-1]), seeds) == expected
    assert expected[0]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("abc", min_size=4, max_size=30), st.integers(0, 1000))
def test_values_one_edit_apart_share_a_key(text, seed):
    values = pa.array([text, mistyped(random.Random(seed), text)])
    for grain in (Grain.ENDS, Grain.PIECES, Grain.THIRDS, Grain.GAPS):
        owner, found = keys(values, grain)
        assert set(found[owner == 0]) & set(found[owner == 1])


def test_a_value_shared_by_70000_records_is_refined_not_dropped():
    records = [{"name": "nominee holder", "phone": str(10**6 + n)} for n in range(70_000)]
    records += [records[7], {"name": "nominee holder"}]
    rules = {"r": [on("name", 0.6, "fuzzy", role="required"), on("phone", 0.4)]}
    found, statistics = fast(configured(rules), customer=records)
    assert list(found) == [(7, 70_000)]
    assert (statistics.oversized_blocks, statistics.oversized_records) == (1, 70_002)
    assert statistics.unresolved_records == 1
    assert statistics.candidates < 100


def test_the_shipped_rules_withstand_70000_identical_records():
    same = {"name": "Nominee Holder", "address": "1 Harbour Road"}
    found, statistics = match(graph(customer=[same] * 2, external_entity=[same] * 70_000))
    assert found == []
    assert statistics["customer_icij_name"].unresolved_records == 70_002


def test_an_empty_side_is_counted():
    found, statistics = fast(
        configured({"r": [on("name", 1)]}, target_type="derived_entity"), customer=people(0, 10)
    )
    assert (found, statistics.source_records, statistics.target_records, statistics.candidates) == (
        {},
        10,
        0,
        0,
    )


def test_a_long_list_is_cut_short_and_counted():
    many = {"name": "anna", "other_names": [f"name {n}" for n in range(20_000)]}
    found, statistics = fast(configured({"r": [on("name|other_names", 1, "fuzzy")]}), customer=[many, many])
    assert (list(found), statistics.long_list_records) == ([(0, 1)], 2)
