"""Turns raw values into the forms that are compared. A value can have several forms; a blank has none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii
from duckdb import DuckDBPyConnection

from fincrime_graph.digest import digest
from fincrime_graph.resolve.matching.arrays import FEW, Array, Lists, firsts, pack
from fincrime_graph.resolve.matching.known_words import KnownWords

_SPACED = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_DROPPED = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_IS_DROPPED = bytes(byte in _DROPPED for byte in range(256))
_FILLERS = pa.array([mark * n for mark in "0123456789x" for n in range(1 if mark == "0" else 5, 40)])
_DOTS = ((r"\b([a-z])\.([a-z]{2})", r"\1 \2"), (r"\b([a-z])\.|['`]", r"\1"))
# The end of a number is the same with or without its country code and trunk prefix.
_PHONE_DIGITS = 9
_SHORTEST_PHONE = 6


@dataclass(frozen=True)
class Words:
    """The words of many values. Word `vocabulary[codes[i]]` belongs to value `owners[i]`."""

    vocabulary: pa.Array
    codes: Array
    owners: Array
    count: int

    @classmethod
    def split(cls, texts: pa.Array) -> "Words":
        lists = pc.ascii_split_whitespace(texts)
        words = lists.flatten().dictionary_encode()
        owners = pc.list_parent_indices(lists).to_numpy()
        split = cls(words.dictionary, words.indices.to_numpy(), owners, len(texts))
        return split.where(split.like("."))

    @classmethod
    def read(cls, raw: pa.Array) -> "Words":
        """As `split(plain(raw))`, but each distinct run of characters is folded once."""
        lists = pc.ascii_split_whitespace(raw)
        runs = lists.flatten().dictionary_encode()
        folded = cls.split(plain(runs.dictionary))
        origin, codes = Lists.of(folded.owners, folded.codes, folded.count).expand(runs.indices.to_numpy())
        return cls(folded.vocabulary, codes, pc.list_parent_indices(lists).to_numpy().take(origin), len(raw))

    def like(self, pattern: str) -> Array:
        return self._each(pc.match_substring_regex(self.vocabulary, pattern))

    def among(self, words: Iterable[str]) -> Array:
        if len(self.vocabulary) <= FEW and isinstance(words, dict):
            found: Array = np.array([word in words for word in self.vocabulary.to_pylist()], bool)[self.codes]
            return found
        return self._each(pc.is_in(self.vocabulary, pa.array(list(words), pa.string())))

    def where(self, keep: Array) -> "Words":
        return replace(self, codes=self.codes[keep], owners=self.owners[keep])

    def spelled(self, spellings: dict[str, str]) -> "Words":
        found = pc.index_in(self.vocabulary, pa.array(list(spellings), pa.string()))
        standard = pa.array(list(spellings.values()), pa.string()).take(found)
        return replace(self, vocabulary=pc.coalesce(standard, self.vocabulary))

    def having(self, flags: Array) -> Array:
        """For each word, how many words of its value are flagged."""
        return np.bincount(self.owners[flags], minlength=self.count)[self.owners]

    def lasts(self) -> Array:
        return np.roll(firsts(self.owners), -1)

    def ordered(self, rank: Array) -> "Words":
        return self.where(np.argsort(pack(self.owners, rank), kind="stable"))

    def alphabetical(self) -> "Words":
        return self.ordered(pc.rank(self.vocabulary).to_numpy().astype(np.int32)[self.codes])

    def joined(self, separator: str = " ") -> pa.Array:
        offsets = Lists.of(self.owners, self.codes, self.count).offsets
        return pc.binary_join(pa.ListArray.from_arrays(offsets, self.vocabulary.take(self.codes)), separator)

    def _each(self, flags: pa.Array) -> Array:
        each: Array = flags.to_numpy(zero_copy_only=False)[self.codes]
        return each


class Normaliser(KnownWords):
    """Normalises with the knowledge in the `words` and `placeholders` seeds."""

    def __init__(self, words: pa.Table, placeholders: pa.Table) -> None:
        super().__init__(words, lambda texts: letters(texts).to_pylist())
        self._placeholders = letters(placeholders["placeholder"].combine_chunks())
        self.digest = digest(self._kinds, sorted(self._placeholders.drop_null().to_pylist()))

    @classmethod
    def read(cls, con: DuckDBPyConnection) -> "Normaliser":
        return cls(*(con.sql(f"from config.{seed}").to_arrow_table() for seed in ("words", "placeholders")))

    def forms(self, way: str, raw: pa.Array, blank: pa.Array | None = None) -> list[pa.Array]:
        """Arrays as long as `raw`, each with one form of every value, or null. `blank` may be known already."""
        blank = self.blank(raw) if blank is None else blank
        forms = WAYS[way](self, raw)
        forms[1:] = [pc.if_else(pc.equal(form, forms[0]), "", form) for form in forms[1:]]
        return [pc.if_else(pc.or_(blank, pc.equal(form, "")), None, form) for form in forms]

    def blank(self, raw: pa.Array) -> pa.Array:
        """Whether each value is a placeholder, or has neither letter nor digit."""
        return pc.is_in(letters(raw), pa.concat_arrays([self._placeholders, pa.array([""])]))

    def placeholders(self, words: Words) -> Array:
        """Which of the values that these words came from are blanks."""
        filled = np.bincount(words.owners, minlength=words.count)
        # Only values that start as a placeholder does are worth putting together.
        known = self._placeholders.to_pylist()
        starts = words.among({text[:length] for text in known for length in range(1, len(text) + 1)})
        suspects = words.where(words.having(starts & firsts(words.owners)) > 0)
        blank: Array = pc.is_in(suspects.joined(""), self._placeholders).to_numpy(False, writable=True)
        blank |= filled == 0
        return blank

    def _bare_name(self, raw: pa.Array) -> Words:
        words = Words.read(raw)
        words = words.where(~words.among(self.words("title")))
        # A legal form never leads a name: there, "Sa" and "Ab" are somebody's given name.
        legal = words.among(self.words("legal_form")) & ~firsts(words.owners)
        return words.where(~legal).spelled(self.words("generation", "abbreviation"))

    def _name_orders(self, raw: pa.Array, separator: str) -> list[pa.Array]:
        # Sorted words survive a change of order; the written order survives a typo in a first letter.
        words = self._bare_name(raw)
        spelled_out = words.like("..")
        without_initials = words.where(spelled_out | (words.having(spelled_out) < 2))
        return [words.joined(separator), without_initials.alphabetical().joined(separator)]

    def verbatim(self, raw: pa.Array) -> list[pa.Array]:
        return [pc.utf8_trim_whitespace(raw)]

    def text(self, raw: pa.Array) -> list[pa.Array]:
        return [Words.read(raw).joined()]

    def name(self, raw: pa.Array) -> list[pa.Array]:
        return self._name_orders(raw, " ")

    def name_words(self, raw: pa.Array) -> list[pa.Array]:
        return [
            pc.if_else(pc.greater(pc.binary_length(form), 1), form, "") for form in self._name_orders(raw, "")
        ]

    def name_marks(self, raw: pa.Array) -> list[pa.Array]:
        words = Words.read(raw)
        later = ~firsts(words.owners)
        legal = words.among(self.words("legal_form")) & later
        series = words.like("^[a-z]$") & (words.having(legal) > 0)
        generation = words.among(self.words("generation")) & later
        marks = words.where(legal | series | generation | words.like("^[0-9]"))
        return [
            _or_none(marks.spelled(self.words("legal_form", "generation")).alphabetical().joined(), words)
        ]

    def name_initials(self, raw: pa.Array) -> list[pa.Array]:
        words = self._bare_name(raw)
        return [words.where(words.like("^[a-z]$")).joined()]

    def address(self, raw: pa.Array) -> list[pa.Array]:
        words = Words.read(raw)
        words = words.where(~words.among(self.words("address_noise")))
        # "Flat 3" is written before the street as often as after it.
        unit = words.among(self.words("unit"))
        unit |= np.roll(unit, 1) & ~firsts(words.owners)
        return [words.ordered(unit).spelled(self.words("street", "unit")).joined("")]

    def address_numbers(self, raw: pa.Array) -> list[pa.Array]:
        words = Words.read(raw)
        # A long number is a house only at the start; later it is a postcode.
        numbers = words.like("^[0-9]{1,4}[a-z]?$") | (words.like("^[0-9]") & firsts(words.owners))
        return [_or_none(words.where(numbers).alphabetical().joined(), words)]

    def identifier(self, raw: pa.Array) -> list[pa.Array]:
        return [_without_fillers(letters(raw))]

    def phone(self, raw: pa.Array) -> list[pa.Array]:
        number = letters(raw)
        worded = pc.invert(pc.ascii_is_decimal(number)).fill_null(False)
        without_words = pc.replace_substring_regex(
            number.filter(worded), "([0-9])(x|ext)[0-9]+$|[a-z]+", r"\1"
        )
        digits = pc.binary_slice(
            pc.replace_with_mask(number, worded, without_words).view(pa.binary()), -_PHONE_DIGITS
        )
        digits = pc.if_else(pc.less(pc.binary_length(digits), _SHORTEST_PHONE), "", digits.view(pa.string()))
        return [_without_fillers(digits)]

    def email(self, raw: pa.Array) -> list[pa.Array]:
        return [pc.if_else(pc.match_substring(raw, "@"), pc.ascii_lower(pc.ascii_trim_whitespace(raw)), "")]


WAYS: dict[str, Callable[[Normaliser, pa.Array], list[pa.Array]]] = {
    way.__name__: way
    for way in (
        Normaliser.verbatim,
        Normaliser.text,
        Normaliser.name,
        Normaliser.name_words,
        Normaliser.name_marks,
        Normaliser.name_initials,
        Normaliser.address,
        Normaliser.address_numbers,
        Normaliser.identifier,
        Normaliser.phone,
        Normaliser.email,
    )
}


def plain(raw: pa.Array) -> pa.Array:
    """Lower-case ASCII letters, digits and spaces. "S.A." is one word, and "Int.Ltd" two."""
    text = pc.ascii_lower(_ascii(raw))
    dotted = pc.match_substring_regex(text, "[.'`]").fill_null(False)
    closed_up = text.filter(dotted)
    for pattern, replacement in _DOTS if len(closed_up) else ():
        closed_up = pc.replace_substring_regex(closed_up, pattern, replacement)
    text = pc.replace_with_mask(text, dotted, closed_up)
    valid, offsets, data = text.buffers()
    spaced = pa.py_buffer(data.to_pybytes().translate(_SPACED))
    return pa.Array.from_buffers(pa.string(), len(text), [valid, offsets, spaced], offset=text.offset)


def letters(raw: pa.Array) -> pa.Array:
    """Lower-case ASCII letters and digits, with nothing between them."""
    text = pc.ascii_lower(_ascii(raw))
    valid, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1)
    written = data.to_pybytes()[: starts[-1]]
    dropped = np.flatnonzero(np.frombuffer(written.translate(_IS_DROPPED), bool))
    starts = starts - np.searchsorted(dropped, starts).astype(np.int32)
    kept = written.translate(None, _DROPPED)
    return pa.Array.from_buffers(pa.string(), len(text), [valid, pa.py_buffer(starts), pa.py_buffer(kept)])


def _ascii(raw: pa.Array) -> pa.Array:
    foreign = pc.invert(pc.string_is_ascii(raw)).fill_null(False)
    if not pc.any(foreign).as_py():
        return raw
    return pc.replace_with_mask(
        raw, foreign, pa.array(map(anyascii, raw.filter(foreign).to_pylist()), pa.string())
    )


def _without_fillers(values: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(values, _FILLERS), "", values)


def _or_none(found: pa.Array, words: Words) -> pa.Array:
    """Finding nothing in a value is a finding, not a blank: "Fund" differs from "Fund II"."""
    filled = np.bincount(words.owners, minlength=words.count) > 0
    return pc.if_else(pc.and_(pc.equal(found, ""), filled), "none", found)
