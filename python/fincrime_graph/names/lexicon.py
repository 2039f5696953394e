"""What the seeds know about the words of names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching.arrays import FEW, Array, firsts
from fincrime_graph.resolve.matching.known_words import KnownWords
from fincrime_graph.resolve.matching.normalise import letters, plain

SEEDS = ("words", "sounds", "nicknames", "common_words", "placeholders")
_SHORT_TEXT = 200
_DOUBLED = re.compile(r"([a-\x7f])(?=\1)")
_BITS = {"generic": 3.0, "prefix": 3.0, "place": 5.0, "very_common": 6.0, "common": 9.0, "rarest": 20.0}


class Lexicon(KnownWords):
    def __init__(
        self,
        words: pa.Table,
        sounds: pa.Table,
        nicknames: pa.Table,
        common_words: pa.Table,
        placeholders: pa.Table,
    ) -> None:
        super().__init__(words, _tidy)
        self.placeholders = letters(placeholders["placeholder"].combine_chunks())
        self._nicknames, self._common_words = nicknames, common_words
        self.rules: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for rule in sounds.to_pylist():
            self.rules[rule["stage"]].append((rule["written"], rule["read_as"] or ""))

    @classmethod
    def read(cls, con: DuckDBPyConnection) -> "Lexicon":
        return cls(*(con.sql(f"from config.{seed} order by line").to_arrow_table() for seed in SEEDS))

    def sounds(self, words: pa.Array) -> pa.Array:
        """For lower-case ASCII words, a key that the spellings and romanisations of one name share."""
        return _respell(words, self.rules["sound"])

    def skeletons(self, sounds: pa.Array) -> pa.Array:
        """The consonants of sounds: all that some scripts write, and too little to tell names apart."""
        return _respell(sounds, self.rules["skeleton"])

    def sound(self, word: str) -> str:
        return _rewrite(word, self.rules["sound"])

    def skeleton(self, sound: str) -> str:
        return _rewrite(sound, self.rules["skeleton"])

    def rarity(self, word: str, sound: str) -> float:
        """Roughly how many bits of evidence it is that two names share this word."""
        if len(word) == 1 or word in self._kinds["generic"] or word in self._kinds["honorific"]:
            return _BITS["generic"]
        if band := self.bands.get(sound):
            return _BITS[band]
        # Of the words that nobody listed, the longer ones are the rarer.
        return min(6 + 1.25 * len(sound), _BITS["rarest"])

    def father(self, word: str) -> str | None:
        """The sound of the name in a patronymic, and the last letter, which tells a son from a daughter."""
        for ending in self._kinds["patronymic"]:
            if word.endswith(ending) and len(word) > len(ending) + 2:
                return self.sound(word.removesuffix(ending)) + ending[-1]
        return None

    def nickname_test(self, sounds: pa.Array) -> Callable[[Array, Array], Array]:
        """Tells, for pairs of positions in `sounds`, whether one is a short or foreign form of the other."""
        known, pairs = self._nickname_table
        codes = pc.index_in(sounds, known).fill_null(len(known)).to_numpy()
        return lambda left, right: pairs[codes[left], codes[right]]

    @cached_property
    def nicknames(self) -> dict[str, set[str]]:
        """For a sound, the sounds of its nicknames and of the names that it is a nickname of."""
        from nicknames import NickNamer

        pairs = [(name, nick) for name, nicks in NickNamer().nickname_lookup.items() for nick in nicks]
        for row in self._nicknames.to_pylist():
            pairs += combinations([row["name"], *row["nicknames"].split()], 2)
        related = defaultdict(set)
        for name, nick in zip(*map(self._sounds_of, zip(*pairs, strict=True)), strict=True):
            if name != nick:
                related[name].add(nick)
                related[nick].add(name)
        return dict(related)

    @cached_property
    def bands(self) -> dict[str, str]:
        """The band in `common_words` of each sound that has one. Its first row counts."""
        rows = reversed(self._common_words.to_pylist())
        bands = [(word, row["band"]) for row in rows for word in row["words"].split()]
        return dict(zip(self._sounds_of(word for word, _ in bands), (band for _, band in bands), strict=True))

    @cached_property
    def places(self) -> list[str]:
        return [sound for sound, band in self.bands.items() if band == "place"]

    @cached_property
    def _nickname_table(self) -> tuple[pa.Array, Array]:
        codes = {sound: code for code, sound in enumerate(self.nicknames)}
        pairs = np.zeros((len(codes) + 1, len(codes) + 1), bool)
        for sound, others in self.nicknames.items():
            pairs[codes[sound], [codes[other] for other in others]] = True
        return pa.array(list(codes), pa.string()), pairs

    def _sounds_of(self, words: Iterable[str]) -> list[str]:
        compact = pc.replace_substring(plain(pa.array(list(words), pa.string())), " ", "")
        sounds: list[str] = self.sounds(compact).to_pylist()
        return sounds


def _tidy(texts: pa.Array) -> list[str]:
    return [" ".join(text.split()) for text in plain(texts).to_pylist()]


def _respell(words: pa.Array, rules: list[tuple[str, str]]) -> pa.Array:
    if not len(words):
        return words
    # One replacement over all the words end to end is many times faster than one for each word.
    if len(words) <= FEW and not words.null_count:
        return pa.array(_rewrite("$\n^".join(words.to_pylist()), rules).split("\n"), pa.string())
    together = pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words.fill_null("")), "$\n^")
    respelled = pc.split_pattern(pa.array([_rewrite(together[0].as_py(), rules)]), "\n").flatten()
    return pc.if_else(words.is_valid(), respelled, None)


def _rewrite(text: str, rules: list[tuple[str, str]]) -> str:
    """Applies the rules, then writes doubled letters once."""
    text = f"^{text}$"
    for written, read_as in rules:
        if written in text:
            text = text.replace(written, read_as)
    if len(text) <= _SHORT_TEXT:
        return _DOUBLED.sub("", text.replace("^", "").replace("$", ""))
    letters = np.frombuffer(text.encode().translate(None, b"^$"), np.uint8)
    return letters[firsts(letters) | (letters < ord("a"))].tobytes().decode()
