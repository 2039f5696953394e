"""What the shipped weighted rulesets do with the kinds of pair that matchers get wrong."""

import csv
import json
from collections import Counter
from decimal import Decimal

import pytest

from matching_support import graph, match
from resolution_support import seeds_with

WEIGHTED = seeds_with(customer_customer_weighted={"enabled": True})
HOME = {"address": "8 Tern Close", "postcode": "55120", "phone": "6125550188"}
BORN = {"date_of_birth": "1984-02-11"}
FIRM = {"customer_type": "organisation", "address": "3 Quay Street"}


def route(pair):
    return "auto" if (pair["conclusive_score"] or 0) >= Decimal("0.8") else "review"


def routes(**nodes):
    return {pair["ruleset"]: route(pair) for pair in match(graph(**nodes), WEIGHTED)[0]}


@pytest.mark.parametrize(
    ("shared_values", "one", "other", "expected"),
    [
        (HOME | BORN, "Nora Quillfeather", "QUILLFEATHER, Mrs Nora J.", "auto"),
        (HOME | BORN | {"given_name": "Nora"}, "Nora Quillfeather", "Nora Quilfeather", "auto"),
        (BORN | {"national_id": "71-4402"}, "Nora Quillfeather", "Norra Quillfeather", "auto"),
        (FIRM, "Red Kite Freight Limited", "REDKITE FREIGHT LTD.", "auto"),
        (HOME | BORN, "Lena Quillfeather", "Lara Quillfeather", "review"),
        (HOME | BORN, "Wang Wei", "Wang Wen", "review"),
        (HOME, "Daniel Quillfeather", "Daniela Quillfeather", "review"),
        (HOME, "Otto Quillfeather Sr", "Otto Quillfeather Jr", "review"),
        (HOME, "Otto A Quillfeather", "Otto B Quillfeather", "review"),
        (HOME, "Otto Quillfeather", "Otto Quillfeather LLC", "review"),
        (FIRM, "Ashgrove Credit Fund LP", "Ashgrove Credit Fund II LP", "review"),
        (FIRM, "Ashgrove Credit Fund LP", "Ashgrove Credit Fund B LP", "review"),
        (FIRM, "Ashgrove North Holdings Ltd", "Ashgrove South Holdings Ltd", "review"),
        (BORN, "Nora Quillfeather", "Nora Quillfeather", "review"),
        ({}, "Nora Quillfeather", "Nora Quillfeather", "review"),
        (HOME, "Nora Lund", "Otto Lund", None),
    ],
)
def test_two_customers(shared_values, one, other, expected):
    found = routes(customer=[shared_values | {"name": one}, shared_values | {"name": other}])
    assert found.get("customer_customer_weighted") == expected


def test_a_customer_against_counterparties_and_the_leaks():
    customer = [{"name": "Nora Quillfeather", "city": "Eagan"} | HOME]
    same = [{"name": "NORA QUILLFEATHER", "address": "8 Tern Cl, Eagan 55120"}]
    assert routes(
        customer=customer, derived_entity=same * 2, external_entity=same, external_address=same
    ) == {
        "customer_derived": "auto",
        "derived_derived": "auto",
        "customer_icij_name": "auto",
        "customer_icij_address": "auto",
        "customer_icij_entity_address": "review",
    }
    name_alone, next_door = [{"name": "Quillfeather, Nora"}], [{"address": "9 Tern Cl, Eagan 55120"}]
    found = routes(
        customer=customer, derived_entity=name_alone, external_entity=name_alone, external_address=next_door
    )
    assert found == {"customer_derived": "review", "customer_icij_name": "review"}


def test_a_common_name_alone_is_no_match():
    smiths = [{"name": "John Smith"}] * 40
    assert routes(customer=smiths, derived_entity=smiths, external_entity=smiths) == {}


def test_no_hard_case_that_belongs_apart_is_automatic_and_the_rest_are_found(shared):
    for line in (shared / "cases/merging.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        ends = [
            each | {"name": each.get("full_name") or f"{each['given_name']} {each['family_name']}"}
            for each in (case["records"][0], case["records"][-1])
        ]
        found = routes(customer=ends).get("customer_customer_weighted")
        assert found != "auto" if case["expect"] == "apart" else found, case["kind"]


def test_febrl(shared):
    with (shared / "data/febrl3/dataset3.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    customers = [
        row
        | {
            "name": f"{row['given_name']} {row['surname']}",
            "address": f"{row['street_number']} {row['address_1']}",
            "national_id": row["soc_sec_id"],
        }
        for row in rows
    ]
    person = [row["rec_id"].split("-")[1] for row in rows]
    true_pairs = sum(n * (n - 1) // 2 for n in Counter(person).values())
    found, _ = match(graph(customer=customers), WEIGHTED)
    outcomes = Counter((route(p), person[int(p["left_key"])] == person[int(p["right_key"])]) for p in found)
    assert outcomes["auto", False] <= 0.001 * outcomes["auto", True]
    assert outcomes["auto", True] >= 0.6 * true_pairs
    assert outcomes["auto", True] + outcomes["review", True] >= 0.9 * true_pairs
