"""Input past a limit is refused by a process that has little memory and CPU time. This file is that process too."""

import gzip
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fincrime_graph.detect.fraud.labelled import read_labelled
from fincrime_graph.detect.fraud.model import Model
from fincrime_graph.detect.monitoring.rules import read_rules
from fincrime_graph.detect.stream.lines import read_lines
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import patterns, tokens

MEMORY, SECONDS_EACH = 2**29, 20
SELECT = "select account_id, transaction_id, ts from {{ ref('transactions') }}"
# Each member of a gzip file is a mebibyte of one line.
ENDLESS = gzip.compress(b"x" * 2**20, mtime=0) * 520


def replayed(folder, content):
    (folder / "in.gz").write_bytes(content)
    return [fault for batch in read_lines(folder / "in.gz", Decoder()) for fault in batch.faults]


def trained(folder, content):
    (folder / "in.jsonl.gz").write_bytes(content)
    return read_labelled(folder / "in.jsonl.gz", None)


def model(folder, size):
    with (folder / "own.onnx").open("wb") as file:
        file.truncate(size)
    return Model.read(folder / "own.onnx")


def rule(folder, text, file="models/monitoring/own.sql"):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(text)
    try:
        return read_rules(folder)
    finally:
        (folder / file).unlink()


def macro(folder, text):
    return rule(folder, text, "udfs/own.sql")


def cypher(_, query):
    return patterns.reach(tokens.read(query, []), {})


CASES = {
    "endless line": (replayed, ENDLESS, "larger than 65,536 bytes"),
    "deep message": (replayed, gzip.compress(b"[" * 60_000), "nested more than 32 deep"),
    "open strings": (replayed, gzip.compress(b"[" * 40 + b'"\\' * 30_000), "nested more than 32 deep"),
    "long line to train on": (trained, gzip.compress(b"x" * 70_000), "larger than 65,536 bytes"),
    "large model": (model, 2**32, "larger than 100 MB"),
    "long rule": (rule, "{% for a in range(99999) %}{% for b in range(99999) %}1,{% endfor %}{% endfor %}", "longer"),
    "large value": (rule, "{% set n = 10 ** 10 %}{{ 'x' * n }}", "its Jinja fails"),
    "deep rule": (rule, f"{SELECT} where {'(' * 20_000}true{')' * 20_000}", "nested too deeply"),
    "deep Jinja": (rule, "{{ " + "(" * 20_000 + "1" + ")" * 20_000 + " }}", "its Jinja fails"),
    "long look-back": (rule, "{{ config(meta={'look_back': '401 days'}) }}" + SELECT, "more than 400 days"),
    "dashes": (macro, f"{'-' * 200}\nselect 1", "every statement must be"),
    "deep macro": (macro, f"create macro f(x) as {'(' * 900}x{')' * 900}", "nested too deeply"),
    "long query": (cypher, "RETURN 1" + " + 1" * 25_000, "longer than 100,000"),
    "deep query": (cypher, "RETURN " + "[" * 40_000, "nested too deeply"),
    "open comments": (cypher, "RETURN " + "/* " * 30_000, "cannot be read"),
    "wide query": (cypher, "MATCH ()" + "--()" * 24_000 + " RETURN 1", "more than 1,000 nodes"),
}  # fmt: skip


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    # Not at the top, since the child does not have the tests' path.
    from dbt_project import DbtProject

    project = DbtProject(tmp_path_factory.mktemp("limits"))
    for shipped in project.root.glob("models/monitoring/*.sql"):
        shipped.unlink()
    ended = subprocess.run([sys.executable, __file__, project.root], capture_output=True, text=True)
    return dict(map(json.loads, ended.stdout.splitlines())), f"status {ended.returncode}: {ended.stderr}"


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_within_the_cap(outcomes, name):
    said, ending = outcomes
    assert CASES[name][2] in said.get(name, ""), ending


if __name__ == "__main__":
    # On top of what the imports have reserved, which grows with the number of cores.
    reserved = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (reserved + MEMORY,) * 2)
    for name, (read, given, _) in CASES.items():
        hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + SECONDS_EACH, hard))
        try:
            outcome = read(Path(sys.argv[1]), given)
        except Refusal as refusal:
            outcome = refusal
        print(json.dumps([name, str(outcome)[:500]]), flush=True)
