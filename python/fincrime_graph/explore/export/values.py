"""Columns as the text of a format's few types. What such a type cannot hold is given exactly in `_exact`."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from fincrime_graph.sql import identifier, literal

EXACT = "_exact"
ISO_DATE, ISO_TIMESTAMP = "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%fZ"
# A double tells apart all numbers of this many digits.
_DIGITS = 15
_KINDS = {
    "boolean": "BOOLEAN",
    "long": "U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)",
    "double": "FLOAT|DOUBLE",
    "decimal": r"DECIMAL\(\d+,\d+\)",
    "date": "DATE",
    "timestamp": r"TIMESTAMP(_\w+| WITH TIME ZONE)?",
}


@dataclass(frozen=True)
class Value:
    name: str
    kind: str
    # SQL for its text or, for a list, the texts of its items.
    text: str
    # SQL that is true where `text` loses something, and the JSON that is then given.
    is_inexact: str = ""
    exact: str = ""
    is_list: bool = False

    def or_inexact(self, condition: str) -> "Value":
        return replace(self, is_inexact=" or ".join(filter(None, [self.is_inexact, condition])))


def is_nested(sql_type: str) -> bool:
    return sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "UNION"))


def scalar(name: str, sql_type: str, column: str = "", has_decimals: bool = False) -> Value:
    """A list or struct becomes JSON text."""
    column = column or identifier(name)
    kind = next((kind for kind, types in _KINDS.items() if re.fullmatch(types, sql_type)), "string")
    text = f"{_json(column, sql_type)}::varchar" if is_nested(sql_type) else f"{column}::varchar"
    value = Value(name, kind, text, exact=f"to_json({text})")
    if kind == "long" and ("HUGE" in sql_type or sql_type == "UBIGINT"):
        fitted = f"try_cast({column} as bigint)"
        return replace(value, text=f"{fitted}::varchar", is_inexact=f"{fitted} is distinct from {column}")
    if kind == "double":
        special = (
            f"case when isnan({column}) then 'NaN' when {column} > 0 then 'Infinity' else '-Infinity' end"
        )
        return replace(value, text=f"if(not isfinite({column}), {special}, {text})")
    if kind == "decimal" and not has_decimals:
        scale = int(re.findall(r"\d+", sql_type)[1])
        digits = f"length(trim(replace({text}, '.', ''), '-0'))"
        is_long = f"if(abs({column}::double) < 1e{_DIGITS - scale - 1}, false, {digits} > {_DIGITS})"
        return replace(value, kind="double", is_inexact=is_long)
    if kind in ("date", "timestamp"):
        return dated(value, column, ISO_DATE if kind == "date" else ISO_TIMESTAMP, sql_type)
    return value


def dated(value: Value, column: str, pattern: str, sql_type: str) -> Value:
    """Readers disagree on years that have not four digits, and have no infinity."""
    moment = f"try_cast({column} as {value.kind})"
    is_usual = f"coalesce({moment} >= '0001-01-01' and {moment} < '10000-01-01', false)"
    written = f"{moment}::varchar" if pattern == ISO_DATE else f"strftime({moment}, {literal(pattern)})"
    value = replace(
        value,
        text=f"if({is_usual}, {written}, null)",
        is_inexact=f"({column} is not null and not {is_usual})",
    )
    return value.or_inexact(f"epoch_ns({column}) % 1000 <> 0" if sql_type == "TIMESTAMP_NS" else "")


def scalar_or_list(name: str, sql_type: str, has_decimals: bool = False) -> Value:
    """A list of plain values stays one, without its nulls."""
    item_type, column = sql_type.removesuffix("[]"), identifier(name)
    if item_type == sql_type or is_nested(item_type):
        return scalar(name, sql_type, has_decimals=has_decimals)
    item = scalar(name, item_type, "_item", has_decimals)
    loses = item.or_inexact("_item is null").is_inexact
    return Value(
        name,
        item.kind,
        f"list_filter(list_transform({column}, lambda _item: {item.text}), lambda _text: _text is not null)",
        f"len(list_filter({column}, lambda _item: {loses})) > 0",
        _json(column, sql_type),
        is_list=True,
    )


def with_exact(values: Iterable[Value]) -> list[Value]:
    """The values and, if any of them can be inexact, the property that makes up for it."""
    values = list(values)
    members = [
        f"if({each.is_inexact}, {literal(f'{json.dumps(each.name)}:')} || {each.exact}, null)"
        for each in values
        if each.is_inexact
    ]
    text = f"nullif('{{' || concat_ws(',', {', '.join(members)}) || '}}', '{{}}')"
    return [*values, Value(EXACT, "string", text)] if members else values


def _json(column: str, sql_type: str) -> str:
    """Decimals go as text, since JSON readers would round them."""
    as_text = re.sub(
        r'"[^"]*"|\'[^\']*\'|(DECIMAL\(\d+,\d+\)|U?HUGEINT)',
        lambda found: "VARCHAR" if found[1] else found[0],
        sql_type,
    )
    return f"to_json({column})" if as_text == sql_type else f"to_json({column}::{as_text})"
