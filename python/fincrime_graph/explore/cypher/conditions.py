"""A query's comparisons of a property with a constant, which DuckDB can apply before Ladybug does."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from fincrime_graph.explore.cypher.tokens import Token, at, split
from fincrime_graph.sql import identifier, literal

_ORDERED = ("=", "<", "<=", ">", ">=")
_TEXT_FUNCTIONS = {"starts with": "starts_with", "ends with": "ends_with", "contains": "contains"}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?")
# Ladybug's type for a property, and the constants that both engines compare with it in the same way.
_COMPARABLE: dict[str, tuple[type, ...]] = {
    "STRING": (str,),
    "INT64": (int,),
    "DOUBLE": (int, float),
    "BOOL": (bool,),
    "DATE": (date,),
    "TIMESTAMP": (datetime,),
}


class Condition(NamedTuple):
    property: str
    operator: str
    value: Any

    def sql(self, kind: str) -> str | None:
        """True for at least the rows that Ladybug would keep. None if that is not certain."""
        values = self.value if self.operator == "in" else [self.value]
        if not (isinstance(values, list) and values and all(_fits(value, kind) for value in values)):
            return None
        column = identifier(self.property)
        constants = ", ".join(literal(v) if kind == "STRING" else f"'{v}'::{kind}" for v in values)
        if self.operator in _TEXT_FUNCTIONS:
            return f"{_TEXT_FUNCTIONS[self.operator]}({column}, {constants})" if kind == "STRING" else None
        if self.operator in ("in", "="):
            return f"{column} in ({constants})"
        # The engines order NaN differently.
        unordered = f" or isnan({column})" if kind == "DOUBLE" else ""
        return None if kind == "STRING" else f"({column} {self.operator} {constants}{unordered})"


def of_map(tokens: Sequence[Token], parameters: Mapping[str, Any]) -> list[Condition]:
    """Of a pattern's `{name: value, …}`."""
    entries = [entry for entry in split(tokens, ",") if at(entry, 1).key == ":"]
    return [Condition(entry[0].name, "=", _constant(entry[2:], parameters)) for entry in entries]


def of_where(tokens: Sequence[Token], parameters: Mapping[str, Any]) -> Iterator[tuple[str, Condition]]:
    """The conditions that every row must meet, each with its variable."""
    if any(token.key in ("or", "xor", "case") for token in tokens):
        return
    for term in split(tokens, "and"):
        end = 5 if at(term, 4).key == "with" else 4
        operator = " ".join(token.key for token in term[3:end])
        if at(term, 1).key == "." and operator in (*_ORDERED, *_TEXT_FUNCTIONS, "in"):
            yield term[0].name, Condition(term[2].name, operator, _constant(term[end:], parameters))


def _constant(tokens: Sequence[Token], parameters: Mapping[str, Any]) -> Any:
    """None for whatever is not plainly one."""
    first = at(tokens, 0)
    match [token.key for token in tokens]:
        case ["<text>"] if "\\" not in first.text:
            return first.text[1:-1]
        case ["<number>"] if len(first.text) < 20:
            return int(first.text) if first.text.isdecimal() else float(first.text)
        case ["<parameter>"]:
            return parameters.get(first.text[1:])
        case ["true" | "false"]:
            return first.key == "true"
        case ["["]:
            return [_constant(item, parameters) for item in split(first.items, ",")]
        case ["date" | "timestamp", "("]:
            return _moment(first.key, _constant(tokens[1].items, parameters))
    return None


def _moment(function: str, text: Any) -> date | None:
    if not (isinstance(text, str) and _MOMENT.fullmatch(text)):
        return None
    try:
        return (date if function == "date" else datetime).fromisoformat(text)
    except ValueError:
        return None


def _fits(value: Any, kind: str) -> bool:
    if type(value) not in _COMPARABLE.get(kind, ()):
        return False
    if isinstance(value, int | float):
        return abs(value) < 2**63 and math.isfinite(value)
    return "\0" not in value if isinstance(value, str) else not getattr(value, "tzinfo", None)
