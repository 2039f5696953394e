"""Gives each word of a name its role. The same text reads differently as a person and as an organisation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.names.lexicon import Lexicon

Role = Literal["core", "initial", "minor", "generation", "legal_form", "generic", "place", "number"]

MOST_WORDS = 32
LONGEST_JOIN = 3
CACHED = 2**17
ORDINAL = r"0*(\d+)(?:st|nd|rd|th)?"
# Fixed-width fields are seldom narrower than this, so a shorter name was not clipped.
_NARROWEST_FIELD = 20
_LOSES_SOUNDS = r"[^\P{L}\p{Latin}\p{Cyrillic}\p{Greek}\p{Han}\p{Common}]"
_SPACED_LETTERS = re.compile(r"\b[a-z](?: (?:and )?[a-z]\b)+")
_CONSONANTS = re.compile("[^aeiouy0-9]{2,3}")


class Text(NamedTuple):
    """A cleaned name. It is `foreign` if its script has no reliable vowels in Latin letters."""

    text: str
    foreign: bool


class Word(NamedTuple):
    text: str
    sound: str
    skeleton: str
    role: Role
    rarity: float


@dataclass(frozen=True, slots=True)
class Name:
    words: tuple[Word, ...]
    joins: tuple[tuple[tuple[int, ...], Word], ...]
    """Runs of words written as one, longest first, each with its positions."""
    foreign: bool
    may_be_clipped: bool


def foreign(names: pa.Array) -> pa.Array:
    return pc.match_substring_regex(names, _LOSES_SOUNDS).fill_null(False)


class Parser:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._titles, self._honorifics = lexicon.words("title"), lexicon.words("honorific")
        self._particles, self._connectors = lexicon.words("particle"), lexicon.words("connector")
        self._forms, self._short_forms = lexicon.words("legal_form"), lexicon.words("short_form")
        self._generations, self._generic = lexicon.words("generation"), lexicon.words("generic")
        self._standard = lexicon.words("abbreviation", "synonym", "number")
        self._long_forms = [form for form in self._forms if len(form) > 6 and " " not in form]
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
        may_be_clipped = len(name.text) >= _NARROWEST_FIELD
        roles = list(self._person(name) if person else self._organisation(name.text, may_be_clipped))
        if all(role != "core" for _, role in roles):
            # "The Limited" and "General Major" are names too.
            roles = [(text, "core" if role in ("minor", "legal_form") else role) for text, role in roles]
        words = tuple(self._word(text, role) for text, role in roles[:MOST_WORDS])
        return Name(words, tuple(self._joins(words)), name.foreign, may_be_clipped)

    def _person(self, name: Text) -> Iterator[tuple[str, Role]]:
        texts = name.text.split()
        texts = [text for text in texts if text not in self._titles] or texts
        others = sum(text not in self._honorifics and text not in self._particles for text in texts)
        for position, text in enumerate(texts):
            if position and text in self._generations:
                yield self._generations[text], "generation"
            elif text in self._particles:
                yield self._particles[text], "minor"
            elif text in self._honorifics:
                yield text, "minor" if others > 1 else "core"
            elif position > 1 and text in self._forms:
                yield self._forms[text], "legal_form"
            elif len(text) == 1:
                yield text, "initial"
            elif _CONSONANTS.fullmatch(text) and not name.foreign and not self._is_known(text):
                yield from ((letter, "initial") for letter in text)
            else:
                yield text, "core"

    def _organisation(self, name: str, may_be_clipped: bool) -> Iterator[tuple[str, Role]]:
        texts = _SPACED_LETTERS.sub(lambda run: run[0].replace(" and ", "").replace(" ", ""), name).split()
        for position, written in enumerate(texts):
            last = position == len(texts) - 1
            text = self._standard.get(written, written)
            if form := self._legal_form(written, last or not position, last and may_be_clipped):
                yield form, "legal_form"
            elif written in self._connectors and not (last and len(written) == 1):
                yield written, "minor"
            elif number := text[0].isdigit() and re.fullmatch(ORDINAL, text):
                yield number[1], "number"
            elif text in self._generic or text in self._titles:
                yield text, "generic"
            else:
                yield text, "core"

    def _legal_form(self, text: str, outermost: bool, clipped: bool) -> str | None:
        form = self._forms.get(text) or (self._short_forms.get(text) if outermost else None)
        if form or not clipped or len(text) < 3 or text in self._generic:
            return form
        return next((self._forms[whole] for whole in self._long_forms if whole.startswith(text)), None)

    def _joins(self, words: tuple[Word, ...]) -> Iterator[tuple[tuple[int, ...], Word]]:
        named = tuple(n for n, word in enumerate(words) if word.role not in ("legal_form", "generation"))
        runs = [named] if len(named) > LONGEST_JOIN else []
        for size in range(LONGEST_JOIN, 1, -1):
            runs += [tuple(range(start, start + size)) for start in range(len(words) - size + 1)]
        for run in runs:
            yield run, self._word("".join(words[n].text for n in run), "core")

    def _is_known(self, text: str) -> bool:
        sound = self._word(text, "core").sound
        return sound in self._lexicon.bands or sound in self._lexicon.nicknames

    def _new_word(self, text: str, role: Role) -> Word:
        sound = self._lexicon.sound(text)
        if role == "core" and self._lexicon.bands.get(sound) == "place":
            role = "place"
        return Word(text, sound, self._lexicon.skeleton(sound), role, self._lexicon.rarity(text, sound))
