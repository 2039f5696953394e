"""Pairs the words of two names, surest pairs first. Each word is used once."""

from collections.abc import Callable, Iterable
from itertools import chain, product
from typing import NamedTuple

from rapidfuzz.distance import OSA

from fincrime_graph.names import words
from fincrime_graph.names.clean import Script
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import Name, Span, Word

Pairs = Iterable[tuple[Span, Span]]
_SHORTEST_MISSPELT_JOIN = 8


class Step(NamedTuple):
    """One finding: the positions of the words on each side, and what it takes from the score."""

    how: str
    left: tuple[int, ...]
    right: tuple[int, ...]
    cost: float


class Side:
    """A name, and the positions of its words that have no partner yet."""

    def __init__(self, name: Name) -> None:
        self.name, self.words, self.free = name, name.words, set(range(len(name.words)))

    def all(self) -> list[Span]:
        return [((n,), word) for n, word in enumerate(self.words) if n in self.free]

    def singles(self) -> list[Span]:
        return [span for span in self.all() if span[1].role not in ("particle", "legal_form", "generation")]

    def joins(self) -> list[Span]:
        if len(self.free) < 2:
            return []
        return [span for span in self.name.joins if self.free.issuperset(span[0])]


class Alignment:
    def __init__(self, left: Name, right: Name, person: bool, lexicon: Lexicon) -> None:
        self.left, self.right, self._person, self._lexicon = Side(left), Side(right), person, lexicon
        self._across_scripts = Script.VOWELS in left.script ^ right.script
        self.in_characters = Script.CHARACTERS in left.script & right.script
        self.steps: list[Step] = []
        stages = [
            (self._joined, self._respaced),
            (self._single, self._same),
            (self._rejoined, self._respaced),
            (self._single, self._alike),
            (self._joined, self._misspelt_join),
            (self._single, self._initial),
            (self._with_form, self._misspelt_form),
        ]
        if self.in_characters:
            # In Chinese or Korean, another character is another name, however alike the two sound.
            stages = [(self._single, self._identical)]
        elif self._one_within_other():
            # Then respacing can wait, and is seldom needed.
            stages[:2] = stages[1::-1]
        for pairs, likeness in stages:
            if self.left.free and self.right.free:
                self._pair(pairs(), likeness)
        if self.steps:
            self._clip()

    def _one_within_other(self) -> bool:
        left, right = ({word.sound for _, word in side.singles()} for side in (self.left, self.right))
        return left <= right or right <= left

    def _pair(self, pairs: Pairs, likeness: Callable[[Word, Word], words.Likeness | None]) -> None:
        found = [
            Step(like[0], left, right, like[1])
            for (left, one), (right, other) in pairs
            if (like := likeness(one, other))
        ]
        for step in sorted(found, key=lambda step: (step.cost, -len(step.left) - len(step.right))):
            if self.left.free.issuperset(step.left) and self.right.free.issuperset(step.right):
                self._add(step)

    def _add(self, step: Step) -> None:
        self.left.free.difference_update(step.left)
        self.right.free.difference_update(step.right)
        self.steps.append(step)

    def _single(self) -> Pairs:
        return product(self.left.singles(), self.right.singles())

    def _joined(self) -> Pairs:
        return chain(
            product(self.left.joins(), self.right.all()), product(self.left.all(), self.right.joins())
        )

    def _rejoined(self) -> Pairs:
        # Runs that share a word differ in a particle or a legal form at most, and are no respacing.
        return (
            (left, right)
            for left, right in product(self.left.joins(), self.right.joins())
            if self.left.words[left[0][0]].sound != self.right.words[right[0][0]].sound
            # VII LP sounds like VIII LP.
            and not self.left.words[left[0][0]].role == self.right.words[right[0][0]].role == "number"
        )

    def _with_form(self) -> Pairs:
        pairs = product(self.left.all(), self.right.all())
        return (pair for pair in pairs if {word.role for _, word in pair} == {"legal_form", "core"})

    def _identical(self, left: Word, right: Word) -> words.Likeness | None:
        return words.SAME if left.text == right.text else None

    def _same(self, left: Word, right: Word) -> words.Likeness | None:
        return words.same(left, right, self._person)

    def _respaced(self, left: Word, right: Word) -> words.Likeness | None:
        if left.written == right.written:
            return words.SPACING
        # "Anna A" sounds like "Anna", but the initial is a word of its own.
        if left.sound != right.sound or left.text in right.text or right.text in left.text:
            return None
        return words.SPACING if self._same(left, right) else None

    def _alike(self, left: Word, right: Word) -> words.Likeness | None:
        found = words.alike(left, right, self._person, self._across_scripts, self._lexicon)
        stump = (
            any(
                side.name.long and word is side.words[-1] and other.written.startswith(word.written)
                for side, word, other in ((self.left, left, right), (self.right, right, left))
            )
            if found == words.ENDING
            else False
        )
        # A word that the field cut short is charged once, with the rest of the name.
        return None if stump else found

    def _misspelt_join(self, left: Word, right: Word) -> words.Likeness | None:
        if min(len(left.text), len(right.text)) < (3 if self._across_scripts else _SHORTEST_MISSPELT_JOIN):
            return None
        how, cost = self._alike(left, right) or ("", 0)
        return (
            (f"spacing and {how}", cost + words.SPACING[1])
            if how in ("typo", "sound and typo", "vowels", "script")
            else None
        )

    def _misspelt_form(self, left: Word, right: Word) -> words.Likeness | None:
        slip = OSA.distance(left.written, right.written) == 1 and len(left.written + right.written) > 6
        return words.MISSPELT_FORM if slip else None

    def _initial(self, left: Word, right: Word) -> words.Likeness | None:
        if "initial" in (left.role, right.role):
            fits = left.text[0] == right.text[0] or (
                self._across_scripts and left.sound[:1] == right.sound[:1]
            )
            return words.INITIAL if fits else None
        # In "Family, Given", the field ends in what is now the middle of the name.
        cut = (self.left.name.long and right.text.startswith(left.text)) or (
            self.right.name.long and left.text.startswith(right.text)
        )
        return words.CLIPPED if cut and self._person else None

    def _clip(self) -> None:
        """A long name that is the start of the other was cut off, perhaps within a word."""
        ends = (
            max(n for step in self.steps for n in step.left),
            max(n for step in self.steps for n in step.right),
        )
        left = tuple(range(ends[0] + 1, len(self.left.words)))
        right = tuple(range(ends[1] + 1, len(self.right.words)))
        for short, stump, whole, rest in (
            (self.left, left, self.right, right),
            (self.right, right, self.left, left),
        ):
            if short.name.long and rest and not (self._person and not stump):
                kept = " ".join(short.words[n].written for n in stump)
                cut = " ".join(whole.words[n].written for n in rest)
                roles = {whole.words[n].role for n in rest}
                # Fund II is not Fund III cut short.
                if cut.startswith(kept) and cut != kept and not roles <= {"number", "generation"}:
                    how, cost = words.CLIPPED_FORM if roles == {"legal_form"} else words.CLIPPED
                    self._add(Step(how, left, right, cost))
                    return
