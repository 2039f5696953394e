"""`fcg explain` names the stage that lost a pair, and agrees with what was published."""

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.resolution.explain import explain
from resolution_support import Warehouse, ordinary, seeds_with

HOME = {"address": "8 Tern Close", "postcode": "55120", "phone": "6125550188"}
NORA = HOME | {"full_name": "Nora Quillfeather", "date_of_birth": "1984-02-11"}
MILL = {"address": "2 Mill Lane", "postcode": "70311", "phone": "5045550121"}
RECORDS = {
    "nora": NORA,
    "nora again": NORA | {"full_name": "QUILLFEATHER, Nora"},
    "filtered": NORA | {"occupation": "test record"},
    "her firm": HOME | {"full_name": "Nora Quillfeather Ltd"},
    "her lodger": HOME | {"full_name": "Tobias Okonjo"},
    "stranger": {"full_name": "Xavier Zub"},
    "father": MILL | {"full_name": "Otto Brandvold Sr"},
    "son": MILL | {"full_name": "Otto Brandvold Jr"},
    "either": MILL | {"full_name": "Otto Brandvold"},
    "name": {"full_name": "Ysolde Fenwright"},
    "namesake": {"full_name": "Ysolde Fenwright"},
}
COUNTERPARTIES = [
    {"record_key": "payee", "name": "NORA QUILLFEATHER", "address": "8 Tern Cl"},
    {"record_key": "elsewhere", "name": "Nora Quillfeathers", "address": "510 Canal Street"},
]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    only = dict.fromkeys(["source_filter", "target_filter"], "occupation is distinct from 'test record'")
    return Warehouse(tmp_path_factory.mktemp("explain")).run(
        ordinary(300) + [record | {"record_key": key} for key, record in RECORDS.items()],
        seeds=seeds_with(customer_customer=only, customer_derived={"source_filter": "phone is not null"}),
        others={"derived_entity": COUNTERPARTIES, "external_address": [{"record_key": "place"}]},
    )


@pytest.mark.parametrize(
    ("one", "other", "ruleset", "expected"),
    [
        ("nora again", "nora", "customer_customer", "route auto, accepted"),
        ("nora", "her firm", "customer_customer", "(different kinds)"),
        ("nora", "filtered", "customer_customer", "(filter)"),
        ("nora", "stranger", "customer_customer", "(no shared key)"),
        ("nora", "her lodger", "customer_customer", "(score)"),
        ("father", "son", "customer_customer", "(veto): different generations"),
        ("name", "namesake", "customer_customer", "(name alone)"),
        ("either", "son", "customer_customer", "(torn)"),
        ("payee", "nora", "customer_derived", "route auto, accepted"),
        ("nora", "elsewhere", "customer_derived", "name_and_address fails: the required address differs"),
        ("stranger", "payee", "customer_derived", "No match (filter)"),
        ("payee", "elsewhere", "derived_derived", "No match (score)"),
        ("payee", "place", "No match", "No enabled ruleset"),
    ],
)
def test_the_stage_is_named(bank, one, other, ruleset, expected):
    assert expected in " ".join(bank.explain(one, other)[ruleset].lines)


def test_scores_are_those_published_and_merges_are_in_order(bank):
    learned = [match for match in bank.matches if match["ruleset"] == "customer_customer"]
    for match in sorted(learned, key=lambda match: match["score"])[:8]:
        *_, contributions = bank.explain(match["left_key"], match["right_key"]).values()
        assert float(contributions.lines[0].split()[1].rstrip(":")) == pytest.approx(match["score"], abs=3e-6)
    [(one, other, records)] = bank.query(
        """select min(record_key), max(record_key), count(*) from resolution.entity_members
        group by entity_id order by 3 desc, 1 limit 1"""
    )
    steps = [row["step"] for row in bank.explain(one, other)["One entity"].rows]
    assert steps == list(range(1, records)) != [1]


def test_a_screening_hit_is_shown_either_way_round(bank):
    with bank.open() as draft:
        draft.write_view(
            "matching.screening_hits",
            """select 'nora' as record_key, 'place' as list_key, 'ofac' as list, 'sanctions' as category, 0.9 as score,
            'review' as route, 'pending' as status, '{"adjustments":{"birth year":0.06}}' as evidence""",
        )
        *_, hit = explain(draft.con, "place", "nora")
    assert hit.title == "Screening against ofac (sanctions)"
    assert hit.rows == [{"evidence": "adjustments", "value": "birth year 0.06"}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [(("nora", "x' or true --"), "The second key is not"), (("nora", "nora"), "the same")],
)
def test_mistakes_get_a_message(bank, keys, message):
    with pytest.raises(Refusal, match=message):
        bank.explain(*keys)
