"""The types that a session shows, as Ladybug's tables."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher.conditions import Condition
from fincrime_graph.explore.cypher.reach import EVERY, Reach
from fincrime_graph.privacy.access import Session
from fincrime_graph.sql import identifier, relation

_KINDS = {
    r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT": "INT64",
    # Ladybug has decimals, but cannot sum or average them.
    r"DECIMAL\(.*\)|FLOAT|DOUBLE|U?HUGEINT|UBIGINT": "DOUBLE",
    r"BOOLEAN": "BOOL",
    r"DATE": "DATE",
    r"TIMESTAMP[A-Z_ ]*": "TIMESTAMP",
}


@dataclass(frozen=True)
class Type:
    label: str
    # The properties to load, its id first, with a type that both engines know by that name.
    kinds: dict[str, str]
    rows: str

    @property
    def definitions(self) -> str:
        return ", ".join(f"`{name}` {kind}" for name, kind in self.kinds.items())


def labels(session: Session, element: str) -> list[str]:
    tables = session.manifest.tables
    return sorted(name.removeprefix("graph.") for name, table in tables.items() if table.element == element)


class Schema:
    """Only the types and properties that the query can touch."""

    def __init__(self, session: Session, reach: Reach) -> None:
        self._session, self._reach = session, reach
        nodes = [node for pattern in reach.patterns for node in pattern.nodes]
        steps = [step for pattern in reach.patterns for step in pattern.steps]
        whole_steps = [s for s in steps if {s.variable, s.path, EVERY} & reach.whole]
        self.edges = self._types(
            "edge", [step.labels for step in steps], [step.labels for step in whole_steps]
        )
        # For each edge type, how many edges join each pair of node types.
        self.pairs = {label: self._pairs(each) for label, each in self.edges.items()}
        ends = {end for pairs in self.pairs.values() for pair in pairs for end in pair}
        wanted = [node.labels for node in nodes]
        whole = [node.labels for node in nodes if {node.variable, EVERY} & reach.whole]
        whole += [frozenset() for step in whole_steps if step.hops is not None or step.path in reach.whole]
        self.nodes = self._types("node", [*wanted, ends] if ends else wanted, whole)

    def joins(self, label: str) -> list[tuple[str, str]]:
        """The pairs of node types to declare for an edge type: those that it joins, and those asked of it.

        Asked for a pair that is not declared, Ladybug can match another type's edges, or miss a path of none.
        """
        joins = set(self.pairs[label])
        steps = [step for pattern in self._reach.patterns for step in pattern.steps]
        for step in (step for step in steps if label in (step.labels or self.edges)):
            sources, targets = (end.labels or self.nodes.keys() for end in (step.source, step.target))
            if step.may_be_empty:
                joins |= {(end, end) for end in {*sources} & {*targets}}
            for one, other in [(sources, targets), (targets, sources)][: 1 if step.is_directed else 2]:
                if not any(source in one and target in other for source, target in joins):
                    joins.add((min(one), min(other)))
        return sorted(joins)

    def _types(
        self, element: str, wanted: Sequence[Collection[str]], whole: Sequence[Collection[str]]
    ) -> dict[str, Type]:
        known = labels(self._session, element)
        chosen = sorted({label for each in wanted for label in each or known})
        if set(chosen) - set(known):
            raise Refusal(f"The query names an unknown {element} type. There are: {', '.join(known)}.")
        if chosen:
            self._session.show(" ".join(f"graph.{label}" for label in chosen))
        entire = {label for each in whole for label in each or known}
        return {label: self._type(element, label, label in entire) for label in chosen}

    def _type(self, element: str, label: str, is_whole: bool) -> Type:
        table = relation(f"graph.{label}")
        rows = self._session.con.sql(f"from {table}")
        kinds, columns = {f"{element}_id": "INT64"}, {f"{element}_id": f"{element}_id"}
        for name, stored in zip(rows.columns, map(str, rows.types), strict=True):
            # Ladybug keeps names with a leading underscore for itself.
            if (is_whole or name.lower() in self._reach.words) and name[0] != "_" and "`" not in name:
                kinds[name] = _kind(stored)
                is_nested = kinds[name] == "STRING" and stored.endswith((")", "]"))
                value = f"to_json({identifier(name)})" if is_nested else identifier(name)
                columns[name] = f"{value}::{kinds[name]} as {identifier(name)}"
        ends = ["source_node_id as _source", "target_node_id as _target"]
        ends += ["source_type as _source_type", "target_type as _target_type"]
        selected = [*(ends if element == "edge" else []), *columns.values()]
        return Type(label, kinds, f"select {', '.join(selected)} from {table}")

    def _pairs(self, edges: Type) -> dict[tuple[str, str], int]:
        counts = f"select _source_type, _target_type, count(*) from ({edges.rows}) group by all order by all"
        return {(source, target): n for source, target, n in self._session.con.execute(counts).fetchall()}


def where(conditions: Sequence[Condition], own: Type, among: Collection[Type]) -> list[str]:
    """SQL for those conditions that can be applied to one of the types that a variable may have."""
    found = []
    for condition in conditions:
        kinds = {
            each.label: kind
            for each in among
            for name, kind in each.kinds.items()
            if name.lower() == condition.property
        }
        # Where types disagree about a property, Ladybug converts it before comparing.
        if len(set(kinds.values())) == 1 and (sql := condition.sql(next(iter(kinds.values())))):
            found.append(sql if own.label in kinds else "false")
    return found


def _kind(stored: str) -> str:
    item = stored.removesuffix("[]")
    kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, item)), "STRING")
    return kind if item == stored or (kind == "STRING" and item != "VARCHAR") else f"{kind}[]"
