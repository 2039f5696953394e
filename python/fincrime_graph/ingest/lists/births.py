"""Reads a birth date as lists write it, which is often a year, a range or a guess."""

import calendar
import re
from contextlib import suppress
from datetime import date

Period = tuple[date, date]

CIRCA_YEARS = 3

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CIRCA = re.compile(r"^(circa|approx\w*|about|ca?\b)\.? ?")
_RANGE = re.compile(r" (?:to|and) |(?<=\d{4}) ?[-–/] ?(?=\d{4}$)")
_NAMED = r"(?P<month>[a-z]{3})[a-z]*"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>\d{4})(?: (?P<month>\d\d?)(?: (?P<day>\d\d?))?)?",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?:(?P<day>\d\d?) )?{_NAMED} (?P<year>\d{{4}})",
        rf"{_NAMED} (?P<day>\d\d?) (?P<year>\d{{4}})",
        r"(?:(?P<day>\d\d?) )?(?P<month>\d\d?) (?P<year>\d{4})",
        r"(?P<month>\d\d?) (?P<day>\d\d?) (?P<year>\d{4})",
    )
]


def periods(text: str) -> list[Period]:
    """The first and last day of each reading: two for 03/04/1970, and none if it is no date."""
    text, is_circa = _CIRCA.subn("", " ".join(text.lower().split()).removeprefix("between "))
    ends = [_readings(end) for end in _RANGE.split(text)]
    if not all(ends):
        return []
    found = ends[0]
    if len(ends) > 1:
        days = [day for readings in ends for period in readings for day in period]
        found = [(min(days), max(days))]
    if is_circa:
        found = [(date(a.year - CIRCA_YEARS, 1, 1), date(b.year + CIRCA_YEARS, 12, 31)) for a, b in found]
    return sorted(set(found))


def _readings(text: str) -> list[Period]:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"[t ]\d\d?:\d\d.*", "", text)))
    found = []
    for match in filter(None, (form.fullmatch(words) for form in _FORMS)):
        with suppress(ValueError):
            found.append(_period(**match.groupdict("0")))
    return found


def _period(year: str, month: str, day: str) -> Period:
    """Lists write an unknown month or day as 00."""
    y, m, d = int(year), int(month) if month.isdigit() else _MONTHS.index(month) + 1, int(day)
    # Any other is of another calendar, or stands for "unknown".
    if not 1800 <= y <= 2200:
        raise ValueError
    if not m:
        return date(y, 1, 1), date(y, 12, 31)
    return date(y, m, d or 1), date(y, m, d or calendar.monthrange(y, m)[1])
