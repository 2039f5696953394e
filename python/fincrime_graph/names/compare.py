"""Scores two names: 1, less a cost for each way in which they differ."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from fincrime_graph.names.align import Alignment, Step
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import Name, Parser, Role, Text, foreign

THRESHOLD = 0.8
_CONFLICT = 0.35
_NAMING: tuple[Role, ...] = ("core", "place", "generic", "number")
_LINEAGE = ("bin", "bint", "ould")


class Comparison(NamedTuple):
    score: float
    rarity: float
    """Bits of evidence in the words that the names share."""
    person: bool
    steps: list[Step]

    def evidence(self) -> list[dict[str, object]]:
        return [step._asdict() for step in self.steps]


class Comparer:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._parser = lexicon, Parser(lexicon)

    def compare(self, left: str, right: str, kind: str | None = None) -> Comparison:
        """Compares two names as written. `kind` is person, organisation, vessel, aircraft or unknown."""
        names = pa.array([left, right], pa.string())
        one, other = map(Text, self._lexicon.clean(names).to_pylist(), foreign(names).to_pylist())
        return self.compare_cleaned(one, other, kind)

    def compare_cleaned(self, left: Text, right: Text, kind: str | None) -> Comparison:
        if right < left:
            # Ties are broken from the left, and the score must not depend on which side a name is on.
            found = self.compare_cleaned(right, left, kind)
            return found._replace(steps=[Step(how, b, a, cost) for how, a, b, cost in found.steps])
        person = kind == "person" if kind else not any(map(self._parser.is_organisation, (left, right)))
        names = self._parser.parse(left, person), self._parser.parse(right, person)
        aligned = Alignment(*names, person, self._lexicon)
        if not aligned.steps:
            return Comparison(0.0, 0.0, person, [])
        steps = [*_weighted(aligned), *(_person(aligned) if person else _organisation(aligned))]
        score = max(0.0, round(1 - sum(step.cost for step in steps), 3))
        return Comparison(score, sum(_rarity(aligned, step) for step in aligned.steps), person, steps)

    def is_organisation(self, name: Text) -> bool:
        return self._parser.is_organisation(name)


def _rarity(aligned: Alignment, step: Step) -> float:
    sides = (aligned.left, step.left), (aligned.right, step.right)
    return min(sum(name.words[n].rarity for n in positions) for name, positions in sides)


def _size(aligned: Alignment, *roles: Role) -> int:
    """How many words of these roles agree."""
    return sum(
        max(
            sum(aligned.left.words[n].role in roles for n in step.left),
            sum(aligned.right.words[n].role in roles for n in step.right),
        )
        for step in aligned.steps
        if step.how != "initial"
    )


def _weighted(aligned: Alignment) -> Iterator[Step]:
    """A slip counts for more when little else agrees."""
    size = _size(aligned, *_NAMING)
    weight = 1.6 if size < 2 else min(1, 2.4 / size)
    for step in aligned.steps:
        middle_initial = step.how == "initial" and size > 1
        yield step._replace(cost=round(step.cost * (0.25 if middle_initial else weight), 3))


def _unpaired(aligned: Alignment, *roles: Role) -> tuple[tuple[int, ...], tuple[int, ...]]:
    def side(name: Name, free: set[int]) -> tuple[int, ...]:
        return tuple(n for n in sorted(free) if name.words[n].role in roles)

    return side(aligned.left, aligned.free_left), side(aligned.right, aligned.free_right)


def _marks(aligned: Alignment, role: Role, one_sided: float, different: float) -> Iterator[Step]:
    """Compares the words that qualify a name, such as Jr or Ltd."""
    left, right = _unpaired(aligned, role)
    if not {aligned.left.words[n].text for n in left} & {aligned.right.words[n].text for n in right}:
        if left and right:
            yield Step(f"different {role}", left, right, different)
        elif left or right:
            yield Step(f"extra {role}", left, right, one_sided)


def _reordered(aligned: Alignment) -> bool:
    order = [step.right for step in sorted(aligned.steps, key=lambda step: step.left)]
    return order != sorted(order)


def _person(aligned: Alignment) -> Iterator[Step]:
    size = _size(aligned, *_NAMING)
    left, right = _unpaired(aligned, *_NAMING)
    initials = _unpaired(aligned, "initial")
    if left and right:
        yield Step("different words", left, right, _CONFLICT + 0.05 * (len(left + right) - 2))
    elif left or right:
        # One word in common is not a person, and two out of many are a coincidence.
        extra = len(left + right)
        each = _CONFLICT if len(aligned.steps) < 2 and size < 2 else 0.04 if size < 3 else 0.025
        yield Step("extra words", left, right, round(each * extra, 3))
    if (initials[0] and (right or initials[1])) or (initials[1] and left):
        yield Step("different initial", *initials, 0.15 if size > 1 else _CONFLICT)
    elif any(initials):
        yield Step("extra initial", *initials, 0.02 if size > 1 else 0.2)
    if _reordered(aligned):
        yield Step("order", (), (), _CONFLICT if _fathers_swapped(aligned) else 0.01)
    yield from _marks(aligned, "generation", 0.03, _CONFLICT)
    yield from _marks(aligned, "legal_form", 0.03, 0.03)


def _fathers_swapped(aligned: Alignment) -> bool:
    """Ali bin Omar is not Omar bin Ali."""

    def fathers(name: Name) -> set[int]:
        return {n + 1 for n, word in enumerate(name.words) if word.text in _LINEAGE}

    left, right = fathers(aligned.left), fathers(aligned.right)
    roles = {(step.left[0] in left, step.right[0] in right) for step in aligned.steps}
    return {(True, False), (False, True)} <= roles


def _organisation(aligned: Alignment) -> Iterator[Step]:
    size = _size(aligned, "core", "number")
    left, right = _unpaired(aligned, "core", "place", "generic")
    if left and right:
        yield Step("different words", left, right, _CONFLICT + 0.05 * (len(left + right) - 2))
    elif left or right:
        roles = [aligned.left.words[n].role for n in left] + [aligned.right.words[n].role for n in right]
        costs = {"generic": 0.07, "place": 0.12, "core": 0.25 if size < 3 else 0.12}
        yield Step(
            "extra words", left, right, round(sum(costs[role] if size else _CONFLICT for role in roles), 3)
        )
    if _reordered(aligned):
        yield Step("order", (), (), 0.04)
    if any(numbers := _unpaired(aligned, "number")):
        yield Step("different number", *numbers, _CONFLICT)
    yield from _marks(aligned, "legal_form", 0.01, 0.03)
