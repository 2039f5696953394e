"""Finds values that load but may not mean what they say. A finding gives a line, and quotes nobody's data."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import expressions
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.profile.columns import Entry
from fincrime_graph.ingest.profile.looks import Context
from fincrime_graph.ingest.profile.survey import Survey

# More people than a household, or than one person has records.
LEAST_SHARED = 10
_OWN = ("phone", "email", "national_id", "address", "card_number")
_NUMBERED = ("_id", "phone", "postcode", "card_number")
_FILLER = r"^\W*(0[0\W]{4,}|1[1\W]{5,}|9[9\W]{4,}|[xX]{3,})$"
_GARBLED = r"[ÃÂ][\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]|â€|[ÐÑ][\x{80}-\x{bf}][ÐÑ]|\x{fffd}|\pL\?\pL"
_SPREADSHEET = r"^(\d([.,]\d+)?[eE]\+\d+|\d+\.0|#(N/A|REF!|VALUE!|NAME\?|DIV/0!|#+)|\d\d?-[A-Z][a-z]{2})$"
_OLDEST = date(1900, 1, 2)


@dataclass(frozen=True)
class Suspect:
    column: str
    kind: str
    rows: int
    line: int
    message: str


class Suspects:
    """Of one of the file's columns, which `entry` reads if it is mapped."""

    def __init__(self, survey: Survey, name: str, entry: Entry | None, context: Context) -> None:
        self._survey, self._name, self._entry, self._context = survey, name, entry, context
        coded = survey.sample[name].combine_chunks().dictionary_encode()
        self._values, self._codes = (
            coded.dictionary,
            coded.indices.fill_null(len(coded.dictionary)).to_numpy(),
        )
        self._counts = np.bincount(self._codes, minlength=len(self._values) + 1)[:-1]
        self._explained = np.zeros(len(self._values), bool)

    def found(self) -> Iterator[Suspect]:
        if not len(self._values):
            return
        column = self._entry.column if self._entry else None
        is_text = column is None or column.data_type in ("text", "code", "list")
        is_numbered = column is not None and column.name.endswith(_NUMBERED)
        if is_numbered:
            damaged = self._matching(_SPREADSHEET)
            yield from self._report("spreadsheet", damaged, "damaged by a spreadsheet, like 1.2E+11 or 42.0")
            yield from self._lost_digits()
        if is_text and column:
            yield from self._placeholders(is_numbered)
        if is_text:
            garbled = self._matching(_GARBLED)
            yield from self._report(
                "mojibake", garbled, "with letters garbled by a wrong encoding, like MÃ¼ller"
            )
        if self._entry and self._entry.column.name in _OWN and not self._entry.expression:
            yield from self._shared(LEAST_SHARED)
        if (
            self._entry
            and column
            and column.data_type in ("date", "timestamp")
            and self._entry.reads[0] == self._name
        ):
            with suppress(Refusal):
                yield from self._dates(self._entry)

    def _placeholders(self, is_numbered: bool) -> Iterator[Suspect]:
        # NA is Namibia too, and a lone sign may be a direction.
        is_word = pc.binary_length(self._values).to_numpy() > 2 * (not is_numbered)
        known = self._context.is_placeholder(self._values).to_numpy(False) & is_word
        if len(some := np.flatnonzero(known)):
            commonest = self._values.take(some[np.argsort(-self._counts[some], kind="stable")[:3]])
            words = ", ".join(" ".join(value.split())[:20] for value in commonest.to_pylist())
            yield from self._report(
                "placeholder", known, f"with a placeholder, which matching passes over: {words}"
            )
        if is_numbered:
            message = "with one digit repeated, which belongs in placeholders.csv"
            yield from self._report("placeholder", self._matching(_FILLER), message)

    def _lost_digits(self) -> Iterator[Suspect]:
        digits, lengths = self._matching(r"^\d+$"), pc.binary_length(self._values).to_numpy()
        rounded = self._matching(r"^[1-9]\d{14}0+$")
        if rounded.sum() > max(5, 0.9 * (digits & (lengths > 15)).sum()):
            yield from self._report(
                "spreadsheet", rounded, "with only zeros after 15 digits, where a spreadsheet rounds"
            )
        usual = np.bincount(lengths).argmax()
        short = digits & (lengths < usual)
        # Where others start with a zero, none was dropped. Numbers that count up from 1 are short too.
        is_fixed = (
            digits.mean() > 0.9 and (lengths == usual).mean() > 0.7 and lengths.min() >= max(3, usual - 2)
        )
        if is_fixed and not self._matching("^0").any():
            yield from self._report(
                "spreadsheet", short, f"with under {usual} digits, which may have lost leading zeros"
            )

    def _shared(self, least: float) -> Iterator[Suspect]:
        # In a sample, a few rows of one value may be chance.
        common = (
            (self._counts >= 4)
            & (self._counts * self._survey.scaled(1000) >= 1000 * least)
            & ~self._explained
        )
        if common.any():
            top = int(np.argmax(self._counts * common))
            line, most = (
                self._survey.lines[np.argmax(self._codes == top)],
                self._survey.scaled(self._counts[top]),
            )
            values = (
                "one value"
                if common.sum() == 1
                else f"{common.sum():,} values (the commonest is on {most:,})"
            )
            message = f"sharing {values}; a branch's or a default belongs in placeholders.csv"
            rows = self._survey.scaled(self._counts[common].sum())
            self._explained |= common
            yield Suspect(self._name, "shared", rows, int(line), message)

    def _dates(self, entry: Entry) -> Iterator[Suspect]:
        text = pa.chunked_array([self._values])
        if entry.expression and len(entry.reads) == 1:
            text = expressions.evaluate(entry.expression, pa.table({self._name: text}), self._context.con)[0]
        formats = entry.format.split("|") if entry.format else self._context.date_formats
        days = DateReader(formats, set()).dates(text.cast(pa.string()))
        spelled = days.cast(pa.string()).fill_null("?").combine_chunks()
        days = days.to_numpy()
        defaults = pc.is_in(spelled, pa.array([*self._context.placeholders, "1970-01-01"])).to_numpy(False)
        # 1970-01-01 is somebody's birthday, unless it is far commoner than other days.
        defaults &= (days != np.datetime64("1970-01-01")) | (self._counts > 4 + 5 * np.median(self._counts))
        names = ", ".join(sorted(set(spelled.filter(defaults).to_pylist())))
        yield from self._report("default_date", defaults, f"with a default date: {names}")
        tomorrow = np.datetime64(self._context.today + timedelta(1))
        yield from self._report("future_date", days > tomorrow, "in the future")
        yield from self._report("old_date", days < np.datetime64(_OLDEST), "from before 1900")
        if entry.column.name == "date_of_birth":
            least = LEAST_SHARED * self._survey.scaled(max(2, int(np.median(self._counts))))
            yield from self._shared(least)

    def _matching(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self._values, pattern))

    def _report(self, kind: str, is_suspect: np.ndarray, message: str) -> Iterator[Suspect]:
        """Each value is reported once, for the first reason found."""
        is_suspect = is_suspect & ~self._explained
        self._explained |= is_suspect
        if is_suspect.any():
            line = self._survey.lines[np.argmax(np.append(is_suspect, False)[self._codes])]
            yield Suspect(
                self._name, kind, self._survey.scaled(self._counts[is_suspect].sum()), int(line), message
            )
