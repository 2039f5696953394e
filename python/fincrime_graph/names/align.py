"""Pairs the words of two names, surest pairs first. Each word is used once."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from fincrime_graph.names import words
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import Name, Word

Span = tuple[tuple[int, ...], Word]
_NOT_NAMES = ("minor", "legal_form", "generation")
_SHORTEST_MISSPELT_JOIN = 8


class Step(NamedTuple):
    """One finding: the positions of the words on each side, and what it takes from the score."""

    how: str
    left: tuple[int, ...]
    right: tuple[int, ...]
    cost: float


class Alignment:
    def __init__(self, left: Name, right: Name, person: bool, lexicon: Lexicon) -> None:
        self.left, self.right, self._person, self._lexicon = left, right, person, lexicon
        self.steps: list[Step] = []
        self.free_left, self.free_right = set(range(len(left.words))), set(range(len(right.words)))
        for spans, likeness in (
            (self._joined, self._respaced),
            (self._single, self._same),
            (self._rejoined, self._respaced),
            (self._single, self._alike),
            (self._joined, self._misspelt_join),
            (self._single, self._shortened),
        ):
            if self.free_left and self.free_right:
                self._pair(spans(), likeness)

    def _pair(
        self, spans: Iterator[tuple[Span, Span]], likeness: Callable[[Word, Word], words.Likeness | None]
    ) -> None:
        found = [
            Step(like[0], left, right, like[1])
            for (left, one), (right, other) in spans
            if (like := likeness(one, other))
        ]
        for step in sorted(found, key=lambda step: (step.cost, -len(step.left) - len(step.right))):
            if self.free_left.issuperset(step.left) and self.free_right.issuperset(step.right):
                self.free_left.difference_update(step.left)
                self.free_right.difference_update(step.right)
                self.steps.append(step)

    def _single(self) -> Iterator[tuple[Span, Span]]:
        return product(_singles(self.left, self.free_left), _singles(self.right, self.free_right))

    def _joined(self) -> Iterator[tuple[Span, Span]]:
        yield from product(_joins(self.left, self.free_left), _singles(self.right, self.free_right))
        yield from product(_singles(self.left, self.free_left), _joins(self.right, self.free_right))

    def _rejoined(self) -> Iterator[tuple[Span, Span]]:
        return product(_joins(self.left, self.free_left), _joins(self.right, self.free_right))

    def _same(self, left: Word, right: Word) -> words.Likeness | None:
        return words.same(left, right, self._person)

    def _respaced(self, left: Word, right: Word) -> words.Likeness | None:
        # "Anna A" sounds like "Anna", but the initial is a word of its own.
        swallowed = left.text != right.text and (
            left.text.startswith(right.text) or right.text.startswith(left.text)
        )
        return (
            words.SPACING if left.sound == right.sound and not swallowed and self._same(left, right) else None
        )

    def _alike(self, left: Word, right: Word) -> words.Likeness | None:
        return words.alike(left, right, self._person, self.left.foreign != self.right.foreign, self._lexicon)

    def _misspelt_join(self, left: Word, right: Word) -> words.Likeness | None:
        across_scripts = self.left.foreign != self.right.foreign
        if min(len(left.text), len(right.text)) < _SHORTEST_MISSPELT_JOIN and not across_scripts:
            return None
        like = self._alike(left, right)
        return ("spacing and spelling", like[1] + words.SPACING[1]) if like and like[0] != "typos" else None

    def _shortened(self, left: Word, right: Word) -> words.Likeness | None:
        (short, name), (long, _) = sorted(
            ((left, self.left), (right, self.right)), key=lambda x: len(x[0].text)
        )
        if short.role == "initial":
            return words.INITIAL if short.text == long.text[0] or short.sound == long.sound[:1] else None
        clipped = name.may_be_clipped and short is name.words[-1] and "number" not in (short.role, long.role)
        return words.CLIPPED if clipped and len(short.text) > 1 and long.text.startswith(short.text) else None


def _singles(name: Name, free: set[int]) -> list[Span]:
    return [((n,), word) for n, word in enumerate(name.words) if n in free and word.role not in _NOT_NAMES]


def _joins(name: Name, free: set[int]) -> list[Span]:
    return [join for join in name.joins if free.issuperset(join[0])]
