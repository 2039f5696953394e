"""The survival rules of survival.csv, applied to the properties that party records have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import refuse_all
from fincrime_graph.storage.warehouse.segments import describe

OTHERS = "*"
ALL_DISTINCT = "all_distinct"
_ROWS = "select line, attributes, rule, tie_break, sources from config.survival order by line"
# These say which record it is, not who the party is.
_OF_THE_RECORD = ("node_id", "record_key", "label", "customer_id", "source")


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str
    # Its column in a golden record.
    column: str

    @property
    def origin(self) -> str:
        """The column that names the record which the value came from."""
        return f"{self.column}_record_key"

    @property
    def is_list(self) -> bool:
        return self.type.endswith("[]")


@dataclass(frozen=True)
class Rule:
    """The attributes are taken from one record, which is chosen by the first of them."""

    attributes: list[Attribute]
    way: str
    tie_break: str
    sources: list[str]


@dataclass(frozen=True)
class Survival:
    attributes: list[Attribute]
    rules: list[Rule]
    placeholders: list[str]

    @classmethod
    def read(cls, con: DuckDBPyConnection) -> "Survival":
        """From the seeds and `graph.customer` that a connection shows."""
        unruled = attributes_of(describe(con, "from graph.customer"))
        attributes = dict(unruled)
        known = [source for (source,) in con.sql("select source from config.sources").fetchall()]
        rules, problems, default = [], [], Rule([], "latest", "latest", [])
        for line, named, way, tie_break, sources in con.sql(_ROWS).fetchall():
            names = [] if named == OTHERS else _names(named)
            rule = Rule(
                [unruled.pop(name) for name in names if name in unruled], way, tie_break, _names(sources)
            )
            faults = _faults(rule, names, attributes, known)
            problems += [f"survival.csv line {line}: {fault}" for fault in faults]
            if names:
                rules.append(rule)
            else:
                default = rule
        refuse_all(problems)
        for each in unruled.values():
            rules.append(
                replace(default, attributes=[each], way=ALL_DISTINCT if each.is_list else default.way)
            )
        placeholders = con.sql("select placeholder from config.placeholders order by all").fetchall()
        return cls(list(attributes.values()), rules, [text for (text,) in placeholders if text])

    @property
    def gathered(self) -> list[Attribute]:
        """The attributes of which a golden record has a list."""
        return [each for rule in self.rules if rule.way == ALL_DISTINCT for each in rule.attributes]


def attributes_of(columns: dict[str, str]) -> dict[str, Attribute]:
    types = {name.lower(): kind for name, kind in columns.items() if name.lower() not in _OF_THE_RECORD}
    taken = {"entity_id", "record_count", *(f"{name}_record_key" for name in types)}
    return {
        name: Attribute(name, kind, f"source_{name}" if name in taken else name)
        for name, kind in types.items()
    }


def _names(cell: str | None) -> list[str]:
    return [name for name in (part.strip().lower() for part in (cell or "").split("|")) if name]


def _faults(
    rule: Rule, names: list[str], attributes: dict[str, Attribute], sources: list[str]
) -> Iterator[str]:
    for name in names:
        if name not in attributes:
            yield f"{name} is not an attribute of party records. Use one of: {', '.join(attributes)}."
        elif attributes[name] not in rule.attributes:
            yield f"{name} has a rule on an earlier line. Take it out of one of them."
        elif attributes[name].is_list and rule.way != ALL_DISTINCT:
            yield f"{name} is a list. Give it the rule {ALL_DISTINCT}."
    if bool(rule.sources) != ("source_precedence" in (rule.way, rule.tie_break)):
        yield "fill in sources, such as crm|bank, for the rule source_precedence, and for no other."
    for source in rule.sources:
        if source not in map(str.lower, sources):
            yield f"{source} is not in sources.csv. Use one of: {', '.join(sorted(sources))}."
