"""Finds the names within a name field that holds more: a second holder, an alias, a branch or an address."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.arrays import Array

_MARKER = (
    r"\b(?:c/o|t/a|[af]/k/a|d/b/a|[af]\.?k\.?a|d\.?b\.?a|care of|trading as|doing business as"
    r"|(?:also|formerly) known as|formerly|on behalf of|attn)\b[.:]?|[;\n]"
)
_AND = r"\s(?:and/or|and|or)\s|[&+]"
_BRANCH = r"\b(?:branch|representative office)\b"
_ADDRESS = r"[\s,](?:\d|p\.? ?o\.? box\b)"
_BRACKETS = r"[(\[]([^()\[\]]*)[)\]]?"
_MAY_HAVE_PARTS = "|".join((_MARKER, _AND, _BRANCH, _ADDRESS, _BRACKETS))


class Splitter:
    def __init__(self, lexicon: Lexicon) -> None:
        streets = lexicon.words("street", "unit")
        self._streets = {*streets, *streets.values(), "box"}
        self._firm_words = set(lexicon.words("legal_form", "generic"))

    def parts(self, names: pa.Array) -> tuple[Array, pa.Array]:
        """Each part, after the position of the name that it is from."""
        rows = np.flatnonzero(pc.match_substring_regex(names, _MAY_HAVE_PARTS, ignore_case=True))
        found = [
            (row, part)
            for row, name in zip(rows.tolist(), map(str.lower, names.take(rows).to_pylist()), strict=True)
            for part in dict.fromkeys(part.strip(" ,-") for part in self._parts(name))
            if part and part != name
        ]
        return np.array([row for row, _ in found], int), pa.array([part for _, part in found], pa.string())

    def _parts(self, name: str) -> Iterator[str]:
        # One word in brackets is a place or a note, as in "Velka (Cuba) Ltd".
        asides = [aside for aside in re.findall(_BRACKETS, name) if len(aside.split()) > 1]
        for text in (re.sub(_BRACKETS, " ", name), *asides):
            for piece in re.split(_MARKER, text):
                for party in (piece, *_before_branch(piece), *self._before_address(piece)):
                    yield party
                    yield from self._holders(party)
        # The listed name may have brackets of its own.
        first = re.split(_MARKER, name)[0]
        yield from (first, *_before_branch(first), *self._before_address(first))

    def _before_address(self, text: str) -> Iterator[str]:
        if not (start := re.search(_ADDRESS, text)):
            return
        head, tail = text[: start.start()], set(re.findall(r"[^\W\d]+", text[start.start() :]))
        # The number in "Velka 7 Shipping" or "Velka 7" is part of the name.
        if tail & self._streets or (tail and not tail & self._firm_words):
            yield head
            # The street may come before its number.
            yield from _shortened(head, 2)

    def _holders(self, text: str) -> Iterator[str]:
        holders = [holder.split() for holder in re.split(_AND, text)]
        last = holders[-1]
        if len(holders) == 1:
            return
        for words in holders:
            if len(words) > 1:
                yield " ".join(words)
            elif words and len(last) > 1 and not self._firm_words.intersection(last):
                # "Vasyl & Olena Drazhenko" share a family name.
                yield f"{words[0]} {last[-1]}"


def _before_branch(text: str) -> Iterator[str]:
    head, *rest = re.split(_BRANCH, text)
    if rest:
        yield head
        yield from _shortened(head, 1)


def _shortened(text: str, fewest_words: int) -> Iterator[str]:
    """Without the place at its end: what follows the last comma or dash, or else one word or two."""
    if parted := re.match(r"(.+)(?:,| - )\s*\S", text):
        yield parted[1]
    words = text.split()
    for dropped, fewest in ((1, fewest_words), (2, 2)):
        if len(words) - dropped >= fewest:
            yield " ".join(words[:-dropped])
