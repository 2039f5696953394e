"""Finds what is wrong across the rows of the matching seeds. The seed loader has checked each cell's type."""

from collections.abc import Iterable, Iterator

from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching import filters
from fincrime_graph.resolve.matching.pipelines import listed
from fincrime_graph.resolve.matching.rulesets import ONE, Row, Seeds, alternatives, millionths, node_types

NodeTypes = dict[str, dict[str, str]]
# Twenty thousand records, each against every other: past this a block is all pairs by another name.
MOST_BLOCK_PAIRS = 200_000_000


def problems(con: DuckDBPyConnection, seeds: Seeds) -> list[str]:
    """One message for each fault, naming its file and line."""
    types = node_types(con)
    if found := _pipelines(con, seeds.pipeline_rows):
        return found
    for row in seeds.rulesets:
        found += _at("rulesets", row, _ruleset(con, row, seeds, types))
    for row in seeds.rules:
        found += _at("rules", row, _rule(row, seeds))
    for row in seeds.comparisons:
        found += _at("comparisons", row, _comparison(row, seeds, types))
    return found


def attribute_problems(con: DuckDBPyConnection, rows: list[Row]) -> list[str]:
    """The same for party_attributes.csv."""
    properties = node_types(con)["customer"]
    return [
        message
        for row in rows
        for message in _at("party_attributes", row, _attribute(row["attribute"], "customer", properties))
    ]


def _pipelines(con: DuckDBPyConnection, rows: list[Row]) -> list[str]:
    if not rows:
        return []
    declared = {source for (source,) in con.sql("select source from config.sources").fetchall()}
    found, lines = [], dict[tuple[str, str], int]()
    for row in rows:
        sources = listed(row["sources"])
        faults = [f"source {name} is not in sources.csv." for name in sources if name not in declared]
        claims = [
            ("pipeline", row["pipeline"].lower()),
            *(("source", name) for name in sources or ["left empty"]),
        ]
        for claim in claims:
            if (line := lines.setdefault(claim, row["line"])) != row["line"]:
                faults.append(f"line {line} has the {' '.join(claim)} too. A record is in one pipeline only.")
        found += _at("pipelines", row, faults)
    if all(listed(row["sources"]) for row in rows):
        found.append(
            "pipelines.csv: leave one pipeline's sources empty, so that it takes those that no other names."
        )
    return found


def _at(seed: str, row: Row, faults: Iterable[str]) -> list[str]:
    return [f"{seed}.csv line {row['line']}: {fault}" for fault in faults]


def _fractions(row: Row, *columns: str) -> Iterator[str]:
    for column in columns:
        if not 0 <= row[column] <= 1:
            yield f"{column} is {float(row[column]):g}. Give a number from 0 to 1."


def _ruleset(con: DuckDBPyConnection, row: Row, seeds: Seeds, types: NodeTypes) -> Iterator[str]:
    yield from _fractions(row, "review_threshold", "auto_threshold", "min_compared_weight")
    if row["review_threshold"] == 0:
        yield "review_threshold is 0, which every pair reaches. Raise it."
    if row["review_threshold"] > row["auto_threshold"]:
        yield "review_threshold is above auto_threshold. Lower the one or raise the other."
    if not 1 <= row["max_block_pairs"] <= MOST_BLOCK_PAIRS:
        yield f"max_block_pairs is out of range. Give a number from 1 to {MOST_BLOCK_PAIRS:,}."
    if row["merges"] and not _on_customers(row):
        yield "only a ruleset from customer to customer can merge. Set merges to false."
    # A disabled ruleset may be unfinished, or wait for its node type.
    if not row["enabled"]:
        return
    for name in sorted(set(seeds.pipelines.running(row)) - seeds.pipelines.sources.keys()):
        yield f"pipeline {name} is not in pipelines.csv. Add it there, or correct the name."
    if not seeds.rules_of(row):
        yield f"ruleset {row['ruleset']} has no rules. Add one to rules.csv, or disable it."
    if seeds.is_learned(row):
        yield from _learned_ruleset(row, seeds)
    for side in ("source", "target"):
        node_type, condition = row[f"{side}_type"], row[f"{side}_filter"]
        if node_type not in types:
            yield f"{side}_type {node_type} is not a node type. Use one of: {', '.join(sorted(types))}."
        elif condition and (fault := filters.fault(con, condition, node_type, types[node_type])):
            yield f"{side}_filter {fault}. Write it as you would after WHERE on graph.{node_type}."


