"""The words of many names as the indexes see them, before anyone knows whether they name a person."""

from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.names.clean import FULL_FIELD
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import LONGEST_JOIN, MOST_WORDS, ORDINAL, RUN_OF_INITIALS
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.normalise import Words

# Pairs of words grow with the square of this, and so many words identify any name.
KEY_WORDS = 10


@dataclass(frozen=True)
class Terms:
    """Term `i` sounds like `sounds[codes[i]]`, and covers the key words `masks[i]` of name `owners[i]`."""

    sounds: pa.Array
    codes: Array
    owners: Array
    masks: Array


class KeyWords:
    """Gives a bit to each word worth looking up. `required` has, for each name, those that a match must cover."""

    def __init__(self, texts: pa.Array, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        written = Words.split(texts)
        self._written = written = written.where(_places(written, written.like("")) < MOST_WORDS)
        words = written.spelled(lexicon.words("abbreviation", "synonym", "number"))
        numbers = pc.replace_substring_regex(words.vocabulary, f"^{ORDINAL}$", r"\1")
        self.words = words = replace(words, vocabulary=numbers)
        self.sounds = lexicon.sounds(words.vocabulary)
        self._form = written.among(lexicon.words("title", "legal_form"))
        letter = written.like("^[a-z]$")
        key = ~(self._form | letter | written.among(lexicon.words("particle", "connector", "generation")))
        key |= words.having(key) == 0
        places = _places(words, key)
        self.key = key = key & (places < KEY_WORDS)
        self._masks = np.where(key, 1 << np.minimum(places, KEY_WORDS), 0).astype(np.uint32)
        self._initial = letter | written.like(f"^{RUN_OF_INITIALS}$") & ~self._form
        telling = key & ~self._initial & ~words.among(lexicon.words("generic", "honorific", "short_form"))
        telling &= ~replace(words, vocabulary=self.sounds).among(lexicon.places)
        # The last word of a long name may have been cut short, and two others are enough to find it by.
        long = pc.binary_length(texts).to_numpy() >= FULL_FIELD
        telling &= ~(words.lasts() & long[words.owners] & (_places(words, telling) >= 2))
        self.required = self._by_name(telling | (words.having(telling) == 0))
        firm = written.among(lexicon.words("legal_form")) | words.among(lexicon.words("generic"))
        self.firm: Array = np.bincount(words.owners[firm], minlength=words.count) > 0
        bits = map(lexicon.rarity, words.vocabulary.to_pylist(), self.sounds.to_pylist())
        self.rarity = np.fromiter(bits, float)[words.codes]

    def letters(self) -> tuple[Array, Array]:
        """For each name, a bit for the first letter of each of its initials, and of each of its words."""
        written = self._written
        first = pc.index_in(
            pc.utf8_slice_codeunits(written.vocabulary, 0, 1), pa.array(list(ascii_lowercase))
        )
        bits = (1 << first.fill_null(len(ascii_lowercase)).to_numpy()).astype(np.uint32)[written.codes]
        initials, every = np.zeros((2, written.count), np.uint32)
        np.bitwise_or.at(initials, written.owners, bits * self._initial)
        np.bitwise_or.at(every, written.owners, bits)
        return initials, every

    def singles(self) -> Terms:
        return Terms(
            self.sounds, self.words.codes[self.key], self.words.owners[self.key], self._masks[self.key]
        )

    def joins(self) -> Terms:
        """Runs of words written as one, and each whole name."""
        written, whole = self._written, self.closed_up()
        texts, owners, masks = [whole], [np.arange(len(whole), dtype=np.int32)], [self._by_name(self.key)]
        for size in range(2, LONGEST_JOIN + 1):
            starts = np.flatnonzero(written.owners[: 1 - size] == written.owners[size - 1 :])
            run = [starts + step for step in range(size)]
            parts = (written.vocabulary.take(written.codes[at]) for at in run)
            texts.append(pc.binary_join_element_wise(*parts, ""))
            owners.append(written.owners[starts])
            masks.append(np.bitwise_or.reduce([self._masks[at] for at in run]))
        covers = np.concatenate(masks) > 0
        joined = pa.concat_arrays(texts).filter(covers).dictionary_encode()
        sounds = self._lexicon.sounds(joined.dictionary)
        return Terms(
            sounds, joined.indices.to_numpy(), np.concatenate(owners)[covers], np.concatenate(masks)[covers]
        )

    def closed_up(self) -> pa.Array:
        """Each name without its spaces, titles and legal forms."""
        return self._written.where(~self._form | self.key).joined("")

    def _by_name(self, flags: Array) -> Array:
        return np.bincount(self.words.owners, self._masks * flags, self.words.count).astype(np.uint32)


def _places(words: Words, flags: Array) -> Array:
    """For each word, how many flagged words come before it in its name."""
    counts = np.bincount(words.owners[flags], minlength=words.count)
    places: Array = np.cumsum(flags) - flags - (np.cumsum(counts) - counts)[words.owners]
    return places
