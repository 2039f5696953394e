"""Reads facts out of SQL's conditions. What it does not understand gives no fact, and so bounds nothing."""

import re
from collections.abc import Callable

from sqlglot import exp

from fincrime_graph.detect.monitoring.facts import (
    TRANSACTIONS,
    Cell,
    Equal,
    Fact,
    Gap,
    Known,
    Many,
    Period,
    Size,
    Sum,
    Tally,
    Value,
)

_SECONDS = {"microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "minute": 60, "hour": 3600, "day": 86400}
_SECONDS |= {"week": 7 * 86400, "sec": 1, "min": 60, "hr": 3600, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_EPOCHS = {"epoch": 1, "epoch_ms": 1e3, "epoch_us": 1e6}
_TYPE = exp.DataType.Type

# Gives the value of a column or a window function, which depends on where it stands.
Lookup = Callable[[exp.Expr], Value]


def seconds_in(text: str) -> float | None:
    """Of a duration such as `1 hour 30 minutes`. Months and years have no fixed length."""
    parts = [(float(number), _unit(unit)) for number, unit in _PART.findall(text.lower())]
    if not parts or _PART.sub("", text.lower()) or not all(unit for _, unit in parts):
        return None
    return sum(number * unit for number, unit in parts)


def _unit(name: str) -> float:
    return _SECONDS.get(name.lower()) or _SECONDS.get(name.lower().removesuffix("s"), 0)


def value_of(node: exp.Expr, look: Lookup) -> Value:
    def part(name: str) -> Sum | None:
        return _sum(value_of(node.args[name], look)) if node.args.get(name) else None

    match node:
        case exp.Paren() | exp.Alias():
            return value_of(node.this, look)
        # sqlglot makes one of a column that `using` names, whose value is the left side's.
        case exp.Coalesce() if not node.meta.get("written"):
            return value_of(node.this, look)
        case exp.Column() | exp.Window():
            return look(node)
        case exp.Literal():
            seconds = seconds_in(node.name) if node.is_string else float(node.name.replace("_", ""))
            return None if seconds is None else Sum(seconds)
        case exp.Interval():
            return _interval(node, part("this"))
        case exp.Add() | exp.DateAdd() | exp.Sub() | exp.Mul() | exp.Div():
            left, right = part("this"), part("expression")
            return _arithmetic(node, left, right) if left and right else None
        case exp.Neg() if inner := part("this"):
            return inner * -1
        case exp.Abs() if inner := part("this"):
            return Size(inner)
        case exp.Cast() if node.to.is_type(_TYPE.INTERVAL, _TYPE.DOUBLE, _TYPE.TIMESTAMP, _TYPE.TIMESTAMPNTZ):
            return None if node.to.expressions else part("this")
        case exp.Cast() if node.to.is_type(_TYPE.DATE):
            return _period(part("this"), 86400)
        case exp.TimestampTrunc() | exp.DateTrunc():
            return _period(part("this"), _unit(node.text("unit")))
        case exp.DateBin() if (width := part("this")) and not (width.times or node.args.get("origin")):
            return _period(part("expression"), width.constant)
        case exp.TimeToUnix():
            return part("this")
        case exp.Extract() if node.name.lower() == "epoch":
            return part("expression")
        case exp.DateDiff():
            return _whole_units(part("this"), part("expression"), _unit(node.text("unit")))
        case exp.Func():
            return _call(node, look)
    return None


def _call(node: exp.Func, look: Lookup) -> Value:
    """The functions that sqlglot has no class for, or one that stands for another dialect's."""
    name = node.sql("duckdb").partition("(")[0].lower()
    given = [_sum(value_of(each, look)) for each in node.iter_expressions() if not isinstance(each, exp.Var)]
    match given:
        case [Sum() as time] if name in _EPOCHS and time.times:
            return time * _EPOCHS[name]
        case [_, Sum() as time] if name in ("date_part", "datepart"):
            return time if node.expressions[0].name.lower() == "epoch" else None
        case [Sum() as number] if name.startswith("to_") and (unit := _unit(name[3:])) and not number.times:
            return number * unit
        case [_, Sum() as start, Sum() as end] if name in ("date_sub", "datesub") and node.expressions:
            return _whole_units(end, start, _unit(node.expressions[0].name))
    return None


def _interval(node: exp.Interval, number: Sum | None) -> Value:
    if isinstance(node.this, exp.Literal):
        seconds = seconds_in(f"{node.name} {node.text('unit')}")
        return None if seconds is None else Sum(seconds)
    unit = _unit(node.text("unit"))
    # DuckDB cuts a fraction off.
    return number * unit if number and unit and not number.times and number.constant % 1 == 0 else None


def _arithmetic(node: exp.Expr, left: Sum, right: Sum) -> Value:
    if isinstance(node, exp.Add | exp.DateAdd | exp.Sub):
        return left - right if isinstance(node, exp.Sub) else left + right
    if isinstance(node, exp.Div):
        return left * (1 / right.constant) if right.constant and not right.times else None
    if left.times and right.times:
        return None
    return left * right.constant if left.times else right * left.constant


def _whole_units(end: Sum | None, start: Sum | None, unit: float) -> Value:
    # Times have no finer part than a microsecond.
    return (end - start) * (1 / unit) + Sum(rounding=unit > 1e-6) if end and start and unit else None


def _period(time: Sum | None, seconds: float) -> Value:
    is_plain = time and seconds > 0 and not time.constant and list(time.times.values()) == [1]
    return Period(next(iter(time.times)), seconds) if time and is_plain else None


def _sum(value: Value) -> Sum | None:
    return value if isinstance(value, Sum) else None


def facts_of(condition: exp.Expr | None, look: Lookup) -> list[Fact]:
    """What holds wherever the condition is true. Each fact also says that its rows exist."""

    def value(name: str) -> Value:
        return value_of(condition.args[name], look) if condition else None

    match condition:
        case exp.Paren() | exp.Where() | exp.Having() | exp.Qualify():
            return facts_of(condition.this, look)
        case exp.And():
            return facts_of(condition.this, look) + facts_of(condition.expression, look)
        case exp.Or():
            return _shared(Known(facts_of(condition.this, look)), Known(facts_of(condition.expression, look)))
        case exp.Between() if not condition.args.get("symmetric"):
            return at_most(value("low"), value("this")) + at_most(value("this"), value("high"))
        case exp.EQ():
            return equal(value("this"), value("expression"))
        case exp.NEQ():
            return _different(value("this"), value("expression"))
        case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
            return _ordered(condition, look)
    return []


def _ordered(comparison: exp.Expr, look: Lookup) -> list[Fact]:
    sides = [comparison.this, comparison.expression][:: 1 if isinstance(comparison, exp.LT | exp.LTE) else -1]
    are_lists = all(isinstance(side, exp.Tuple) and side.expressions for side in sides)
    left, right = (
        [value_of(each, look) for each in (side.expressions if are_lists else [side])] for side in sides
    )
    is_strict = isinstance(comparison, exp.LT | exp.GT) and all(map(_different, left, right))
    return at_most(left[0], right[0]) + ([Many(2)] if is_strict else [])


def _different(left: Value, right: Value) -> list[Fact]:
    """What follows if two values differ."""
    if isinstance(left, Cell) and isinstance(right, Cell):
        is_alike = left.column == right.column and left.row.table == right.row.table == TRANSACTIONS
        return [Many(2)] if is_alike else []
    times = [each for each in (left, right) if isinstance(each, Sum) and [*each.times.values()] == [1]]
    return [Many(2)] if len(times) == 2 and not any(each.constant or each.rounding for each in times) else []


def equal(left: Value, right: Value) -> list[Fact]:
    if isinstance(left, Cell) and isinstance(right, Cell):
        return [Equal(left, right)]
    if isinstance(left, Period) and isinstance(right, Period) and left.seconds == right.seconds:
        return [Gap(left.row, right.row, left.seconds), Gap(right.row, left.row, left.seconds)]
    return at_most(left, right) + at_most(right, left)


def at_most(left: Value, right: Value) -> list[Fact]:
    if isinstance(left, Size):
        return at_most(left.of, right) + at_most(left.of * -1, right)
    if isinstance(right, Tally) and isinstance(left, Sum) and not (left.times or left.rounding):
        return [Many(left.constant)]
    if isinstance(left, Period):
        return at_most(Sum(-left.seconds, {left.row: 1}), right)
    if not (isinstance(left, Sum) and isinstance(right, Sum)):
        return []
    rest = left - right
    match sorted(rest.times.items(), key=lambda item: item[1]):
        case [(other, less), (row, factor)] if less == -factor:
            return [
                Gap(row, other, round((rest.rounding - rest.constant) / factor, 6), rest.rounding / factor)
            ]
    return []


def _shared(one: Known, other: Known) -> list[Fact]:
    facts: list[Fact] = [Many(min(one.least_transactions, other.least_transactions))]
    for fact in one.facts + other.facts:
        if isinstance(fact, Gap):
            seconds = max(each.after(fact.row, fact.other) for each in (one, other))
            facts += [Gap(fact.row, fact.other, seconds, fact.rounding)] if seconds < float("inf") else []
        elif isinstance(fact, Equal) and all(fact.left in each.equal_to(fact.right) for each in (one, other)):
            facts.append(fact)
    return facts
