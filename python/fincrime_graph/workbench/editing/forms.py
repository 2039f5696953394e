"""A ruleset as one document, and how two of them differ."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fincrime_graph.resolve.matching.rulesets import Row, Seeds


def _trimmed(value: object) -> object:
    return (value.strip() or None) if isinstance(value, str) else value


Word = Annotated[str, Field(max_length=1000)]
Text = Annotated[Annotated[str, Field(max_length=10_000)] | None, BeforeValidator(_trimmed)]
Origin = Annotated[
    int | None,
    Field(
        description="Which of the ruleset's rows this was, so that its other columns are kept. Null if new."
    ),
]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    def cells(self) -> Row:
        return self.model_dump(exclude={"origin", "rules", "comparisons"})


class ComparisonForm(_Form):
    origin: Origin = None
    source_attribute: Word
    target_attribute: Text = None
    normalise: Word = "text"
    method: Word = "levenshtein"
    threshold: float = 0.8
    weight: float
    role: Word = "optional"
    common_above: int | None = None


class RuleForm(_Form):
    origin: Origin = None
    rule: Word
    kind: Word = "weighted"
    threshold: float = 0
    review_only: bool = False
    description: Text = None
    comparisons: list[ComparisonForm] = Field([], max_length=100)


class RulesetForm(_Form):
    """The fields are the columns that docs/reference/matching.md describes."""

    ruleset: Word
    description: Text = None
    enabled: bool = True
    source_type: Word
    target_type: Word
    source_filter: Text = None
    target_filter: Text = None
    combine: Word = "max"
    review_threshold: float = 0.7
    auto_threshold: float = 0.8
    min_compared_weight: float = 0.6
    max_block_pairs: int = 5000
    merges: bool = False
    pipelines: Text = None
    rules: list[RuleForm] = Field([], max_length=100)


class Difference(BaseModel):
    rule: str | None = None
    comparison: str | None = Field(default=None, description="Its source attribute.")
    field: str | None = Field(default=None, description="Null if all of it was added or removed.")
    before: Any = None
    after: Any = None


def forms_of(seeds: Seeds) -> dict[str, RulesetForm]:
    def own(form: type[_Form], row: Row, rows: list[Row]) -> Row:
        places = [each["line"] for each in rows if each["ruleset"] == row["ruleset"]]
        known = row | {"origin": places.index(row["line"])}
        return {name: value for name, value in known.items() if name in form.model_fields}

    def rule(row: Row) -> RuleForm:
        parts = [own(ComparisonForm, each, seeds.comparisons) for each in seeds.comparisons_of(row)]
        return RuleForm.model_validate(own(RuleForm, row, seeds.rules) | {"comparisons": parts})

    return {
        row["ruleset"]: RulesetForm.model_validate(
            own(RulesetForm, row, seeds.rulesets) | {"rules": list(map(rule, seeds.rules_of(row)))}
        )
        for row in seeds.rulesets
    }


def differences(before: RulesetForm | None, after: RulesetForm | None) -> list[Difference]:
    found = list(_between(before, after))
    if not after:
        return found
    old, new = ({rule.rule: rule for rule in form.rules} if form else {} for form in (before, after))
    for name in old | new:
        found += _between(old.get(name), new.get(name), name)
        if name in new:
            was, now = _comparisons(old.get(name)), _comparisons(new[name])
            for key in was | now:
                found += _between(was.get(key), now.get(key), name, key[0])
    return found


def _comparisons(rule: RuleForm | None) -> dict[tuple[str, str, int], ComparisonForm]:
    """They have no key, so those that read the same values are told apart by their order."""
    seen, found = Counter[tuple[str, str]](), {}
    for each in rule.comparisons if rule else []:
        reads = each.source_attribute, each.normalise
        seen[reads] += 1
        found[(*reads, seen[reads])] = each
    return found


def _between(
    before: _Form | None, after: _Form | None, rule: str | None = None, comparison: str | None = None
) -> Iterator[Difference]:
    old, new = (form.cells() if form else None for form in (before, after))
    if old and new:
        for name in (name for name in old if old[name] != new[name]):
            yield Difference(rule=rule, comparison=comparison, field=name, before=old[name], after=new[name])
    elif old or new:
        yield Difference(rule=rule, comparison=comparison, before=old, after=new)
