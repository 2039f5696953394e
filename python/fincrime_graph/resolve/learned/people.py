"""Reads people's names into given, middle and family names, and grades pairs of name words."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import JaroWinkler, Prefix

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.learned.field import Field
from fincrime_graph.resolve.learned.levels import GENDERS, SCALES
from fincrime_graph.resolve.learned.spelling import Spellings
from fincrime_graph.resolve.learned.values import Column, Held
from fincrime_graph.resolve.matching.arrays import Array, Lists, codes_of, firsts
from fincrime_graph.resolve.matching.hashes import terms_of
from fincrime_graph.resolve.matching.normalise import Normaliser, Words

PARTS = ("given_name", "middle_name", "family_name", "generation", "title")
_COMMA = "0comma0"
_LEVEL = SCALES["given_name"]


def name_fields(columns: dict[str, Column], normaliser: Normaliser, lexicon: Lexicon) -> dict[str, Field]:
    """The parts share a vocabulary, so that a given name can be compared with a family name."""
    found: list[tuple[str, Array, Array]] = []
    vocabularies: list[pa.Array] = []
    for role in ("name", "given_name", "family_name"):
        raw = columns[role].values.dictionary_encode()
        vocabulary, parts = _parse(raw.dictionary, role, normaliser)
        for part, lists in parts.items():
            origin, codes = lists.expand(raw.indices.to_numpy())
            found.append((part, columns[role].owners[origin], codes + sum(map(len, vocabularies))))
        vocabularies.append(vocabulary)
    shared = pa.concat_arrays(vocabularies).dictionary_encode()
    words = NameWords(shared.dictionary, lexicon)

    fields = {}
    for part in PARTS:
        owners, codes = (np.concatenate([each[i] for each in found if each[0] == part]) for i in (1, 2))
        held = Held.of(owners, shared.indices.to_numpy()[codes], columns["name"].records)
        fields[part] = Field.of(SCALES.get(part, SCALES["gender"]), held, words.terms)
    loose = {"start": terms_of(pc.utf8_slice_codeunits(words.values, 0, 3))}
    initials = words.lengths == 1
    genders = pc.index_in(words.values, pa.array(GENDERS)).fill_null(-1).to_numpy()
    return fields | {
        "title": replace(fields["title"], held=fields["title"].held.mapped(genders)),
        "given_name": replace(fields["given_name"], grade=words.grade_given, vague=initials, loose=loose),
        "middle_name": replace(fields["middle_name"], grade=words.grade, vague=initials),
        "family_name": replace(fields["family_name"], grade=words.grade, vague=initials, loose=loose),
    }


def _parse(raw: pa.Array, role: str, normaliser: Normaliser) -> tuple[pa.Array, dict[str, Lists]]:
    """A vocabulary, and for each part of a name the words of it that each raw value has."""
    if role == "name":
        # "Smith, John" is turned round; "John Smith, 2nd Earl of Rye" is not.
        turned = pc.invert(pc.match_substring_regex(raw, r", .*(\d|\bof )"))
        raw = pc.if_else(turned, pc.replace_substring(raw, ",", f" {_COMMA} ", max_replacements=1), raw)
    words = Words.read(raw)
    words = words.where(~normaliser.placeholders(words.where(~words.among([_COMMA])))[words.owners])

    generations = normaliser.words("generation")
    ordinal = words.like("^[0-9]+(st|nd|rd|th)$")
    is_generation = (
        words.among(generations) & words.like("..") & ~firsts(words.owners) & (~ordinal | words.lasts())
    )
    generation = words.where(is_generation).spelled(generations)
    words = words.where(~is_generation & ~ordinal & ~words.among(["of", "the", "and"]))
    # A title where the family name stands is a family name: Anna King, but not King Charles.
    titles = normaliser.words("title")
    is_title = words.among(titles) & ~_in_family(words, role, titles=True)
    title = words.where(is_title & words.among(word for word, gender in titles.items() if gender in GENDERS))
    title = title.spelled(titles)
    words = words.where(~is_title)
    in_family = _in_family(words, role)
    is_word = ~words.among([_COMMA])
    particle = words.among(normaliser.words("particle")) & words.like("..")
    # Particles in front of the family name belong to it: Jan van der Berg.
    for _ in range(2):
        in_family |= particle & np.roll(in_family, -1) & ~firsts(words.owners) & ~words.lasts()
    family, forenames = words.where(in_family & is_word), words.where(~in_family & is_word)
    compound = family.where(family.having(np.ones(len(family.codes), bool)) > 1)
    family = family.where(~family.among(normaliser.words("particle")) | family.lasts())

    whole = compound.owners[firsts(compound.owners)]
    size = len(words.vocabulary)
    vocabulary = pa.concat_arrays(
        [words.vocabulary, generation.vocabulary, title.vocabulary, compound.joined("").take(whole)]
    )
    first = firsts(forenames.owners)
    parts = {
        "given_name": (forenames.owners[first], forenames.codes[first]),
        "middle_name": (forenames.owners[~first], forenames.codes[~first]),
        # Each word of a compound name counts, and so does the whole written as one.
        "family_name": (
            np.append(family.owners, whole),
            np.append(family.codes, 3 * size + np.arange(len(whole))),
        ),
        "generation": (generation.owners, size + generation.codes),
        "title": (title.owners, 2 * size + title.codes),
    }
    return vocabulary, {part: Held.of(*pairs, len(raw)).lists for part, pairs in parts.items()}


def _in_family(words: Words, role: str, titles: bool = False) -> Array:
    if role != "name":
        return (words.lasts() if titles else np.ones(len(words.codes), bool)) & (role == "family_name")
    comma = words.among([_COMMA])
    trailing = comma & words.lasts()
    divides = words.having(comma & ~trailing & ~firsts(words.owners)) > 0
    commas_so_far = np.cumsum(comma)
    before_comma = commas_so_far == np.maximum.accumulate(
        np.where(firsts(words.owners), commas_so_far - comma, 0)
    )
    if titles:
        return np.where(divides, before_comma & np.roll(comma, -1), words.lasts())
    return np.where(divides, before_comma, words.lasts() | np.roll(trailing, -1))


class NameWords(Spellings):
    def __init__(self, values: pa.Array, lexicon: Lexicon) -> None:
        super().__init__(values)
        sounds = lexicon.sounds(values)
        self._sounds, self._are_nicknames = codes_of(sounds), lexicon.nickname_test(sounds)
        self._initials = codes_of(pc.utf8_slice_codeunits(values, 0, 1))

    def grade(self, ours: Array, theirs: Array) -> Array:
        shorter = np.minimum(self.lengths[ours], self.lengths[theirs])
        same_initial = self._initials[ours] == self._initials[theirs]
        edits = self.edits(ours, theirs, np.where(shorter < 3, 0, np.where(shorter < 6, 1, 2)))
        levels = np.full(len(ours), _LEVEL["different"])
        maybe = np.flatnonzero(
            same_initial & (shorter > 1) & (edits > 2) & (self.overlap(ours, theirs) >= 0.5)
        )
        is_start = self.measure(Prefix.similarity, ours[maybe], theirs[maybe]) == shorter[maybe]
        alike = self.measure(JaroWinkler.similarity, ours[maybe], theirs[maybe]) >= 0.87
        levels[maybe[is_start | alike]] = _LEVEL["similar"]
        levels[edits == 2] = _LEVEL["similar"]
        levels[edits == 1] = _LEVEL["typo"]
        levels[self._sounds[ours] == self._sounds[theirs]] = _LEVEL["other spelling"]
        levels[shorter == 1] = np.where(same_initial, _LEVEL["initial"], _LEVEL["different"])[shorter == 1]
        return levels

    def grade_given(self, ours: Array, theirs: Array) -> Array:
        levels = self.grade(ours, theirs)
        return np.where(self._are_nicknames(ours, theirs), np.minimum(levels, _LEVEL["nickname"]), levels)
