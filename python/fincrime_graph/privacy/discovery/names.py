"""Finds known names in text, by hashing every word and looking up each run of words that names hold."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

Array = NDArray[Any]

MOST_WORDS = 6
# In lower case, a shorter name is as likely to be two common words: "mark price".
SHORTEST_LOWER_CASE = 12

_CHUNK, _MARGIN = 1 << 18, 256
_BASE, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_SIEVE_BITS = 23
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_LETTERS = bytes(ord(chr(byte).lower()) if bytes([byte]).isalnum() else 0 for byte in range(256))
_WORD = re.compile("[a-z0-9]+")
# Between a name's words: a line may wrap, a form has cells, an initial has a stop and a list has commas.
_GAP = r"(?:[ _'`-]{1,3}| ?\n ?|[\t,;]|(?<=\b\w)\. ?)"
_IN_ORDER = re.compile(rf"[^\W_]+(?:{_GAP}[^\W_]+)+")
_FAMILY_FIRST = re.compile(r"[^\W_]+(?:(?:[ _'`\t;-]|, ?)[^\W_]+)+")


class Mention(NamedTuple):
    start: int
    end: int
    spelling: str


def spellings(name: str) -> list[str]:
    """A name as lower-case ASCII words: in full, and without its middle names."""
    words = _WORD.findall(anyascii(name).lower())
    return [" ".join(words[:1] + words[rest:]) for rest in range(1, max(min(len(words), MOST_WORDS), 2))]


class Names:
    """Holds hashes alone, so that a million names are quick to prepare and to hand to another process."""

    def __init__(self, names: Sequence[str]) -> None:
        self._sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)
        batches = (self._add(names[start : start + 20_000]) for start in range(0, len(names), 20_000))
        self._hashes = np.sort(np.concatenate([np.zeros(1, np.uint64), *batches]))

    def find(self, data: bytes) -> list[Mention]:
        """Mentions can overlap. The likelier reading comes first: names in order, then longer ones."""
        found = []
        for start in range(0, len(data), _CHUNK):
            offset = max(start - _MARGIN, 0)
            for is_turned, first, end, spelling in self._mentions(data[offset : start + _CHUNK + _MARGIN]):
                if start <= offset + first < start + _CHUNK:
                    found.append((is_turned, first - end, Mention(offset + first, offset + end, spelling)))
        return [mention for _, _, mention in sorted(found)]

    def _add(self, names: Sequence[str]) -> Array:
        text, _ = _to_ascii("\n".join(name.replace("\n", " ") for name in names).encode())
        starts, ends, words = _words(text)
        self._sieve[_slots(words)] = True
        owners = np.searchsorted(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), starts)
        sizes = np.bincount(owners)
        first, hashes = np.cumsum(sizes) - sizes, []
        for size in range(2, MOST_WORDS + 1):
            at = first[sizes == size]
            # An initial and a family name are too little to go by.
            at = at[ends[at] - starts[at] > 1]
            hashes += [_combined(words, at, [0, *range(rest, size)]) for rest in range(1, size)]
        return np.concatenate(hashes)

    def _mentions(self, data: bytes) -> Iterator[tuple[bool, int, int, str]]:
        text, origins = _to_ascii(data)
        starts, ends, words = _words(text)
        is_initial = (ends - starts == 1) & (np.frombuffer(text, np.uint8)[starts] >= ord("A"))
        is_known = np.append(self._sieve[_slots(words)] | is_initial, np.zeros(MOST_WORDS, np.bool_))
        at = np.flatnonzero(is_known)
        for size in range(2, MOST_WORDS + 1):
            at = at[is_known[at + size - 1]]
            if not len(at):
                return
            readings = [(at, [*range(turn, size), *range(turn)]) for turn in range(size)]
            # The bank may not know of a middle initial.
            readings += [(at[is_initial[at + 1]], [0, 2])] if size == 3 else []
            for firsts, order in readings:
                hashes = _combined(words, firsts, order)
                nearest = np.searchsorted(self._hashes, hashes, "right") - 1
                hits = firsts[self._hashes[nearest] == hashes]
                for start, end in zip(starts[hits].tolist(), ends[hits + size - 1].tolist(), strict=True):
                    if spelling := _read(text, start, end, order):
                        if origins is not None:
                            start, end = origins.searchsorted((start, end), "right").tolist()
                        yield order[0] > 0, start, end, spelling


def _read(text: bytes, start: int, end: int, order: list[int]) -> str | None:
    """The name in its usual order, if these words are written as a name is."""
    written = text[start:end].decode()
    if not (_FAMILY_FIRST if order[0] else _IN_ORDER).fullmatch(written):
        return None
    words = _WORD.findall(written.lower())
    # An initial is no family name, and a small letter is no initial: "Mark a Price".
    if (len(order) == 2 and len(words[order[1]]) == 1) or (len(order) < len(words) and " a " in written):
        return None
    has_capitals = not written[written.lower().rindex(words[-1])].islower() and (
        not written[0].islower() or len(words) > 2
    )
    fills_cell = text[start - 1 : start] in b"\t\n" and text[end : end + 1] in b"\t\n"
    if has_capitals or fills_cell or len(written) >= SHORTEST_LOWER_CASE:
        return " ".join(words[index] for index in order)
    return None


def _to_ascii(data: bytes) -> tuple[bytes, Array | None]:
    """UTF-8 in ASCII letters and, unless that changes nothing, where in the result each of its bytes ends."""
    if data.isascii():
        return data, None
    raw = np.frombuffer(data, np.uint8)
    leads = np.flatnonzero(raw >= 0xC0)
    widths = 2 + (raw[leads] >= 0xE0) + (raw[leads] >= 0xF0)
    distinct, which = np.unique(_eights(data)[leads] & _MASKS[widths], return_inverse=True)
    characters = (int(each).to_bytes(4, "little").rstrip(b"\0").decode(errors="ignore") for each in distinct)
    spelled = [anyascii(character).replace("\n", " ").encode() for character in characters]
    lengths = np.array([len(each) for each in spelled], np.int32)
    sizes = (raw < 0x80).astype(np.int32)
    sizes[leads] = counts = lengths[which]
    ends, text = np.cumsum(sizes, dtype=np.int64), np.repeat(raw, sizes)
    back = np.repeat(np.cumsum(counts), counts) - np.arange(counts.sum())
    letters = np.frombuffer(b"".join(spelled), np.uint8)
    text[np.repeat(ends[leads], counts) - back] = letters[np.repeat(np.cumsum(lengths)[which], counts) - back]
    return text.tobytes(), ends


def _eights(data: bytes) -> Array:
    """At each position, the eight bytes from there on as one number."""
    return np.ndarray((len(data),), "<u8", data + bytes(8), strides=(1,))


def _words(text: bytes) -> tuple[Array, Array, Array]:
    """Each word's start and end, and a hash of its length and its first and last eight letters."""
    letters = text.translate(_LETTERS)
    is_letter = np.frombuffer(b"\0" + letters + b"\0", np.uint8) != 0
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1])
    starts, ends, eights = edges[::2], edges[1::2], _eights(letters)
    lengths = ends - starts
    hashes = (eights[starts] & _MASKS[np.minimum(lengths, 8)]) * _MIXER
    long = np.flatnonzero(lengths > 8)
    hashes ^= hashes >> np.uint64(32)
    hashes[long] += eights[ends[long] - 8] * _BASE + lengths[long].astype(np.uint64)
    hashes *= _MIXER
    return starts, ends, hashes ^ (hashes >> np.uint64(29))


def _slots(words: Array) -> Array:
    return (words >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)


def _combined(words: Array, at: Array, order: Sequence[int]) -> Array:
    hashes: Array = np.zeros(len(at), np.uint64)
    for index in order:
        hashes = hashes * _BASE + words[at + index]
    return hashes
