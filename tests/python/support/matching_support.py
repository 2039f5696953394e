"""Runs the matching library on a bare DuckDB connection, with the shipped seeds or a test's own."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import yaml

from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.resolve.matching.checks import problems
from fincrime_graph.resolve.matching.engine import Population, Statistics, read_pairs, write_found
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.rulesets import Seeds
from fincrime_graph.resolve.matching.search import PAIRS, Search
from fincrime_graph.run.seeds import Column
from fincrime_graph.storage.warehouse.scratch import ScratchRows

SEEDS = Path(__file__).parents[3] / "seeds" / "matching"
DECLARED = {
    seed["name"]: seed["columns"] for seed in yaml.safe_load((SEEDS / "_matching.yml").read_text())["seeds"]
}
PROPERTIES = {
    "customer": "name given_name family_name customer_type date_of_birth gender national_id phone email "
    "address city postcode other_names other_addresses other_phones other_emails other_identifiers",
    "derived_entity": "name address other_names other_addresses",
    "external_entity": "name former_name original_name address",
    "external_address": "address",
}


def seed(name, rows=None):
    """A seed's rows with their types and defaults: the shipped ones, or those given."""
    columns = [Column(c["name"], c["data_type"], c.get("config", {}).get("meta", {})) for c in DECLARED[name]]
    if rows is None:
        text = read_rows(SEEDS / f"{name}.csv", [column.name for column in columns])
    else:
        cells = {c.name: [str(row[c.name]) if c.name in row else None for row in rows] for c in columns}
        text = pa.table(cells, pa.schema(dict.fromkeys(cells, pa.string())))
        text = text.append_column("line", pa.array(range(2, len(rows) + 2), pa.int64()))
    values = ", ".join(f'{column.value} as "{column.name}"' for column in columns)
    for absent in {column.name for column in columns} - set(text.column_names):
        text = text.append_column(absent, pa.nulls(len(text), pa.string()))
    return duckdb.from_arrow(text).select(f"{values}, line")


@cache
def normaliser():
    return Normaliser(seed("words").to_arrow_table(), seed("placeholders").to_arrow_table())


@cache
def shipped():
    return Seeds.read(seed("rulesets"), seed("rules"), seed("comparisons"))


def configured(rules, rule=None, **ruleset):
    """One ruleset, `mine`, from each rule's name and comparisons. `rule` has settings for all the rules."""
    mine = {"ruleset": "mine"}
    return Seeds.read(
        seed("rulesets", [mine | {"source_type": "customer", "target_type": "customer"} | ruleset]),
        seed("rules", [mine | {"rule": name} | (rule or {}) for name in rules]),
        seed("comparisons", [mine | {"rule": name} | each for name in rules for each in rules[name]]),
    )


def on(attribute, weight, method="exact", **more):
    return {"source_attribute": attribute, "weight": weight, "method": method} | more


def mistyped(dice, text):
    at = dice.randrange(len(text))
    return text[:at] + dice.choice(["", dice.choice("qz"), text[at] * 2]) + text[at + 1 :]


def graph(**records):
    """A connection with these nodes. A record's key is its position unless it has one."""
    con = duckdb.connect(config={"threads": 1})
    con.execute("create schema graph")
    for node_type, names in PROPERTIES.items():
        kinds = {name: pa.list_(pa.string()) if "other_" in name else pa.string() for name in names.split()}
        rows = [
            {"node_id": n, "record_key": f"{n:06}"} | row for n, row in enumerate(records.get(node_type, []))
        ]
        schema = pa.schema({"node_id": pa.int64(), "record_key": pa.string()} | kinds)
        con.from_arrow(pa.Table.from_pylist(rows, schema)).create(f"graph.{node_type}")
    return con


def score_rulesets(con, rulesets, normaliser, file):
    """The pairs that reach review, kept beside `file`, and each ruleset's statistics, with no stored index."""
    population = Population(con, rulesets, normaliser)
    statistics = {each.name: Statistics(each.name, *population.sizes(each)) for each in rulesets}
    writer = ScratchRows(con, file, PAIRS)
    for ruleset, pairing in population.pairings([r for r in rulesets if all(population.sizes(r))]):
        search = Search(ruleset, pairing)
        statistics[ruleset.name] = write_found(population, search, search.find(), writer)
    return read_pairs(con, writer), list(statistics.values())


def match(con, seeds=None):
    """The scored pairs as dictionaries, and each ruleset's statistics."""
    seeds = seeds or shipped()
    assert problems(con, seeds) == []
    with TemporaryDirectory() as folder:
        pairs, statistics = score_rulesets(con, seeds.enabled(), normaliser(), Path(folder, "pairs.parquet"))
        found = pairs.order("ruleset, left_key, right_key").to_arrow_table().to_pylist()
    for pair in found:
        pair["evidence"] = json.loads(pair["evidence"])
    return found, {each.ruleset: each for each in statistics}
