"""The evidence of a match or a hit as bars, in a reviewer's words."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

_HELD = {
    "score": "The score is below the automatic threshold.",
    "name alone": "Nothing but the name speaks for one party.",
    "torn": "One record is about as like another party.",
    "rejected": "A reviewer has told their entities apart.",
    "review only": "This rule always asks a person.",
    "review_only": "This rule always asks a person.",
    "compared_weight": "Too little could be compared.",
    "guard": "A guard disagrees.",
}


@dataclass(frozen=True)
class Bar:
    title: str
    detail: str
    # Above zero it speaks for the pair. Null where one side has nothing to compare.
    value: float | None
    # The most that it could have given.
    most: float | None = None


@dataclass(frozen=True)
class Chart:
    method: Literal["learned", "weighted", "screening"]
    title: str
    bars: list[Bar]
    # Why it was not accepted automatically, and what else to know.
    notes: list[str] = field(default_factory=list)


def charts(evidence: str | None) -> list[Chart]:
    """A weighted ruleset has one for each rule that counts, the best first. A pair that no rule scored has none."""
    found = json.loads(evidence or "{}")
    if "attributes" in found:
        return [_learned(found)]
    if "rules" in found:
        rules = sorted(found["rules"], key=lambda rule: -rule["score"])
        return [_weighted(rule, found.get("held_by", [])) for rule in rules]
    return [_screening(found)] if "adjustments" in found else []


def _learned(found: dict[str, Any]) -> Chart:
    bars = [Bar(_words(name), level, bits) for name, (level, bits) in found["attributes"].items()]
    bars.sort(key=lambda bar: -(bar.value or 0))
    same = found["prior"] + sum(bar.value or 0 for bar in bars)
    notes = _held(found["held_by"])
    for name, bits in found["related"].items():
        # Less than a twentieth as likely is not worth a reviewer's time.
        if (odds := 2 ** min(bits - same, 20)) >= 0.05:
            likely = f"{odds:.2g} times as likely as" if odds < 10 else "far likelier than"
            notes.append(f"Another explanation, {name}, is {likely} one party.")
    if found["pooled"]:
        notes.append("The other records of both entities were compared too.")
    return Chart(
        "learned", "Learned model", [*bars, Bar("Any two records", "before comparing", found["prior"])], notes
    )


def _weighted(rule: dict[str, Any], held: list[str]) -> Chart:
    return Chart(
        "weighted",
        f"Rule: {_words(rule['rule']).lower()}",
        [_comparison(each, rule["compared_weight"]) for each in rule["comparisons"]],
        _held([*rule["held_by"], *held]),
    )


def _comparison(found: dict[str, Any], compared: float) -> Bar:
    title, alike = _words(found["source"].split("|")[0].replace("+", " and ")), found["similarity"]
    if "_" in found["normalise"]:
        title = _words(found["normalise"])
    if alike is None:
        return Bar(title, "not on both records", None)
    detail = "same" if alike == 1 else "differs" if alike == 0 else f"{int(alike * 100)}% alike"
    role = ", a guard" if found["role"] == "guard" else ""
    return Bar(title, detail + role, found["contribution"], found["weight"] / compared if compared else None)


def _screening(found: dict[str, Any]) -> Chart:
    steps = [
        Bar("Name", _words(step["how"]).lower(), -step["cost"]) for step in found["words"] if step["cost"]
    ]
    # The name's score starts at 1, but cannot fall below 0.
    start = Bar(
        "Name",
        "before differences" if steps else "same",
        found["name"] - sum(bar.value or 0 for bar in steps),
    )
    findings = [
        Bar(_words(name), "agrees" if added > 0 else "", added)
        for name, added in found["adjustments"].items()
    ]
    return Chart("screening", "Screening", [start, *steps, *findings])


def _held(causes: list[str]) -> list[str]:
    return list(dict.fromkeys(_HELD.get(cause, f"Held back: {cause}.") for cause in causes))


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()
