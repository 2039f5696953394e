"""Scores two nodes again by a weighted ruleset, and names the rule or comparison that failed."""

import json
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching.compare import BLANK, FINE, SAME
from fincrime_graph.resolve.matching.engine import examine
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.rulesets import ONE, Comparison, Row, Rule, Ruleset
from fincrime_graph.resolve.matching.search import Examination
from fincrime_graph.resolve.matching.weighted import Verdicts
from fincrime_graph.resolve.resolution.sections import Section, match_line, published_match


def explain_weighted(
    con: DuckDBPyConnection, ruleset: Ruleset, ends: list[tuple[str, set[str]]]
) -> Iterator[Section]:
    """`ends` has each of the two keys with the types of the nodes that have it."""
    ways = [
        (source, target)
        for (source, source_types), (target, target_types) in (ends, ends[::-1])
        if ruleset.source_type in source_types and ruleset.target_type in target_types
    ]
    if not ways:
        return
    normaliser = Normaliser.read(con)
    found = [examine(con, ruleset, normaliser, *way) for way in (ways[:1] if ruleset.symmetric else ways)]
    best = max(filter(None, found), key=lambda each: each.score, default=None)
    if best is None:
        filters = " or ".join(dict.fromkeys(filter(None, (ruleset.source_filter, ruleset.target_filter))))
        yield Section(ruleset.name, [f"No match (filter): a node does not meet {filters}."])
        return
    match = published_match(con, ruleset.name, *ways[0])
    lines = _matched(match) if match else [_unmatched(ruleset, best)]
    judged = list(zip(ruleset.rules, best.verdicts, strict=True))
    rows = [
        _comparison(rule, each, similarity, verdicts)
        for rule, verdicts in judged
        for each, similarity in zip(rule.comparisons, verdicts.similarities[0].tolist(), strict=True)
        if each.deciding or _result(each, similarity) == "differs"
    ]
    yield Section(
        ruleset.name, lines + [f"Rule {rule.name} {_verdict(rule, each)}." for rule, each in judged], rows
    )


def _matched(match: Row) -> list[str]:
    held = json.loads(match["evidence"]).get("held_by")
    return [match_line(match), *([f"Not merged: {', '.join(held)}."] if held else [])]


def _unmatched(ruleset: Ruleset, found: Examination) -> str:
    if found.score >= ruleset.review_threshold:
        return (
            f"No match (no shared key): they would score {found.score / ONE:g}, but the index did not pair them. "
            "See matching.statistics."
        )
    return f"No match (score): {found.score / ONE:g} is below {ruleset.review_threshold / ONE:g}."


def _verdict(rule: Rule, verdicts: Verdicts) -> str:
    results = [
        (each, _result(each, similarity))
        for each, similarity in zip(rule.comparisons, verdicts.similarities[0].tolist(), strict=True)
    ]
    if verdicts.counts[0]:
        guarded = any(each.role == "guard" and result == "differs" for each, result in results)
        held = (
            "by its own setting"
            if rule.review_only
            else "by a guard"
            if guarded
            else "for too little compared"
        )
        return f"scores {verdicts.score[0] / ONE:g}{'' if verdicts.conclusive[0] else f', held for review {held}'}"
    for each, result in results:
        if each.required and result != "agrees":
            return f"fails: the required {_name(each)} {result}"
    if not verdicts.applies[0]:
        return "has nothing to compare"
    return f"fails: its comparisons do not reach its threshold of {rule.threshold / ONE:g}"


def _comparison(rule: Rule, each: Comparison, similarity: int, verdicts: Verdicts) -> Row:
    weights = [comparison.weight for comparison in rule.comparisons]
    compared, result = (verdicts.similarities[0] != BLANK) @ weights, _result(each, similarity)
    adds = similarity / SAME * each.weight / max(compared, 1) if result == "agrees" else 0
    return {
        "rule": rule.name,
        "comparison": _name(each),
        "role": each.role,
        "result": result.removeprefix("is "),
        "similarity": None if similarity == BLANK else round(similarity / SAME, 3),
        "needs": each.threshold / ONE,
        "weight": each.weight / ONE,
        "adds": round(float(adds), 3),
    }


def _name(each: Comparison) -> str:
    attribute = each.source_attribute.partition("|")[0]
    return attribute if each.normalise in (attribute, "text") else f"{attribute} (as {each.normalise})"


def _result(each: Comparison, similarity: int) -> str:
    if similarity == BLANK:
        return "is blank or too common" if each.common_above else "is blank"
    return "agrees" if similarity >= each.threshold * FINE else "differs"
