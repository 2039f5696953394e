"""What a score means, on pairs small enough to work out by hand."""

from decimal import Decimal

import pyarrow as pa
import pytest

from fincrime_graph.resolve.matching.normalise import WAYS
from matching_support import DECLARED, configured, graph, match, normaliser, on

ANNA = {"name": "anna", "phone": "1", "email": "a", "city": "x"}


def scores(records, rules, **settings):
    found, _ = match(graph(customer=records), configured(rules, **settings))
    return [(str(pair["score"].normalize()), pair["conclusive_score"] is not None) for pair in found]


@pytest.mark.parametrize(
    ("method", "one", "other", "expected"),
    [
        ("jaro_winkler", "crate", "crat", ["0.96"]),
        ("jaro_winkler", "crate", "atcr", []),
        ("jaro_winkler", "mes", "messi", ["0.906667"]),
        ("levenshtein", "arrow", "arow", ["0.8"]),
        ("fuzzy", "arrow", "arow", ["0.8"]),
        ("exact", "arrow", "arow", []),
    ],
)
def test_textbook_values(method, one, other, expected):
    rules = {"r": [on("name", 1, method, threshold=0.1)]}
    found = scores([{"name": one}, {"name": other}], rules, review_threshold=0.1)
    assert [score for score, _ in found] == expected


def test_thresholds_compare_exactly():
    rules = {"r": [on("name", 0.7), on("phone", 0.1), on("email", 0.2)]}
    assert scores([ANNA, ANNA | {"email": "b"}], rules, review_threshold=0.8) == [("0.8", True)]
    thirds = {"r": [on("phone", 0.7), on("name", 0.3, "levenshtein", threshold=0.3)]}
    assert scores([ANNA | {"name": "abc"}, ANNA | {"name": "ayz"}], thirds, review_threshold=0.8) == [
        ("0.8", True)
    ]


def test_a_comparison_below_its_threshold_scores_nothing():
    rules = {"r": [on("phone", 0.7), on("name", 0.3, "levenshtein", threshold=0.8)]}
    assert scores([ANNA, ANNA | {"name": "anne"}], rules) == [("0.7", True)]


def test_a_rule_below_its_threshold_does_not_count():
    rules = {"r": [on("name", 0.75), on("phone", 0.25)]}
    assert scores([ANNA, ANNA | {"phone": "2"}], rules, rule={"threshold": 0.75}) == [("0.75", True)]
    assert scores([ANNA, ANNA | {"phone": "2"}], rules, rule={"threshold": 0.76}) == []


@pytest.mark.parametrize("blank", [None, "", "  ", "N/A", "Unknown", "-"])
def test_a_blank_renormalises_and_little_weight_is_not_conclusive(blank):
    rules = {"r": [on("name", 0.5), on("phone", 0.5)]}
    assert scores([ANNA, ANNA | {"phone": blank}], rules) == [("1", False)]
    assert scores([{"name": blank, "phone": blank}] * 2, rules) == []


def test_max_takes_the_best_rule_and_min_the_worst():
    rules = {"a": [on("email", 1)], "b": [on("city", 0.75), on("phone", 0.25)]}
    pair = [ANNA, ANNA | {"phone": "2"}]
    assert scores(pair, rules) == [("1", True)]
    assert scores(pair, rules, combine="min") == [("0.75", True)]
    assert scores(pair, rules, combine="min", rule={"threshold": 0.8}) == []
    assert scores([ANNA, {"email": "a"}], rules, combine="min") == [("1", False)]


def test_a_thin_rule_does_not_lend_its_score_to_a_conclusive_one():
    rules = {"thin": [on("name", 0.5), on("gender", 0.5)], "full": [on("city", 0.75), on("phone", 0.25)]}
    [pair], _ = match(graph(customer=[ANNA, ANNA | {"phone": "2"}]), configured(rules))
    assert (pair["score"], pair["conclusive_score"]) == (1, Decimal("0.75"))


def test_roles_and_review_only():
    differing = [ANNA, ANNA | {"phone": "2"}]
    assert scores(differing, {"r": [on("email", 1), on("phone", 0, role="guard")]}) == [("1", False)]
    assert scores(differing, {"r": [on("email", 1), on("gender", 0, role="guard")]}) == [("1", True)]
    assert scores(differing, {"r": [on("email", 1), on("gender", 0, role="required")]}) == []
    assert scores(differing, {"r": [on("email", 1)]}, rule={"review_only": True}) == [("1", False)]


