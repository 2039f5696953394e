"""Finds the values that data_patterns.csv describes. RE2 takes linear time, whatever a pattern or file holds."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import phonenumbers
import re2
from stdnum import iban, luhn

from fincrime_graph.errors import Refusal

# How far before a value its label may stand, and how far down a table its header.
LABEL_BYTES, HEADER_ROWS = 48, 5

_RUNS_ON = re.compile(rb"[A-Za-z0-9]|[-.]\d")
# logo@2x.png is a file.
_NO_DOMAINS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "pdf", "txt", "html", "service"}
_OPTIONS = re2.Options()
_OPTIONS.log_errors, _OPTIONS.never_capture, _OPTIONS.max_mem = False, True, 64 << 20


class Pattern(NamedTuple):
    data_class: str
    pattern: str
    checksum: str | None
    label: str | None
    line: int


class Hit(NamedTuple):
    start: int
    end: int
    data_class: str


class _Rule(NamedTuple):
    data_class: str
    regex: Any
    is_valid: Callable[[str], bool] | None
    label: Any


class Patterns:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._rules = [_compiled(pattern) for pattern in patterns]
        either = "|".join(f"(?:{pattern.pattern})" for pattern in patterns)
        self._any = re2.compile(either.encode(), _OPTIONS)
        self._which = re2.Set.SearchSet(_OPTIONS)
        for pattern in patterns:
            self._which.Add(pattern.pattern.encode())
        self._which.Compile()

    def find(self, data: bytes) -> Iterator[Hit]:
        """Hits can overlap, and those of an earlier pattern come first. No value spans two lines."""
        headers = _Headers(data)
        end = -1
        while self._rules and end < len(data) - 1 and (found := self._any.search(data, end + 1)):
            at = found.start()
            start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
            end = len(data) if end < 0 else end
            line = data[start:end]
            for index in sorted(self._which.Match(line) or ()):
                rule = self._rules[index]
                for first, last in _values(rule, line):
                    if not rule.label or rule.label.search(headers.labels(start, start + first)):
                        yield Hit(start + first, start + last, rule.data_class)


class _Headers:
    """The words that may say what a value is. Lines are asked for from top to bottom."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._searched = 0
        self._top = -1
        self._rows: list[list[bytes]] = []

    def labels(self, line: int, at: int) -> bytes:
        before = self._data[max(line, at - LABEL_BYTES) : at]
        top = self._data.rfind(b"\n\n", self._searched, line)
        if top >= 0 or self._top < 0:
            self._top = top + 2 if top >= 0 else 0
            rows = self._data[self._top : self._top + 20_000].partition(b"\n\n")[0].split(b"\n", HEADER_ROWS)
            self._rows = [row.split(b"\t") for row in rows[:HEADER_ROWS] if b"\t" in row]
        self._searched = max(line - 1, 0)
        cell = self._data.count(b"\t", line, at) if self._rows else 0
        # Of the cells to the left, only the last can be a label, and only if it holds no value itself.
        near = re.split(rb"\d{4}", b" ".join(before.split(b"\t")[-2:]))[-1]
        return b"\n".join([near, *(row[cell] for row in self._rows if cell < len(row))]).replace(b"_", b" ")


def _values(rule: _Rule, line: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(line) and (found := rule.regex.search(line, at)):
        start, end = found.span()
        at = max(end, start + 1)
        if _RUNS_ON.match(line[max(start - 2, 0) : start][::-1]):
            continue
        # A pattern can take in the word after the value, as in an IBAN that BIC follows.
        while end > start:
            if not _RUNS_ON.match(line, end) and (
                not rule.is_valid or rule.is_valid(line[start:end].decode())
            ):
                yield start, end
                at = end
                break
            end = line.rfind(b" ", start, end)
            if end > start and not rule.regex.fullmatch(line, start, end):
                break


def _compiled(pattern: Pattern) -> _Rule:
    where = f"data_patterns.csv line {pattern.line}"
    try:
        regex = re2.compile(pattern.pattern.encode(), _OPTIONS)
        label = pattern.label and re2.compile(rf"(?i)\b(?:{pattern.label})\b".encode(), _OPTIONS)
    except re2.error:
        raise Refusal(f"{where}: the pattern or label is no regular expression of RE2. Correct it.") from None
    if regex.fullmatch(b""):
        raise Refusal(f"{where}: the pattern matches empty text. Make it ask for at least one character.")
    try:
        is_valid = lru_cache(10_000)(_checksum(pattern.checksum.lower())) if pattern.checksum else None
    except (ImportError, AttributeError):
        raise Refusal(
            f"{where}: there is no checksum {pattern.checksum}. Give luhn, email, phone, phone:<countries>, "
            "or a module of python-stdnum, such as iban or nl.bsn."
        ) from None
    return _Rule(pattern.data_class, regex, is_valid, label)


def _checksum(name: str) -> Callable[[str], bool]:
    kind, _, countries = name.partition(":")
    if kind == "phone":
        regions = countries.upper().split("|") if countries else []
        if not set(regions) <= phonenumbers.SUPPORTED_REGIONS:
            raise ImportError(name)
        return partial(_is_phone, regions)
    if kind == "email":
        return lambda value: value.rpartition(".")[2].lower() not in _NO_DOMAINS
    if kind == "luhn":
        return lambda value: luhn.is_valid(re.sub("[ .-]", "", value))
    if kind == "iban":
        # A country's list of banks goes out of date, and old documents name old banks.
        return partial(iban.is_valid, check_country=False)
    is_valid: Callable[[str], bool] = import_module(f"stdnum.{name}").is_valid
    return is_valid


def _is_phone(regions: list[str], value: str) -> bool:
    """With its country code, a number need only be of the right length. Without, it must be one in use."""
    try:
        if regions:
            return any(phonenumbers.is_valid_number(phonenumbers.parse(value, each)) for each in regions)
        verdict = phonenumbers.is_possible_number_with_reason(phonenumbers.parse(re.sub("^00", "+", value)))
        return verdict == phonenumbers.ValidationResult.IS_POSSIBLE
    except phonenumbers.NumberParseException:
        return False
