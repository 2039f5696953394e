"""Hard cases among an ordinary population, with default settings. The outcomes are model-labelled."""

import json
from pathlib import Path

import pytest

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
