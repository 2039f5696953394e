"""Gives each word of a name its role. The same text reads differently as a person and as an organisation."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from fincrime_graph.names.clean import Script, Text
from fincrime_graph.names.lexicon import Lexicon

Role = Literal[
    "core", "initial", "honorific", "particle", "generation", "legal_form", "generic", "place", "number"
]
NAMING: tuple[Role, ...] = ("core", "place", "generic", "number")

MOST_WORDS = 32
LONGEST_JOIN = 3
CACHED = 2**17
ORDINAL = r"0*(\d+)(?:st|nd|rd|th)?"
RUN_OF_INITIALS = "[^aeiouy0-9]{2,3}"
_SPACED_LETTERS = re.compile(r"\b[a-z](?: (?:and )?[a-z]\b)+")


class Word(NamedTuple):
    written: str
    text: str
    """The standard spelling: "ltd" for "limited", "2" for "ii"."""
    role: Role
    sound: str
    skeleton: str
    rarity: float


Span = tuple[tuple[int, ...], Word]
"""Positions in a name, and the words there written as one."""


@dataclass(frozen=True)
class Name:
    words: tuple[Word, ...]
    script: Script
    long: bool
    _word: Callable[[str, str, Role], Word]

    @cached_property
    def joins(self) -> list[Span]:
        """The whole name, and each short run of words, written as one word."""
        words = self.words
        named = tuple(n for n, word in enumerate(words) if word.role not in ("legal_form", "generation"))
        runs = [named] if len(named) > LONGEST_JOIN else []
        for size in range(LONGEST_JOIN, 1, -1):
            runs += [tuple(range(start, start + size)) for start in range(len(words) - size + 1)]
        texts = ("".join(words[n].written for n in run) for run in runs)
        return [(run, self._word(text, text, "core")) for run, text in zip(runs, texts, strict=True)]


class Parser:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._titles, self._honorifics = lexicon.words("title"), lexicon.words("honorific")
        self._particles, self._connectors = lexicon.words("particle"), lexicon.words("connector")
        self._forms, self._short_forms = lexicon.words("legal_form"), lexicon.words("short_form")
        self._generations, self._generic = lexicon.words("generation"), lexicon.words("generic")
        self._standard = lexicon.words("abbreviation", "synonym", "number")
        self._long_forms = [form for form in self._forms if " " not in form]
        self._word = lru_cache(CACHED)(self._new_word)
        self.parse = lru_cache(CACHED)(self._parse)

    def is_organisation(self, name: Text) -> bool:
        """Whether a name of unknown kind has a word that people's names do not."""
        first, *rest = name.text.split() or [""]
        words = (self._standard.get(word, word) if len(word) > 4 else word for word in (first, *rest))
        return (
            any(word in self._forms for word in rest)
            or (first in self._forms and len(first) > 2)
            or any(word in self._generic or word.isdigit() for word in words if word not in self._connectors)
        )

    def _parse(self, name: Text, person: bool) -> Name:
        words = tuple(self._person(name) if person else self._organisation(name))[:MOST_WORDS]
        if not any(word.role in NAMING for word in words):
            # "The Limited" and "Le Van" are names too.
            words = tuple(word._replace(role="core") for word in words)
        return Name(words, name.script, name.long, self._word)

    def _person(self, name: Text) -> Iterator[Word]:
        texts = name.text.split()
        texts = [text for text in texts if text not in self._titles] or texts
        others = sum(text not in self._honorifics and text not in self._particles for text in texts)
        for position, text in enumerate(texts):
            if position and text in self._generations:
                yield self._word(text, self._generations[text], "generation")
            elif text in self._particles and len(text) > 1:
                yield self._word(text, self._particles[text], "particle")
            elif text in self._honorifics and others > 1:
                yield self._word(text, text, "honorific")
            elif position > 1 and len(text) > 2 and text in self._forms:
                yield self._word(text, self._forms[text], "legal_form")
            elif len(text) == 1 or (
                re.fullmatch(RUN_OF_INITIALS, text) and not (name.script or self._is_known(text))
            ):
                yield from (self._word(letter, letter, "initial") for letter in text)
            else:
                yield self._word(text, text, "core")

    def _organisation(self, name: Text) -> Iterator[Word]:
        closed_up = _SPACED_LETTERS.sub(lambda run: run[0].replace(" and ", "").replace(" ", ""), name.text)
        texts = closed_up.split()
        for position, written in enumerate(texts):
            last = position == len(texts) - 1
            text = self._standard.get(written, written)
            # In "Fund I LP", the letter joins nothing.
            closing = len(written) == 1 and all(word in self._forms for word in texts[position + 1 :])
            if form := self._legal_form(written, last or not position, last and name.long):
                yield self._word(written, form, "legal_form")
            elif written in self._connectors and not closing:
                yield self._word(written, written, "particle")
            elif number := text[0].isdigit() and re.fullmatch(ORDINAL, text):
                yield self._word(written, number[1], "number")
            else:
                yield self._word(
                    written, text, "generic" if text in self._generic or text in self._titles else "core"
                )

    def _legal_form(self, text: str, outermost: bool, clipped: bool) -> str | None:
        form = self._forms.get(text) or (self._short_forms.get(text) if outermost else None)
        if form or not clipped or len(text) < 4 or text in self._generic:
            return form
        return next((self._forms[whole] for whole in self._long_forms if whole.startswith(text)), None)

    def _is_known(self, text: str) -> bool:
        sound = self._word(text, text, "core").sound
        return sound in self._lexicon.bands or (len(text) > 2 and sound in self._lexicon.nicknames)

    def _new_word(self, written: str, text: str, role: Role) -> Word:
        lexicon = self._lexicon
        sound = lexicon.sound(text)
        if role == "core" and lexicon.bands.get(sound) == "place":
            role = "place"
        return Word(written, text, role, sound, lexicon.skeleton(sound), lexicon.rarity(text, sound))
