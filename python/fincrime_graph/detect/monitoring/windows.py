"""Reads facts out of a window's definition."""

from sqlglot import exp

from fincrime_graph.detect.monitoring.conditions import Lookup, at_most, value_of
from fincrime_graph.detect.monitoring.facts import Fact, Sum


def clause_of(window: exp.Window, select: exp.Select) -> exp.Window:
    """What follows `over`, with the named windows that it builds on."""
    named = {each.name: each for each in select.args.get("windows") or []}
    parts: dict[str, object] = {}
    step: exp.Window | None = window
    while step:
        parts = {
            name: part for name in ("partition_by", "order", "spec") if (part := step.copy().args.get(name))
        } | parts
        step = named.pop(step.text("alias"), None)
    return exp.Window(**parts)


def frame_facts(clause: exp.Window, is_lag: bool, own: Lookup, other: Lookup) -> list[Fact]:
    """How the time of a row in the frame relates to the current row's."""
    if not (order := clause.args.get("order")):
        return []
    key, spec = order.expressions[0], None if is_lag else clause.args.get("spec")
    current, framed = value_of(key.this, own), value_of(key.this, other)
    if not (isinstance(current, Sum) and isinstance(framed, Sum)):
        return []
    ahead = (framed - current) * (-1 if key.args.get("desc") else 1)
    facts: list[Fact] = []
    for end, sign in (("start", -1), ("end", 1)):
        size = spec.args.get(end) if spec else "unbounded" if end == "start" else None
        outward = 1 if spec and spec.text(f"{end}_side").lower() == "following" else -1
        is_range = not spec or spec.text("kind").lower() == "range"
        if isinstance(size, exp.Expr) and is_range:
            if isinstance(limit := value_of(size, own), Sum):
                facts += at_most(ahead * sign, limit * (outward * sign))
        elif str(size).lower() in ("none", "current row") or (isinstance(size, exp.Expr) and outward != sign):
            facts += at_most(ahead * sign, Sum())
    return facts
