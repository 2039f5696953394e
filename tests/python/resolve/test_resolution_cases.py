"""Hard cases among an ordinary population, with default settings. The outcomes are model-labelled."""

import json
from pathlib import Path

import pytest

from fincrime_graph.synthetic import Bank
from resolution_support import Warehouse, keyed, ordinary

SIZES = (50, 2_000, 20_000)


def failures(file, size, folder):
    cases = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    records = [keyed(*case["records"], prefix=f"case{n}:") for n, case in enumerate(cases)]
    run = Warehouse(folder).run([record for group in (ordinary(size), *records) for record in group])
    wrong = []
    for case, group in zip(cases, records, strict=True):
        keys = [record["record_key"] for record in group]
        if not run.together(*keys) if case["expect"] == "together" else run.together(keys[0], keys[-1]):
            wrong.append(case["kind"])
    return wrong


@pytest.mark.parametrize("size", SIZES)
def test_the_shared_cases(shared, size, tmp_path):
    assert failures(shared / "cases/merging.jsonl", size, tmp_path) == []


@pytest.mark.parametrize("size", SIZES)
def test_more_cases_of_those_kinds(size, tmp_path):
    assert failures(Path(__file__).with_name("resolution_cases.jsonl"), size, tmp_path) == []


def test_thousands_of_copies_of_a_record_are_one_entity(tmp_path):
    copies = keyed(*[{"full_name": "Ada Quill", "date_of_birth": "1980-05-17", "phone": "2065550111"}] * 3000)
    assert (
        Warehouse(tmp_path).run(ordinary(2_000) + copies).together(*(copy["record_key"] for copy in copies))
    )


def test_a_branchs_details_on_many_records_do_not_teach_it_to_merge_households(tmp_path):
    branch = {
        "phone": "2065550100",
        "email": "branch@example.org",
        "address": "1 Bank Street",
        "postcode": "10001",
    }
    thin = {"date_of_birth": None, "national_id": None}
    records = [record | thin | (branch if n % 10 == 0 else {}) for n, record in enumerate(ordinary(4_000))]
    party = dict(zip(*Bank(4_000, seed=5).truth(0).to_pydict().values(), strict=True))
    merged = [match for match in Warehouse(tmp_path).run(records).matches if match["route"] == "auto"]
    right = [party[match["left_key"]] == party[match["right_key"]] for match in merged]
    assert sum(right) > 400
    assert sum(right) / len(right) > 0.9
