"""Finds the values that data_patterns.csv describes. RE2 takes linear time, whatever a pattern or file holds."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from importlib import import_module
from itertools import zip_longest
from typing import Any, NamedTuple

import phonenumbers
import re2
from stdnum import iban, luhn

from fincrime_graph.errors import Refusal

# How far before a value its label may stand, and how far down a table its header.
LABEL_BYTES, HEADER_ROWS = 48, 5

_RUNS_ON = re.compile(rb"[A-Za-z0-9]|[-.]\d")
_VALUE = re.compile(rb"\d[\d ]{4}|@")
_AMOUNT = re.compile(r"\+\d{1,3}(\.\d{3})+|\+\d+\.\d\d?")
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
        self._which = _set([rule.regex for rule in self._rules])
        self._labelled = [index for index, rule in enumerate(self._rules) if rule.label]
        self._labels = _set([self._rules[index].label for index in self._labelled])

    def find(self, data: bytes) -> Iterator[Hit]:
        """Hits can overlap, and those of an earlier pattern come first. No value spans two lines."""
        end, header, in_header = -1, _header(data, 0), None
        while self._rules and end < len(data) - 1 and (found := self._any.search(data, end + 1)):
            at = found.start()
            if (gap := data.rfind(b"\n\n", max(end, 0), at)) >= 0:
                header, in_header = _header(data, gap + 2), None
            start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
            end = len(data) if end < 0 else end
            line = data[start:end]
            if in_header is None:
                in_header = self._labels_in(b"\n".join(header))
            # Most numbers have no label, and this spares them the rules that need one.
            labelled = in_header | self._labels_in(line)
            for index in sorted(self._which.Match(line) or ()):
                rule = self._rules[index]
                for first, last in _values(rule, line) if not rule.label or index in labelled else ():
                    if not rule.label or rule.label.search(_label(line, first, header)):
                        yield Hit(start + first, start + last, rule.data_class)

    def _labels_in(self, text: bytes) -> set[int]:
        found = text and self._labels.Match(text.replace(b"_", b" "))
        return {self._labelled[index] for index in found or ()}


def _set(regexes: list[Any]) -> Any:
    """Tells in one pass which of them match."""
    together = re2.Set.SearchSet(_OPTIONS)
    for regex in regexes:
        together.Add(regex.pattern)
    together.Compile()
    return together


def _header(data: bytes, top: int) -> list[bytes]:
    """If the block that begins here is a table, the words above each column."""
    rows: list[list[bytes]] = []
    while len(rows) < HEADER_ROWS and b"\t" in (row := data[top : data.find(b"\n", top)]):
        rows.append([] if _VALUE.search(row) else row.split(b"\t"))
        top += len(row) + 1
    return [b"\n".join(cells) for cells in zip_longest(*rows, fillvalue=b"")]


def _label(line: bytes, at: int, header: list[bytes]) -> bytes:
    """The words that may say what a value is: those since the value before it, and its column's header."""
    near = _VALUE.split(b" ".join(line[max(at - LABEL_BYTES, 0) : at].split(b"\t")[-2:]))[-1]
    cell = line.count(b"\t", 0, at) if header else 0
    return b"\n".join([near, *header[cell : cell + 1]]).replace(b"_", b" ")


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
    if _AMOUNT.fullmatch(value):
        return False
    try:
        if regions:
            return any(phonenumbers.is_valid_number(phonenumbers.parse(value, each)) for each in regions)
        verdict = phonenumbers.is_possible_number_with_reason(phonenumbers.parse(re.sub("^00", "+", value)))
        return verdict == phonenumbers.ValidationResult.IS_POSSIBLE
    except phonenumbers.NumberParseException:
        return False
