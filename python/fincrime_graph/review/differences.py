"""Two records side by side, with the characters in which they differ."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple, get_args

from rapidfuzz.distance import Indel

from fincrime_graph.privacy.access.redaction import MASK

# The closest first. `partly` is for a year or four digits, and `hidden` for what redaction keeps from being compared.
Agreement = Literal["same", "reordered", "partly", "similar", "different", "hidden", "missing", "uncompared"]
# Runs of text, each with whether it is marked.
Runs = list[tuple[str, bool]]

MOST_VALUES = 25
LONGEST_MARKED = 400
_MOST_COMPARED = 60
_ALIKE = 0.6
_WORD = re.compile(r"[^\W_]+")
# Each row's title, how its values are aligned, and the columns that it is drawn from in any node type.
_ROWS = {
    "Name": ("words", "name other_names aliases former_name original_name"),
    "Weak aliases": ("words", "weak_aliases"),
    "Born": ("places", "date_of_birth birth_periods"),
    "Identifier": ("characters", "national_id other_identifiers identifiers"),
    "Account": ("characters", "counterparty_account_id"),
    "Phone": ("characters", "phone other_phones"),
    "Email": ("exact", "email other_emails"),
    "Address": ("words", "address other_addresses addresses"),
    "City": ("words", "city"),
    "Postcode": ("characters", "postcode"),
    "Country": ("whole", "country country_codes countries"),
    "Nationality": ("whole", "nationality"),
    "Gender": ("whole", "gender"),
    "Occupation": ("words", "occupation"),
    "Kind": ("", "customer_type kind"),
    "Institution": ("whole", "counterparty_institution_id"),
}
_UNSHOWN = """
    node_id record_key label customer_id entity_id entry_id address_id full_name given_name family_name
    birth_dates source is_customer updated_at"""
_TITLES = {"programs": "Programmes", "business_domains": "Domains", "incorporation_date": "Incorporated"}


class Record(NamedTuple):
    node_type: str
    values: Mapping[str, Any]
    # How a column is shown: `show`, `mask` and so on.
    redaction: Callable[[str], str]


@dataclass(frozen=True)
class Line:
    title: str
    agreement: Agreement
    # The closest two values come first.
    left: list[Runs]
    right: list[Runs]
    # How each side is redacted, if it is.
    left_redaction: str | None = None
    right_redaction: str | None = None


class _Cell(NamedTuple):
    texts: list[str]
    redactions: frozenset[str]

    @property
    def redaction(self) -> str | None:
        return min(self.redactions - {"show"}, default=None)


def side_by_side(one: Record, other: Record) -> list[Line]:
    """Every row in which either has a value."""
    is_alike = one.node_type == other.node_type
    if not is_alike:
        one, other = _with_whole_address(one), _with_whole_address(other)
    rows = {title: (how, columns.split()) for title, (how, columns) in _ROWS.items()}
    if not is_alike:
        # One side has codes and the other names, so a difference would say nothing.
        rows["Country"] = ("", ["country", "countries"])
    known = {*_UNSHOWN.split(), *(column for _, columns in _ROWS.values() for column in columns.split())}
    for column in {**one.values, **other.values}:
        if column not in known:
            rows.setdefault(_TITLES.get(column, column.replace("_", " ").capitalize()), ("", [column]))
    lines = (
        _line(title, how, _cell(one, columns), _cell(other, columns))
        for title, (how, columns) in rows.items()
    )
    return [line for line in lines if line.left or line.right]


def marked(one: str, other: str, how: str) -> tuple[Runs, Runs]:
    """Letter case is no difference. Nor is punctuation, unless `how` is `exact`."""
    marks = [[how == "exact" or each.isalnum() for each in text] for text in (one, other)]
    places = [[n for n, counts in enumerate(side) if counts] for side in marks]
    for left, right in _paired_words(one, other) if how == "words" else [(places[0], places[1])]:
        a, b = [one[n].casefold() for n in left], [other[n].casefold() for n in right]
        if how == "whole":
            agreeing = [(n, n) for n in range(len(a))] if a == b else []
        elif how == "places":
            agreeing = [(n, n) for n, (x, y) in enumerate(zip(a, b, strict=False)) if x == y]
        else:
            blocks = Indel.opcodes(a, b).as_matching_blocks()
            agreeing = [(block.a + n, block.b + n) for block in blocks for n in range(block.size)]
        for x, y in agreeing:
            marks[0][left[x]] = marks[1][right[y]] = False
    return _runs(one, marks[0]), _runs(other, marks[1])


def _paired_words(one: str, other: str) -> list[tuple[list[int], list[int]]]:
    """Each word with its closest on the other side, in any order."""
    ours, theirs = (list(_WORD.finditer(text)) for text in (one, other))
    likeness = {
        (x, y): Indel.normalized_similarity(a[0].casefold(), b[0].casefold())
        for x, a in enumerate(ours)
        for y, b in enumerate(theirs)
    }
    paired: dict[int, int] = {}
    for (x, y), score in sorted(likeness.items(), key=lambda each: (-each[1], abs(each[0][0] - each[0][1]))):
        a, b = ours[x][0], theirs[y][0]
        is_initial = a[0].casefold() == b[0].casefold() and 1 in (len(a), len(b))
        if (score >= _ALIKE or is_initial) and x not in paired and y not in paired.values():
            paired[x] = y
    return [([*range(*ours[x].span())], [*range(*theirs[y].span())]) for x, y in paired.items()]


def _runs(text: str, marks: list[bool]) -> Runs:
    runs: Runs = []
    for character, mark in zip(text, marks, strict=True):
        if runs and runs[-1][1] == mark:
            runs[-1] = (runs[-1][0] + character, mark)
        else:
            runs.append((character, mark))
    return runs


def _with_whole_address(record: Record) -> Record:
    parts = ("address", "city", "postcode")
    if not record.values.get("address") or {*map(record.redaction, parts)} != {"show"}:
        return record
    address = ", ".join(str(record.values[part]) for part in parts if record.values.get(part))
    return record._replace(values={**record.values, "address": address, "city": None, "postcode": None})


def _cell(record: Record, columns: list[str]) -> _Cell:
    found: dict[str, str] = {}
    for column in columns:
        value = record.values.get(column)
        for each in value if isinstance(value, list) else [value]:
            if each not in (None, ""):
                found[_period(**each) if column == "birth_periods" else str(each)] = column
    return _Cell([*found], frozenset(map(record.redaction, found.values())))


def _period(first: date, last: date) -> str:
    """Lists write dates in many ways, and often know only a year or a range."""
    if first == last:
        return str(first)
    if (first.month, first.day, last.month, last.day) == (1, 1, 12, 31):
        return str(first.year) if first.year == last.year else f"{first.year} to {last.year}"
    return f"{first} to {last}"


def _within(one: str, other: str) -> bool:
    """Whether two dates, years or ranges of them overlap."""
    (a, b), (c, d) = ((text.split(" to ")[0], text.split(" to ")[-1] + "~") for text in (one, other))
    return a <= d and c <= b


def _agreement(one: str, other: str, *, how: str) -> Agreement:
    ours, theirs = _plain(one, how), _plain(other, how)
    if ours == theirs:
        return "same"
    if how == "places" and _within(one, other):
        return "partly"
    if how == "words" and sorted(ours.split()) == sorted(theirs.split()):
        return "reordered"
    return "similar" if how != "whole" and _likeness(one, other) >= 0.75 else "different"


def _line(title: str, how: str, one: _Cell, other: _Cell) -> Line:
    left, right = one.texts, other.texts
    agreement, marks = _unmarked(how, one, other), None
    if left and right and agreement != "hidden":
        pairs = ((a, b) for a in left[:_MOST_COMPARED] for b in right[:_MOST_COMPARED])
        a, b = min(
            pairs, key=lambda pair: (get_args(Agreement).index(_agreement(*pair, how=how)), -_likeness(*pair))
        )
        left, right = [a, *(each for each in left if each != a)], [b, *(each for each in right if each != b)]
        if not agreement:
            agreement = _agreement(a, b, how=how)
            if agreement in ("similar", "different") and max(len(a), len(b)) <= LONGEST_MARKED:
                marks = marked(a, b, how)
    ours, theirs = _listed(left), _listed(right)
    if marks:
        ours[0], theirs[0] = marks
    return Line(title, agreement or "missing", ours, theirs, one.redaction, other.redaction)


def _unmarked(how: str, one: _Cell, other: _Cell) -> Agreement | None:
    """What can be said without comparing characters, if that is all that can be said."""
    if not (one.texts and other.texts):
        return "missing"
    redactions = one.redactions | other.redactions
    if redactions == {"show"}:
        return None if how else "uncompared"
    shared = {*one.texts} & {*other.texts}
    if redactions == {"pseudonym"}:
        # Another spelling of one value has another pseudonym.
        return "same" if shared else "hidden"
    if how == "places" and redactions == {"year_only", "show"}:
        return "partly" if any(_within(a, b) for a in one.texts for b in other.texts) else "different"
    if redactions in ({"year_only"}, {"last_four"}) and MASK not in {*one.texts, *other.texts}:
        return "partly" if shared else "different"
    return "hidden"


def _plain(text: str, how: str) -> str:
    if how == "exact":
        return text.casefold()
    return (" " if how == "words" else "").join(_WORD.findall(text.casefold())) or text


def _likeness(one: str, other: str) -> float:
    ours, theirs = (_WORD.findall(text[:LONGEST_MARKED].casefold()) for text in (one, other))
    return max(
        Indel.normalized_similarity("".join(order(ours)), "".join(order(theirs))) for order in (list, sorted)
    )


def _listed(texts: list[str]) -> list[Runs]:
    more = [f"and {len(texts) - MOST_VALUES:,} more"] if len(texts) > MOST_VALUES else []
    return [[(text, False)] for text in texts[:MOST_VALUES] + more]