def test_names_alone_are_never_automatic():
    rules = {"r": [on("name", 0.9), on("phone", 0.1)]}
    assert scores([ANNA, ANNA], rules) == [("1", True)]
    assert scores([ANNA, {"name": "anna"}], rules) == [("1", False)]
    assert scores([ANNA, ANNA], {"r": [on("name", 1)]}) == [("1", False)]
    assert scores([ANNA, ANNA], {"r": [on("name", 1)]}, min_compared_weight=0) == [("1", True)]


def test_a_common_value_is_a_blank():
    seeds = configured({"r": [on("name", 1, common_above=2)]})
    found, statistics = match(graph(customer=[ANNA] * 3 + [{"name": "bea"}] * 2), seeds)
    assert [pair["left_key"] for pair in found] == ["000003"]
    assert statistics["mine"].common_value_records == 3


def test_the_best_pair_of_values_counts():
    records = [{"name": "anna", "other_names": ["arrow", None]}, {"name": "arow", "other_names": ["zed"]}]
    assert scores(records, {"r": [on("name|other_names", 1, "fuzzy")]}) == [("0.8", False)]


def test_joined_properties_need_their_first_part():
    rules = {"r": [on("address+city", 1)]}
    assert scores([{"address": "1 Elm", "city": "York"}, {"address": "1 Elm, York"}], rules) == [("1", True)]
    assert scores([{"address": "unknown", "city": "York"}] * 2 + [{"city": "York"}] * 2, rules) == []


def test_sides_that_differ_within_one_type_give_each_pair_once():
    records = [ANNA | {"city": "y"}, ANNA, ANNA, ANNA | {"city": "y"}]
    found, _ = match(
        graph(customer=records), configured({"r": [on("name", 1)]}, source_filter="city = 'x' -- c")
    )
    keys = [(int(pair["left_key"]), int(pair["right_key"])) for pair in found]
    assert keys == [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]


def test_evidence_adds_up_and_holds_no_values():
    rules = {"r": [on("name", 0.5, "fuzzy"), on("city", 0.3), on("phone", 0.2), on("email", 0, role="guard")]}
    records = [{"name": name, "city": "york", "email": name} for name in ("arrow", "arow")]
    [pair], _ = match(graph(customer=records), configured(rules))
    [rule] = pair["evidence"]["rules"]
    assert (rule["score"], rule["compared_weight"], rule["held_by"]) == (0.875, 0.8, ["guard"])
    assert [(c["source"], c["similarity"], c["contribution"]) for c in rule["comparisons"]] == [
        ("name", 0.8, 0.5),
        ("city", 1, 0.375),
        ("phone", None, 0),
        ("email", 0, 0),
    ]
    assert "york" not in str(pair) and "arow" not in str(pair)


@pytest.mark.parametrize(
    ("way", "raw", "expected"),
    [
        ("verbatim", " Åsa-1 ", {"Åsa-1"}),
        ("text", "  Łucja  SØRBØ-O'Neil", {"lucja sorbo oneil"}),
        ("text", "1900-01-01", set()),
        ("name", "OKONJO, Dr. Tobias M.", {"okonjo tobias m", "okonjo tobias"}),
        ("name", "Fiduciary Int.Ltd", {"fiduciary int"}),
        ("name", "Sa Prime S.A.", {"sa prime", "prime sa"}),
        ("name", "THE BEARER", set()),
        ("name_words", "J.", set()),
        ("name_marks", "Corvane Fund II Limited", {"ii ltd"}),
        ("name_marks", "Ann B Lee", {"none"}),
        ("name_initials", "Ann B. Lee", {"b"}),
        ("address", "Flat 3, 14 Larch Road", {"14larchrdapt3"}),
        ("address_numbers", "10500 Elm St Apt 4b, Troy 48083", {"10500 4b"}),
        ("identifier", "ab 12-3", {"ab123"}),
        ("identifier", "999-99-9999", set()),
        ("phone", "+44 7911 123456 ext. 12", {"911123456"}),
        ("phone", "(000) 000-0000", set()),
        ("email", " YZ@Example.org", {"yz@example.org"}),
        ("email", "declined", set()),
    ],
)
def test_normalising(way, raw, expected):
    assert {form[0].as_py() for form in normaliser().forms(way, pa.array([raw]))} - {None} == expected


def test_the_seed_offers_every_way_to_normalise():
    [column] = (each for each in DECLARED["comparisons"] if each["name"] == "normalise")
    assert column["config"]["meta"]["values"] == list(WAYS)
