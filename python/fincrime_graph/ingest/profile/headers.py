"""Reads a header as meanings: KUNDENNR and cust_no are both `customer id`."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice, product
from typing import Any

from anyascii import anyascii

from fincrime_graph.ingest.landing.header import snake_case

KNOWLEDGE: dict[str, Any] = tomllib.loads((files(__package__) / "knowledge.toml").read_text("utf-8"))
# These add nothing to a header that names a column without them: COUNTRY_CODE, OPEN_DATE, HOME_PHONE.
_NEUTRAL = frozenset(["id", "date", "time", "home", "e", "indicator"])
_LONGEST_HEADER = 80
_MOST_READINGS = 64


@dataclass(frozen=True)
class Reading:
    meanings: frozenset[str]
    unknown: tuple[str, ...]


@cache
def _lexicon() -> dict[str, list[tuple[str, ...]]]:
    lexicon: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for meanings, words in [*KNOWLEDGE["words"].items(), ("", KNOWLEDGE["fillers"])]:
        for word in words.split():
            lexicon[word].append(tuple(meanings.split()))
    return dict(lexicon)


@cache
def _parts(word: str) -> tuple[str, ...]:
    """A compound as the fewest known words, or nothing."""
    if word in _lexicon():
        return (word,)
    splits = (
        (word[:cut], *rest)
        for cut in range(len(word) - 2, 1, -1)
        if word[:cut] in _lexicon() and (rest := _parts(word[cut:]))
    )
    # Two-letter words are so many that they would spell anything.
    return min((split for split in splits if sum(len(w) == 2 for w in split) < 2), key=len, default=())


def words_of(header: str) -> list[str]:
    words = re.findall(r"[a-z]+|\d+", snake_case(anyascii(header[:_LONGEST_HEADER]).replace("#", " no ")))
    for index in reversed(range(len(words) - 1)):
        if (joined := "".join(words[index : index + 2])) in _lexicon():
            words[index : index + 2] = [joined]
    return [part for word in words for part in _parts(word) or [word]]


def readings(header: str) -> list[Reading]:
    words = words_of(header)
    unknown = tuple(word for word in words if word not in _lexicon())
    choices = product(*(_lexicon()[word] for word in words if word in _lexicon()))
    return [Reading(frozenset().union(*choice), unknown) for choice in islice(choices, _MOST_READINGS)]


def meanings_of(header: str) -> frozenset[str]:
    return frozenset().union(*(reading.meanings for reading in readings(header)))


def says_nothing(header: str) -> bool:
    return meanings_of(header) <= _NEUTRAL | {"second", "third"}


def without_prefix(headers: Sequence[str]) -> list[str]:
    """Old systems start most headers with letters for the table, as in CUNAME and CUDOB."""
    spellings = [list(headers)]
    for length in (2, 3, 4):
        for prefix, count in Counter(header[:length] for header in headers).most_common(1):
            if count > max(2, len(headers) / 2):
                spellings.append([header.removeprefix(prefix) for header in headers])
    return min(spellings, key=lambda each: sum(len(readings(header)[0].unknown) for header in each))


def fit(found: Sequence[Reading], names: Sequence[str], subject: Collection[str]) -> float:
    """From 0 to 1, how well a header's readings fit one of a column's `names` in knowledge.toml."""
    best = 0.0
    for (rank, name), reading in product(enumerate(names), found):
        wanted = set(name.strip("[]").split())
        if wanted <= reading.meanings and not reading.meanings - wanted - _NEUTRAL - set(subject):
            score = (0.6 if name.startswith("[") else 1) * 0.96**rank
            score *= 0.97 ** len(reading.meanings - wanted - set(subject))
            for word in reading.unknown:
                score *= 0.9 if len(word) < 3 else 0.7
            best = max(best, score)
    return best
