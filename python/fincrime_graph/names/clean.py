"""Turns names as written into lower-case ASCII words, and notes what that loses."""

import re
from collections.abc import Callable
from enum import IntFlag
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist, extractOne

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import FEW, Array
from fincrime_graph.resolve.matching.normalise import Words, plain

# These scripts put no spaces between the syllables that Latin spellings write as words.
_SYLLABLE = r"([\p{Han}\p{Hangul}])"
_LOSES_VOWELS = r"[^\P{L}\p{Latin}\p{Cyrillic}\p{Greek}\p{Han}\p{Common}]"
# Name fields are 30 characters wide or more, and the last of them may have been a space.
FULL_FIELD = 29
# A shorter legal form is one slip away from too many real words.
_LONG_FORM = 7


class Script(IntFlag):
    """What Latin letters lose of a name as it was written."""

    VOWELS = 1
    CHARACTERS = 2


class Text(NamedTuple):
    text: str
    script: Script
    long: bool
    """Long enough to have been clipped by the width of a field."""


class Cleaner:
    def __init__(self, lexicon: Lexicon) -> None:
        self._letters = [
            (_letter(written), rf"\1{read_as}\2") for written, read_as in lexicon.rules["script"]
        ]
        self._forms = lexicon.words("legal_form")
        phrases = sorted((form for form in self._forms if " " in form), key=len, reverse=True)
        self._short = {long: short for long, short in lexicon.words("synonym").items() if " " in long}
        self._short |= _compound_numbers(lexicon.words("number"))
        self._phrases = re.compile(rf"\b(?:{'|'.join([*phrases, *self._short])})\b")
        self._short |= self._forms
        self._long_phrases = [form for form in phrases if form.count(" ") > 1]
        gapped = (
            f"{form[: word.start()]}[a-z]+{form[word.end() :]}"
            for form in self._long_phrases
            for word in re.finditer(r"\b[a-z]{4,6}\b", form)
        )
        self._near_phrases = re.compile(rf"\b(?:{'|'.join(gapped)})\b")
        self._stumps = {
            form[:end]: self._forms[form]
            for form in phrases
            for end in range(max(_LONG_FORM, form.index(" ") + 2), len(form))
        }
        self._form_words = {word for form in self._forms for word in form.split()}
        self._long_words = sorted(word for word in self._form_words if len(word) >= _LONG_FORM)
        suffixes = "|".join(lexicon.words("generation", "title", "legal_form"))
        self._suffix = rf"(?i),\s*({suffixes})\.?\s*$"

    def given_first(self, names: pa.Array, people: Array) -> pa.Array:
        """Turns round those of the people's names that are written "Family, Given"."""
        turned = pc.and_(people, pc.equal(pc.count_substring(names, ","), 1))
        if not turned.true_count:
            return names
        chosen = names.filter(turned)
        if len(chosen) > FEW or any(re.search(self._suffix, name) for name in chosen.to_pylist()):
            chosen = pc.replace_substring_regex(chosen, self._suffix, r" \1")
        return pc.replace_with_mask(
            names, turned, pc.replace_substring_regex(chosen, "^(.*),(.*)$", r"\2 \1")
        )

    def clean(self, names: pa.Array) -> tuple[pa.Array, Array, Array]:
        """The fields of each name's `Text`. Long legal forms are put right and abbreviated."""
        long = pc.utf8_length(names).to_numpy() >= FULL_FIELD
        scripts = np.zeros(len(names), np.uint8)
        accented = pc.invert(pc.string_is_ascii(names))
        if accented.true_count:
            spaced = pc.replace_substring_regex(names.filter(accented), _SYLLABLE, r" \1 ")
            for lost, pattern in ((Script.VOWELS, _LOSES_VOWELS), (Script.CHARACTERS, _SYLLABLE)):
                scripts[accented.to_numpy(False)] |= np.uint8(lost) * pc.match_substring_regex(
                    spaced, pattern
                ).to_numpy(False)
            for pattern, replacement in self._letters:
                spaced = pc.replace_substring_regex(spaced, pattern, replacement)
            names = pc.replace_with_mask(names, accented, spaced)
        words = Words.split(plain(names))
        texts = words.spelled(self._misspelt_forms(words.vocabulary)).joined()
        for phrases, edit in ((self._phrases, self._abbreviated), (self._near_phrases, self._put_right)):
            # Arrow compiles a pattern at each call, which costs more than to try a few texts here.
            chosen = (
                pc.is_valid(texts) if len(texts) <= FEW else pc.match_substring_regex(texts, phrases.pattern)
            )
            texts = _edited(texts, chosen, partial(phrases.sub, edit))
        return _edited(texts, pa.array(long), self._unclipped), scripts, long

    def _misspelt_forms(self, vocabulary: pa.Array) -> dict[str, str]:
        words = vocabulary.filter(pc.greater_equal(pc.binary_length(vocabulary), _LONG_FORM - 1)).to_pylist()
        edits = cdist(self._long_words, words, scorer=OSA.distance, score_cutoff=1, dtype=np.uint8)
        slips = ((words[word], self._long_words[form]) for form, word in np.argwhere(edits == 1))
        return {word: form for word, form in slips if word not in self._form_words}

    def _abbreviated(self, phrase: re.Match[str]) -> str:
        return self._short.get(phrase[0], "")

    def _put_right(self, phrase: re.Match[str]) -> str:
        """A short word is known for a slip only by the rest of its form: "joint stok company"."""
        form = extractOne(phrase[0], self._long_phrases, scorer=OSA.distance, score_cutoff=1)
        return self._forms[form[0]] if form else phrase[0]

    def _unclipped(self, text: str) -> str:
        space = text.find(" ")
        while space > 0 and text[space + 1 :] not in self._stumps:
            space = text.find(" ", space + 1)
        return f"{text[:space]} {self._stumps[text[space + 1 :]]}" if space > 0 else text


def _compound_numbers(numbers: dict[str, str]) -> dict[str, str]:
    """From "twenty one" and "twenty first" to 99."""
    spelt = {word: value for word, value in numbers.items() if word.strip("ivx")}
    return {
        f"{tens} {units}": high[0] + low
        for tens, high in spelt.items()
        if re.fullmatch("[2-9]0", high)
        for units, low in spelt.items()
        if len(low) == 1
    }


def _edited(texts: pa.Array, chosen: pa.Array, edit: Callable[[str], str]) -> pa.Array:
    return pc.replace_with_mask(
        texts, chosen, pa.array(map(edit, texts.filter(chosen).to_pylist()), pa.string())
    )


def as_texts(texts: pa.Array, scripts: Array, long: Array) -> list[Text]:
    return list(map(Text, texts.to_pylist(), map(Script, scripts.tolist()), long.tolist()))


def _letter(written: str) -> str:
    start, end = r"^|[\s-]" * written.startswith("^"), r"$|\s" * written.endswith("$")
    return f"({start}){re.escape(written.strip('^$'))}({end})"
