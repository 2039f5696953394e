"""The seed tables as objects. Weights, thresholds and scores are millionths, so they compare exactly."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.resolve.matching.pipelines import Pipelines

ONE = 1_000_000
_NAME = re.compile(r"(name|names|^label)$", re.IGNORECASE)

Reading = tuple[str, str, str, int | None]


@dataclass(frozen=True)
class Comparison:
    source_attribute: str
    target_attribute: str
    normalise: str
    method: str
    threshold: int
    weight: int
    role: str
    common_above: int | None

    @property
    def fuzzy(self) -> bool:
        return self.method != "exact"

    @property
    def on_names(self) -> bool:
        attributes = re.split(r"[|+]", self.source_attribute)
        return self.normalise.startswith("name") or all(_NAME.search(each.strip()) for each in attributes)

    @property
    def reads(self) -> Reading:
        """Comparisons that agree in this see the same values."""
        return self.source_attribute, self.target_attribute, self.normalise, self.common_above

    @property
    def required(self) -> bool:
        return self.role == "required"

    @property
    def deciding(self) -> bool:
        """Whether it can change a score. A guard of no weight changes only a route."""
        return self.required or self.weight > 0


@dataclass(frozen=True)
class Rule:
    name: str
    threshold: int
    review_only: bool
    comparisons: tuple[Comparison, ...]

    @property
    def deciding(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.deciding]


@dataclass(frozen=True)
class Ruleset:
    name: str
    source_type: str
    target_type: str
    source_filter: str | None
    target_filter: str | None
    combine: str
    review_threshold: int
    min_compared_weight: int
    max_block_pairs: int
    rules: tuple[Rule, ...]

    @property
    def symmetric(self) -> bool:
        """Whether a pair scores the same both ways round, so that one way is enough."""
        return (self.source_type, self.source_filter) == (self.target_type, self.target_filter) and all(
            each.source_attribute == each.target_attribute for rule in self.rules for each in rule.comparisons
        )

    @property
    def ends(self) -> list[tuple[str, str | None]]:
        """The node type and filter of the sources, and of the targets."""
        return [(self.source_type, self.source_filter), (self.target_type, self.target_filter)]

    @property
    def sides(self) -> list[tuple[str, str | None]]:
        """The ends that are read. A symmetric ruleset has sources only."""
        return self.ends[:1] if self.symmetric else self.ends

    @property
    def counted(self) -> list[Comparison]:
        """One comparison for each attribute whose values can be too common."""
        limited = (each for rule in self.rules for each in rule.comparisons if each.common_above)
        return list({each.reads: each for each in limited}.values())


@dataclass(frozen=True)
class Learned:
    """A ruleset whose one rule is learned."""

    name: str
    filter: str | None
    merges: bool
    review_only: bool
    review_threshold: int
    auto_threshold: int


Row = dict[str, Any]


@dataclass(frozen=True)
class Seeds:
    """The rows of the matching seeds, in file order."""

    rulesets: list[Row]
    rules: list[Row]
    comparisons: list[Row]
    pipeline_rows: list[Row] = field(default_factory=list)

    @classmethod
    def read(cls, *tables: DuckDBPyRelation) -> "Seeds":
        return cls(*(table.order("line").to_arrow_table().to_pylist() for table in tables))

    @classmethod
    def stored(cls, con: DuckDBPyConnection) -> "Seeds":
        return cls.read(
            *(con.sql(f"from config.{seed}") for seed in ("rulesets", "rules", "comparisons", "pipelines"))
        )

    @property
    def pipelines(self) -> Pipelines:
        return Pipelines.of(self.pipeline_rows)

    def rules_of(self, ruleset: Row) -> list[Row]:
        return [row for row in self.rules if row["ruleset"] == ruleset["ruleset"]]

    def comparisons_of(self, rule: Row) -> list[Row]:
        key = (rule["ruleset"], rule["rule"])
        return [row for row in self.comparisons if (row["ruleset"], row["rule"]) == key]

    def is_learned(self, ruleset: Row) -> bool:
        return any(rule["kind"] == "learned" for rule in self.rules_of(ruleset))

    def enabled(self) -> list[Ruleset]:
        """The enabled rulesets of weighted rules."""
        return [self._ruleset(row) for row in self.rulesets if row["enabled"] and not self.is_learned(row)]

    def learned(self) -> dict[str, Learned]:
        """The learned ruleset of each pipeline that has one."""
        rows = [row for row in self.rulesets if row["enabled"] and self.is_learned(row)]
        return {pipeline: self._learned(row) for row in rows for pipeline in self.pipelines.running(row)}

    def _learned(self, row: Row) -> Learned:
        return Learned(
            name=row["ruleset"],
            filter=row["source_filter"],
            merges=row["merges"],
            review_only=self.rules_of(row)[0]["review_only"],
            review_threshold=millionths(row["review_threshold"]),
            auto_threshold=millionths(row["auto_threshold"]),
        )

    def _ruleset(self, row: Row) -> Ruleset:
        return Ruleset(
            name=row["ruleset"],
            source_type=row["source_type"],
            target_type=row["target_type"],
            source_filter=self.pipelines.filter(row, "source"),
            target_filter=self.pipelines.filter(row, "target"),
            combine=row["combine"],
            review_threshold=millionths(row["review_threshold"]),
            min_compared_weight=millionths(row["min_compared_weight"]),
            max_block_pairs=row["max_block_pairs"],
            rules=tuple(map(self._rule, self.rules_of(row))),
        )

    def _rule(self, row: Row) -> Rule:
        comparisons = tuple(map(_comparison, self.comparisons_of(row)))
        return Rule(row["rule"], millionths(row["threshold"]), row["review_only"], comparisons)


def _comparison(row: Row) -> Comparison:
    method = "levenshtein" if row["method"] == "fuzzy" else row["method"]
    return Comparison(
        source_attribute=row["source_attribute"],
        target_attribute=row["target_attribute"] or row["source_attribute"],
        normalise=row["normalise"],
        method=method,
        threshold=ONE if method == "exact" else millionths(row["threshold"]),
        weight=millionths(row["weight"]),
        role=row["role"],
        common_above=row["common_above"],
    )


def millionths(value: Decimal) -> int:
    return round(value * ONE)


def alternatives(attribute: str) -> list[list[str]]:
    """`address+city|other_addresses` is [[address, city], [other_addresses]]."""
    return [[name.strip().lower() for name in part.split("+")] for part in attribute.split("|")]


def node_types(con: DuckDBPyConnection) -> dict[str, dict[str, str]]:
    """The properties and their SQL types of each node type that can be matched."""
    tables = con.sql("""
        select table_name, map(list(lower(column_name)), list(data_type))
        from duckdb_columns()
        where database_name = current_database() and schema_name = 'graph'
            and table_name not in ('nodes', 'entity', 'event')
        group by table_name
        having list_has_all(list(column_name), ['node_id', 'record_key'])
    """)
    return dict(tables.fetchall())
