"""Finds a value in free text by its digest alone, however it is spaced, accented or punctuated."""

import re
from collections.abc import Collection, Iterator

from anyascii import anyascii

from fincrime_graph.privacy.rights.entries import key_digest

_MOST_WORDS = 10
# JSON may write a letter as an escape.
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_WORD = re.compile(rf"\\[\\n]|(?P<word>(?:{_ESCAPE.pattern}|[^\W_])+)")
_NO_LETTER = re.compile(r"[^a-z0-9]")
_SUFFIX = re.compile(r"#[0-9a-f]{8}$")


def phrase_digest(value: str) -> str:
    return _digest(_plain(value))


def _plain(text: str) -> str:
    unescaped = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return _NO_LETTER.sub("", anyascii(unescaped).lower())


def _digest(plain: str) -> str:
    # A phone's last nine digits are the same with and without its country code.
    return key_digest(plain[-9:] if plain.isdigit() and len(plain) <= 13 else plain)


def mentions(text: str, digests: Collection[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each run of words that has one of the digests. They do not overlap."""
    words = [(match.span(), _plain(match[0])) for match in _WORD.finditer(text) if digests and match["word"]]
    done = 0
    for first, ((start, _), _) in enumerate(words):
        run, end = "", 0
        for (_, last), plain in words[first : first + _MOST_WORDS]:
            run += plain
            end = last if _digest(run) in digests else end
        if end > done:
            yield max(start, done), end
            done = end


def replaced(text: str, digests: Collection[str], mask: str | None = None) -> str:
    """Without a `mask`, each word becomes `xxx` or `999`, so that XML and JSON stay well formed."""
    parts, done = [], 0
    for start, end in mentions(text, digests):
        parts += [text[done:start], mask or _WORD.sub(_struck_out, text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _struck_out(match: re.Match[str]) -> str:
    return match[0] if not match["word"] else "999" if match[0].isdigit() else "xxx"


def renamed(file: str, digests: Collection[str]) -> str:
    """A path without the values, and with a suffix that keeps it apart from others."""
    name = replaced(file, digests)
    return name if name == file or _SUFFIX.search(name) else f"{name}#{key_digest(file)[:8]}"
