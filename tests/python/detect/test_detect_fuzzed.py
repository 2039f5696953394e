"""Whatever is given to the parsers of messages, rules, models and Cypher, they read it or refuse it."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest

from dbt_project import DbtProject
from fincrime_graph.detect.fraud.model import SHIPPED, Model
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.reading import checked_rules
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.regular import read_regular
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import patterns, tokens
from mutations import mutants

ODD = [
    *"\0\t\n\r\\'\"`()[]{},.:;-+*/$%|<>=é٣²１\u2028\ufeff",
    *("0", "-0", "1e999", "9" * 30, "9" * 5000, "null", "NaN", "--", "/*", "*/", "//", "..", "\\u0000", "\\ud800"),
]  # fmt: skip
MESSAGES = [
    json.dumps({"ts": ts, "account_id": "A", "transaction_id": 7, "amount": amount} | more)
    for ts, amount, more in [
        ("2024-02-29T23:59:59.5Z", -12.5, {"lat": 51.5, "lon": -0.1, "transaction_id": "T"}),
        ("2024-01-01 10:00:00+02:00", "1,234.50", {"lat": "51,5", "currency": "gbp"}),
        (1704067200123, "(1.234,5)", {"schema_version": 1, "tags": [{"a": None}]}),
        ("31-DEC-2024 11:00 PM", "1e2", {"counterparty_name": " Zoë "}),
    ]
]
QUERIES = [
    "MATCH (a:customer {record_key: $key})-[t:transaction|has_account]->(b) RETURN * LIMIT 10",
    "MATCH p = (a)-[* SHORTEST 1..3 (e, n | WHERE n.x <> 'y')]-(b:`case`) RETURN length(p), properties(nodes(p), 'a')",
    "MATCH (a), (b) WHERE a.n IN [1, 2.5e3] AND a.d >= date('2024-01-01') AND b.s STARTS WITH \"x\\n\" RETURN a.n",
    "UNWIND [1] AS x WITH DISTINCT x OPTIONAL MATCH (c)<--(d) WHERE NOT EXISTS { MATCH (c)-[e*0..]-() } RETURN type(e)",
    "MATCH (a) /* note */ RETURN CASE WHEN a.end = true THEN {k: 1} END ORDER BY a.x // end\nUNION RETURN 1;",
]
RULES = [
    "{{ config(meta={'look_back': '10 minutes', 'severity': 'low'}) }}\n"
    + re.sub(r"\bT\b", "{{ ref('transactions') }}", sql)
    for sql in re.split(r"(?m)^-- \w+: .*\n", Path(__file__).with_name("monitoring_rules.txt").read_text())[
        1:
    ]
] + [
    "{% set least = var('absent', 5) %}{% for n in range(2) %}{% if n %} union all {% endif %}"
    "select account_id, transaction_id, ts from {{ ref('transactions') }} where {{ is_online('channel') }} "
    "and amount < {{ least * n }}{% endfor %}"
] * 8
MACROS = [
    "-- Twice.\ncreate or replace macro doubled(x, y := 2) as y * x; /* and */ create function one() as (1);"
]


def test_messages(seed=0, count=400):
    decoder = Decoder()
    values = [text.encode() for text in mutants(MESSAGES, ODD, seed, count)]
    decoded = decoder.decode(values)
    rows = dict(zip(decoded.positions.tolist(), decoded.events.to_pylist(), strict=True))
    assert sorted([*rows, *dict(decoded.faults)]) == list(range(count)) and rows
    for position, value in enumerate(values):
        if b"\n" not in value and (events := read_regular(value, decoder)) is not None:
            assert events.to_pylist() == [rows.get(position)], value


def test_cypher_that_is_written_out_again_has_the_tokens_that_were_checked(seed=0, count=2000):
    def flat(found):
        return [(each.kind, each.text) for each in tokens.walk(found)]

    taken = 0
    for query in mutants(QUERIES, ODD, seed, count):
        try:
            checked = tokens.read(query, ["customer", "case"])
            patterns.reach(checked, {"key": "k"})
        except Refusal:
            continue
        assert flat(tokens.read(tokens.written(checked), ["customer", "case"])) == flat(checked), query
        taken += 1
    assert taken > count / 10


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return DbtProject(tmp_path_factory.mktemp("fuzzed"))


def accepted(folder, seed, count):
    path = folder.write("models/monitoring/fuzzed.sql", "")
    files = ProjectFiles(folder.root)
    for text in mutants(RULES, ODD, seed, count):
        path.write_text(text)
        with suppress(Refusal):
            yield from checked_rules(files, Functions(), ["fuzzed"])


def test_rules(folder):
    assert 0 < len(list(accepted(folder, 0, 150))) < 150


def test_macros(folder, seed=0, count=100):
    path, taken = folder.write("udfs/fuzzed.sql", ""), 0
    files, con = ProjectFiles(folder.root), duckdb.connect()
    for text in mutants(MACROS, ODD, seed, count):
        path.write_text(text)
        with suppress(Refusal):
            Functions.read(files).create(con)
            taken += 1
    assert 0 < taken < count


def test_models(seed=0, count=20):
    dice, good, refused = random.Random(seed), SHIPPED.read_bytes(), 0
    for _ in range(count):
        # The graph's outline and its notes lie at the file's ends.
        at = dice.choice([dice.randrange(400), len(good) - dice.randrange(1, 800), dice.randrange(len(good))])
        try:
            Model(good[:at] + dice.randbytes(1) + good[at + 1 :], "fuzzed")
        except Refusal:
            refused += 1
    assert refused
