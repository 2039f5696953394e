"""Scores two names: 1, less a cost for each way in which they differ."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fincrime_graph.names.align import Alignment, Side, Step
from fincrime_graph.names.clean import Cleaner, Text, as_texts
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import NAMING, Parser, Role

THRESHOLD = 0.8
_CONFLICT = 0.35
_LINEAGE = ("bin", "bint", "ould")


class Comparison(NamedTuple):
    score: float
    rarity: float
    """Bits of evidence in the words that the names share."""
    person: bool
    steps: list[Step]

    @property
    def same_words(self) -> bool:
        """Whether the names differ in no more than romanisation, spacing and order."""
        return all(step.how in ("same", "sound", "spacing", "order") for step in self.steps)

    def evidence(self) -> list[dict[str, object]]:
        return [step._asdict() for step in self.steps]


class Comparer:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._cleaner, self._parser = lexicon, Cleaner(lexicon), Parser(lexicon)

    def compare(self, left: str, right: str, kind: str | None = None) -> Comparison:
        """Compares two names as written. `kind` is person, organisation, vessel, aircraft or unknown."""
        names = self._cleaner.given_first(pa.array([left, right], pa.string()), np.full(2, kind == "person"))
        one, other = as_texts(*self._cleaner.clean(names))
        return self.compare_cleaned(one, other, kind)

    def compare_cleaned(self, left: Text, right: Text, kind: str | None) -> Comparison:
        if right < left:
            # Ties are broken from the left, and the score must not depend on which side a name is on.
            found = self.compare_cleaned(right, left, kind)
            return found._replace(steps=[Step(how, b, a, cost) for how, a, b, cost in found.steps])
        person = kind == "person" if kind else not any(map(self._parser.is_organisation, (left, right)))
        names = self._parser.parse(left, person), self._parser.parse(right, person)
        aligned = Alignment(*names, person, self._lexicon)
        if not _size(aligned, *NAMING, "honorific"):
            return Comparison(0.0, 0.0, person, [])
        steps = [*_weighted(aligned), *(_person(aligned) if person else _organisation(aligned))]
        score = max(0.0, round(1 - sum(step.cost for step in steps), 3))
        return Comparison(score, _rarity(aligned), person, steps)


def _rarity(aligned: Alignment) -> float:
    total = 0.0
    for step in aligned.steps:
        left = sum(aligned.left.words[n].rarity for n in step.left)
        right = sum(aligned.right.words[n].rarity for n in step.right)
        # A mistyped name is rarer than the name itself.
        total += (left + right) / 2 if step.how == "typo" else min(left, right)
    return total


def _size(aligned: Alignment, *roles: Role) -> int:
    """How many words of these roles agree."""
    return sum(
        max(
            sum(aligned.left.words[n].role in roles for n in step.left),
            sum(aligned.right.words[n].role in roles for n in step.right),
        )
        for step in aligned.steps
        if step.how not in ("initial", "clipped", "misspelt legal_form")
    )


def _weighted(aligned: Alignment) -> Iterator[Step]:
    """A slip counts for more when little else agrees."""
    size = _size(aligned, *NAMING)
    weight = 1.7 if size < 2 else min(1, 2.4 / size)
    # An initial that stands for the given name costs more than those that only add to the name.
    spare = size > 1
    for step in aligned.steps:
        if step.how == "initial":
            yield step._replace(cost=round(step.cost / 5, 3)) if spare else step
            spare = True
        else:
            yield step._replace(cost=round(step.cost * weight, 3))


def _unpaired(aligned: Alignment, *roles: Role) -> tuple[tuple[int, ...], tuple[int, ...]]:
    def of(side: Side) -> tuple[int, ...]:
        return tuple(n for n in sorted(side.free) if side.words[n].role in roles)

    return of(aligned.left), of(aligned.right)


def _marks(aligned: Alignment, role: Role, one_sided: float, different: float) -> Iterator[Step]:
    """Compares the words that qualify a name, such as Jr or Ltd."""
    left, right = _unpaired(aligned, role)
    if not {aligned.left.words[n].text for n in left} & {aligned.right.words[n].text for n in right}:
        if left and right:
            yield Step(f"different {role}", left, right, different)
        elif left or right:
            yield Step(f"extra {role}", left, right, one_sided)


def _different(left: tuple[int, ...], right: tuple[int, ...]) -> Step:
    return Step("different words", left, right, round(_CONFLICT + 0.05 * (len(left + right) - 2), 3))


def _reordered(aligned: Alignment) -> bool:
    order = [
        step.right for step in sorted(aligned.steps, key=lambda step: step.left) if step.left and step.right
    ]
    return order != sorted(order)


def _person(aligned: Alignment) -> Iterator[Step]:
    size = _size(aligned, *NAMING)
    left, right = _unpaired(aligned, *NAMING)
    initials = _unpaired(aligned, "initial")
    # Nadim S. Dajani is not Saad Dajani: with one word in common, an initial cannot excuse a spare name.
    unexcused = size < 2 and any(
        spare and any(word.role == "initial" for word in side.words[spare[0] :])
        for side, spare in ((aligned.left, left), (aligned.right, right))
    )
    if left and right:
        yield _different(left, right)
    elif unexcused or (aligned.in_characters and (left or right)):
        yield Step("different words", left, right, _CONFLICT)
    elif left or right:
        yield from _extra_names(aligned, left, right, size)
    if (initials[0] and (right or initials[1])) or (initials[1] and left):
        yield Step("different initial", *initials, 0.15 if size > 1 else _CONFLICT)
    elif any(initials):
        yield Step("extra initial", *initials, 0.02 if size > 1 else 0.2)
    if _reordered(aligned):
        # Names are turned round or shortened, but seldom both. Bare consonants in any order fit too many.
        loose = left or right or all(step.how.endswith("script") for step in aligned.steps)
        yield Step("order", (), (), _CONFLICT if _fathers_swapped(aligned) else 0.06 if loose else 0.01)
    yield from _marks(aligned, "generation", 0.03, _CONFLICT)
    yield from _marks(aligned, "legal_form", 0.03, 0.03)


def _extra_names(
    aligned: Alignment, left: tuple[int, ...], right: tuple[int, ...], size: int
) -> Iterator[Step]:
    if size < 2 and len(aligned.steps) < 2:
        yield Step("one word in common", left, right, _CONFLICT)
        return
    paired = [n for step in aligned.steps for n in (step.left if left else step.right)]
    for n in left + right:
        # People leave out a middle name more readily than their last, and their first least of all.
        if n < min(paired):
            how, cost = "first name", 0.1 if n == 0 else 0.075
        elif n > max(paired):
            how, cost = "last name", 0.075
        else:
            how, cost = "middle name", 0.06 if n - 1 in left + right else 0.035
        yield Step(
            f"extra {how}",
            (n,) if left else (),
            (n,) if right else (),
            cost if size < 3 else round(cost * 0.6, 3),
        )


def _fathers_swapped(aligned: Alignment) -> bool:
    """Ali bin Omar is not Omar bin Ali."""

    def fathers(side: Side) -> set[str]:
        words = [word for word in side.words if word.role != "particle" or word.text in _LINEAGE]
        return {father.sound for word, father in pairwise(words) if word.text in _LINEAGE}

    left, right = fathers(aligned.left), fathers(aligned.right)
    return bool(left and right) and (
        aligned.right.words[0].sound in left - right or aligned.left.words[0].sound in right - left
    )


def _organisation(aligned: Alignment) -> Iterator[Step]:
    size = _size(aligned, "core", "number")
    left, right = _unpaired(aligned, "core", "place", "generic")
    if left and right:
        yield _different(left, right)
    elif left or right:
        roles = [aligned.left.words[n].role for n in left] + [aligned.right.words[n].role for n in right]
        # The less the shared words say, the more another word changes the name.
        rarity = _rarity(aligned)
        costs = {"generic": 0.06, "place": 0.12, "core": 0.14 if rarity >= 24 else 0.25}
        cost = sum(costs[role] if size and rarity > 10 else 0.25 for role in roles)
        # A rare name stays itself with a town or a trade after it.
        yield Step(
            "extra words", left, right, round(min(cost, 0.18) if size > 1 and rarity >= 30 else cost, 3)
        )
    if _reordered(aligned):
        yield Step("order", (), (), 0.04)
    if any(numbers := _unpaired(aligned, "number")):
        yield _numbers(aligned, *numbers)
    yield from _marks(aligned, "legal_form", 0.01, 0.03)


def _numbers(aligned: Alignment, left: tuple[int, ...], right: tuple[int, ...]) -> Step:
    words = [aligned.left.words[n] for n in left] + [aligned.right.words[n] for n in right]
    # A payer adds a reference or a postcode; a series such as Fund II counts in small numbers.
    if (
        not (left and right)
        and _size(aligned, "core", "number")
        and all(len(word.text) >= 5 for word in words)
    ):
        return Step("extra number", left, right, 0.06)
    # From VI up, a last stroke is easily lost. That is worth a look when a long name is otherwise the same.
    if len(left) == len(right) == 1 and _size(aligned, *NAMING) >= 3:
        shorter, longer = sorted((word.written for word in words), key=len)
        if longer == f"{shorter}i" and shorter.strip("i"):
            return Step("numeral", left, right, 0.18)
    return Step("different number", left, right, _CONFLICT)
