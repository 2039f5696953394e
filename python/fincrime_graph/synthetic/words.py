"""The word lists, read once and multiplied out into long tails."""

import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

from fincrime_graph.synthetic.dice import Ints, Mask


@cache
def _read(file: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(file).read_text(encoding="utf-8"))


def _split(text: str) -> list[str]:
    return ["" if word == "-" else word.replace("_", " ") for word in text.split()]


def _compounds(parts: list[str]) -> list[str]:
    return [word for word in dict.fromkeys(map("".join, product(*map(_split, parts)))) if word]


def _shuffled(words: list[str]) -> list[str]:
    return sorted(words, key=lambda word: crc32(word.encode()))


@cache
def words(name: str, form: int = 0) -> pa.Array:
    """A list of words.toml. Where it holds pairs, `form` chooses the side."""
    return pa.array([word.split(":")[form] for word in _split(_read("words.toml")[name])])


@cache
def places(kind: str) -> pa.Array:
    """Names for a `street` or a `city`, commonest first."""
    coined = _shuffled(_compounds(_read("words.toml")["place_parts"]))
    if kind == "street":
        return pa.array(words("streets").to_pylist() + coined[::-1])
    return pa.array([prefix + name for prefix in words("city_prefixes").to_pylist() for name in coined])


@cache
def cultures(field: str) -> list[Any]:
    return [culture.get(field) for culture in _read("names.toml").values()]


def _spellings(names: list[str]) -> list[str]:
    """The names as written at home, then in plain ASCII, then as in a passport."""
    text, spelt = "\n".join(names), list(names)
    letters: dict[str, str] = {}
    for pairs in _read("words.toml")["spellings"].values():
        letters |= dict(pair.split(":") for pair in pairs.split())
        ascii_text = text
        for old, new in letters.items():
            ascii_text = ascii_text.replace(old, new).replace(old.upper().replace("SS", old), new.title())
        spelt += ascii_text.split("\n")
    return spelt


class Names:
    """Several lists of names end to end, each name in two forms and three spellings."""

    def __init__(self, lists: list[list[str]], second_forms: list[str]) -> None:
        self.sizes: Ints = np.array([len(names) for names in lists])
        self.starts: Ints = np.cumsum(self.sizes) - self.sizes
        self._count = len(second_forms)
        self._text = pa.array(_spellings([name for names in lists for name in names] + second_forms))

    def text(self, index: Ints, second_form: Mask | bool = False, spelling: Ints | int = 1) -> pa.Array:
        return self._text.take(index + self._count * (second_form + 2 * spelling))


@cache
def given_names() -> Names:
    """Men's then women's names of each culture. The second form is the nickname."""
    lists = [
        _split(culture[sex]) + _compounds(culture[f"{sex}_parts"])
        for culture in _read("names.toml").values()
        for sex in ("male", "female")
    ]
    nicknames = [name.split(":")[-1] for names in lists for name in names]
    return Names([[name.split(":")[0] for name in names] for names in lists], nicknames)


@cache
def family_names() -> Names:
    """The family names of each culture. The second form is a woman's."""
    lists, feminine = [], []
    for culture in _read("names.toml").values():
        lists.append(_split(culture["family"]) + _shuffled(_compounds(culture["family_parts"])))
        text = "\n".join(lists[-1]) + "\n"
        for ending, replacement in culture.get("feminine", []):
            text = text.replace(f"{ending}\n", f"{replacement}\n")
        feminine += text.splitlines()
    return Names(lists, feminine)