def _on_customers(ruleset: Row) -> bool:
    return bool(ruleset["source_type"] == ruleset["target_type"] == "customer")


def _learned_ruleset(row: Row, seeds: Seeds) -> Iterator[str]:
    running = seeds.pipelines.running
    first = next(
        each
        for each in seeds.rulesets
        if each["enabled"] and seeds.is_learned(each) and set(running(each)) & set(running(row))
    )
    if first is not row:
        yield (
            f"line {first['line']} enables a learned ruleset too, and only one can run in a pipeline. "
            "Disable one, or give each its own pipelines."
        )
    if not _on_customers(row):
        yield "a learned rule matches customers only. Set source_type and target_type to customer."
    if row["source_filter"] != row["target_filter"]:
        yield "a learned rule has one filter for both sides. Make source_filter and target_filter the same."


def _learned_rule(row: Row, seeds: Seeds) -> Iterator[str]:
    if len(seeds.rules_of(row)) > 1:
        yield f"learned rule {row['rule']} must be alone in its ruleset. Move the others to one of their own."
    if row["threshold"]:
        yield "a learned rule has only its ruleset's thresholds. Leave threshold empty."
    if lines := ", ".join(str(each["line"]) for each in seeds.comparisons_of(row)):
        yield (
            f"learned rule {row['rule']} takes its attributes from party_attributes.csv. "
            f"Remove lines {lines} of comparisons.csv."
        )


def _rule(row: Row, seeds: Seeds) -> Iterator[str]:
    yield from _fractions(row, "threshold")
    if _ruleset_of(row, seeds) is None:
        yield f"ruleset {row['ruleset']} is not in rulesets.csv. Add it there, or correct the name."
    if row["kind"] == "learned":
        yield from _learned_rule(row, seeds)
        return
    comparisons = seeds.comparisons_of(row)
    total = sum(millionths(each["weight"]) for each in comparisons)
    if not comparisons:
        yield f"rule {row['rule']} has no comparisons. Add them to comparisons.csv, or remove the rule."
    elif total != ONE:
        lines = ", ".join(str(each["line"]) for each in comparisons)
        yield (
            f"the weights of rule {row['rule']} sum to {total / ONE:g}. "
            f"Make them sum to 1 in comparisons.csv, lines {lines}."
        )


def _comparison(row: Row, seeds: Seeds, types: NodeTypes) -> Iterator[str]:
    yield from _fractions(row, "threshold", "weight")
    if row["weight"] == 0 and row["role"] == "optional":
        yield "a weight of 0 has no effect here. Give it a weight, or the role required or guard."
    if row["common_above"] is not None and row["common_above"] < 1:
        yield "common_above is below 1. Raise it, or leave it empty."
    if not any((rule["ruleset"], rule["rule"]) == (row["ruleset"], row["rule"]) for rule in seeds.rules):
        yield f"rule {row['rule']} of {row['ruleset']} is not in rules.csv. Add it, or correct the name."
    ruleset = _ruleset_of(row, seeds)
    if ruleset is None or not ruleset["enabled"]:
        return
    for side in ("source", "target"):
        if (node_type := ruleset[f"{side}_type"]) in types:
            attribute = row[f"{side}_attribute"] or row["source_attribute"]
            for fault in _attribute(attribute, node_type, types[node_type]):
                yield f"{side}_attribute {fault}"


def _attribute(attribute: str, node_type: str, properties: dict[str, str]) -> Iterator[str]:
    for parts in alternatives(attribute):
        for name in parts:
            if name not in properties:
                known = ", ".join(sorted(properties))
                yield f"'{name}' is not a property of {node_type}. Use one of: {known}."
            elif len(parts) > 1 and properties[name].endswith("]"):
                yield f"'{name}' is a list, which + cannot join. Put it after a | instead."


def _ruleset_of(row: Row, seeds: Seeds) -> Row | None:
    return next((ruleset for ruleset in seeds.rulesets if ruleset["ruleset"] == row["ruleset"]), None)
