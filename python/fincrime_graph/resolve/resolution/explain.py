"""Says why two records matched, or why they did not, from what is published."""

import json
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.resolve.matching.rulesets import Row, Seeds
from fincrime_graph.resolve.resolution.explain_learned import explain_learned
from fincrime_graph.resolve.resolution.explain_weighted import explain_weighted
from fincrime_graph.resolve.resolution.sections import Section, match_line, rows_of
from fincrime_graph.screening.misses import misses

# What a session must show for `explain_published`.
PUBLISHED = "graph.nodes resolution.entity_members resolution.merges matching.matches matching.screening_hits"


def explain(con: DuckDBPyConnection, one: str, other: str) -> list[Section]:
    if not rows_of(con, "from duckdb_views() where (schema_name, view_name) = ('matching', 'census')"):
        raise Refusal("No entities are published by this release yet. Run a business date first.")
    nodes, types = _records(con, one, other)
    seeds = Seeds.stored(con)
    sections: list[Section] = []
    if one != other and "customer" in types[0] & types[1]:
        sections += _entities(con, one, other)
        sections += explain_learned(con, seeds, one, other)
    ends = [(one, types[0]), (other, types[1])]
    for ruleset in seeds.enabled():
        sections += explain_weighted(con, ruleset, ends)
    sections += list(_hits(con, one, other)) or _misses(con, one, other, types)
    uncompared = Section("No match", ["No enabled ruleset or list compares nodes of these types."])
    return [Section("Records", rows=nodes), *(sections or [uncompared])]


def explain_published(con: DuckDBPyConnection, one: str, other: str) -> list[Section]:
    """From the stored evidence alone. It scores nothing again, so it needs no value of either record."""
    nodes, types = _records(con, one, other)
    sections = [Section("Records", rows=nodes)]
    if one != other and "customer" in types[0] & types[1]:
        sections += _entities(con, one, other)
    matches = "from matching.matches where [left_key, right_key] in ([$1, $2], [$2, $1]) order by ruleset"
    found = [
        Section(f"Ruleset {match['ruleset']}", [match_line(match)], _evidence(match))
        for match in rows_of(con, matches, one, other)
    ]
    found += _hits(con, one, other)
    unmatched = Section("No match", ["No match or hit is published. A role without limits can see why."])
    return [*sections, *(found or [unmatched])]


def _records(con: DuckDBPyConnection, one: str, other: str) -> tuple[list[Row], list[set[str]]]:
    """The nodes that have these keys, and each key's node types."""
    nodes = rows_of(
        con,
        """select record_key, node_type, label from graph.nodes
        where record_key in ($1, $2) order by record_key = $2, node_type""",
        one,
        other,
    )
    types = [{node["node_type"] for node in nodes if node["record_key"] == key} for key in (one, other)]
    refuse_all(
        [
            f"The {which} key is not that of a published node. Write it as <source>:<id>, such as bank:C001."
            for which, found in zip(("first", "second"), types, strict=True)
            if not found
        ]
    )
    if one == other and len(nodes) == 1:
        raise Refusal("Both keys are the same. Name two records.")
    return nodes, types


def _entities(con: DuckDBPyConnection, one: str, other: str) -> Iterator[Section]:
    entities = rows_of(
        con,
        """select entity_id, count(*) as records, bool_or(record_key = $1) as is_first
        from resolution.entity_members
        where entity_id in (select entity_id from resolution.entity_members where record_key in ($1, $2))
        group by all order by is_first desc""",
        one,
        other,
    )
    for entity in entities:
        merges = rows_of(
            con,
            """select step, left_key, right_key, score,
                case
                    when decision_id is not null then 'decision ' || decision_id
                    when given then 'a weighted match' when pooled then 'pooled records' else 'two records'
                end as "judged as"
            from resolution.merges
            where left_key in (select record_key from resolution.entity_members where entity_id = ?)
            order by step""",
            entity["entity_id"],
        )
        title = "One entity" if len(entities) == 1 else f"Entity of {one if entity['is_first'] else other}"
        size = f"{entity['records']:,} records, assembled in this order" if merges else "this record alone"
        yield Section(title, [f"Entity {entity['entity_id']} has {size}."], merges)


def _hits(con: DuckDBPyConnection, one: str, other: str) -> Iterator[Section]:
    hits = rows_of(
        con,
        """from matching.screening_hits
        where (record_key = $1 and list_key = $2) or (record_key = $2 and list_key = $1) order by all""",
        one,
        other,
    )
    for hit in hits:
        yield Section(
            f"Screening against {hit['list']} ({hit['category']})",
            [
                f"Hit with score {hit['score']:g}: route {hit['route']}, {hit['status']}. A hit merges nothing."
            ],
            _evidence(hit),
        )


def _misses(con: DuckDBPyConnection, one: str, other: str, types: list[set[str]]) -> Iterator[Section]:
    for record, entry, ours, theirs in ((one, other, types[0], types[1]), (other, one, types[1], types[0])):
        if ours & {"customer", "derived_entity"} and theirs & {"list_entry", "external_entity"}:
            for miss in misses(con, record, entry):
                yield Section(miss.title, [miss.reason], list(_flattened(miss.evidence)))


def _evidence(pair: Row) -> list[Row]:
    evidence = json.loads(pair["evidence"])
    compared = [each for rule in evidence.pop("rules", []) for each in (rule, *rule.pop("comparisons"))]
    levels = {
        name: f"{level}, {bits:+g} bits" for name, (level, bits) in evidence.pop("attributes", {}).items()
    }
    return list(_flattened(levels | evidence | ({"compared": compared} if compared else {})))


def _flattened(evidence: Row) -> Iterator[Row]:
    """A row for each value, and for each item of a list."""
    for name, value in evidence.items():
        for item in value if isinstance(value, list) else [value]:
            text = (
                ", ".join(f"{key} {part}" for key, part in item.items())
                if isinstance(item, dict)
                else str(item)
            )
            yield {"evidence": name.replace("_", " "), "value": text or "none"}
