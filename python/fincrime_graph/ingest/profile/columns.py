"""Turns a guess into rows of source_columns.csv, and says what the values leave open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Column
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.header import letters
from fincrime_graph.ingest.landing.numbers import COMMA, POINT, read_numbers
from fincrime_graph.ingest.landing.values import BOOLEANS
from fincrime_graph.ingest.profile.guess import Guess
from fincrime_graph.ingest.profile.looks import MOST, Context, Looks, codes
from fincrime_graph.sql import identifier, literal, literals

_JOINED = {
    "address": ("house_number", "address", "address_2", "address_3"),
    "given_name": ("given_name", "middle_name"),
    "family_name": ("family_name", "second_family_name"),
}
_FIRST_OF = {"full_name": ("company_name", "full_name"), "phone": ("mobile", "phone")}
_ORDERS = {"DMY": "day-first", "MDY": "month-first"}
_MARKS = {"point": POINT, "comma": COMMA}
_NUMBERS = ("integer", "number", "money")


@dataclass
class Entry:
    """How one column of the input table gets its value. `reads` are the file's columns."""

    column: Column
    reads: list[str]
    basis: str
    expression: str = ""
    format: str = ""


@dataclass
class Remarks:
    # What must be answered before the file loads, or loads rightly.
    questions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Mapper:
    guess: Guess
    cells: Mapping[str, str]
    looks: Mapping[str, Looks]
    context: Context
    remarks: Remarks
    point_is_usual: bool
    # As --dates and --decimal give them.
    order: str | None
    mark: str | None

    def entries(self, columns: tuple[Column, ...]) -> list[Entry]:
        entries = [entry for column in columns if (entry := self._entry(column))]
        dated = [
            entry for entry in entries if entry.column.data_type in ("date", "timestamp") and entry.reads
        ]
        # A file is written by one program, so a column that shows the order shows it for the others.
        shown = {order for entry in dated for order in self._orders(entry.reads[0]) or ()}
        for entry in dated:
            self._date(entry, self.order or (_ORDERS[min(shown)] if len(shown) == 1 else None))
        for entry in entries:
            if entry.column.data_type in _NUMBERS:
                self._number(entry)
            elif entry.column.data_type == "boolean":
                self._translate(entry, "boolean", set(BOOLEANS))
            elif entry.column.name in ("customer_type", "kind") and entry.reads:
                known = {word for value in entry.column.allowed_values for word in value.split("=")}
                self._translate(entry, "party_type", known)
        return entries

    def row(self, entry: Entry, is_declared: bool) -> dict[str, str]:
        """Empty if a run needs no telling."""
        is_plain = not is_declared and [letters(name) for name in entry.reads] == [letters(entry.column.name)]
        # A header stands in a seed only if it can be neither a formula nor two names.
        cells = [
            c if re.fullmatch(r"\w[\w ./()#-]*", c := self.cells[name]) else name for name in entry.reads
        ]
        file_column = "" if is_plain or entry.expression else "|".join(cells)
        row = {"file_column": file_column, "expression": entry.expression, "format": entry.format}
        return {"column_name": entry.column.name, **row} if any(row.values()) else {}

    def _entry(self, column: Column) -> Entry | None:
        name, found = column.name, self.guess.found
        if name == "amount" and self.guess.has(name):
            return self._amount(column)
        parts = [part for part in _JOINED.get(name) or _FIRST_OF.get(name) or [name] if part in found]
        if parts and (name in found or name in _FIRST_OF):
            reads = [each for part in parts for each in found[part]]
            entry = Entry(column, reads, self.guess.basis(name if name in found else parts[0]))
            if name == "address":
                reads.sort(key=list(self.cells).index)
            if name in _JOINED and len(reads) > 1:
                entry.expression = f"concat_ws(' ', {', '.join(map(self._sql, reads))})"
            return entry
        if name == "customer_type" and "company_name" in found:
            company = self._sql(found["company_name"][0])
            return Entry(column, [], "header", f"if({company} is null, 'person', 'organisation')")
        if name in ("transaction_id", "event_id") and name not in self.guess.ties:
            self.remarks.notes.append(
                f"No column identifies a row, so {name} is its file and line: a row that is sent again in "
                "another file counts twice."
            )
            return Entry(column, [], "position", "source_file || ':' || source_line")
        return None

    def _amount(self, column: Column) -> Entry:
        found = {part: names[0] for part, names in self.guess.found.items()}
        if "amount" not in found:
            debit, credit = self._sql(found["debit"]), self._sql(found["credit"])
            sql = f"if(regexp_matches({debit}, '[1-9]'), '-' || trim({debit}, '+-'), coalesce({credit}, {debit}))"
            return Entry(column, [found["debit"], found["credit"]], "header", sql)
        entry = Entry(column, [found["amount"]], self.guess.basis("amount"))
        if pc.any(pc.match_substring_regex(self.looks[found["amount"]].distinct, "^[-−(]|-$")).as_py():
            return entry
        if "direction" not in found:
            self.remarks.notes.append(
                f"No {self.cells[found['amount']]} is negative, so every payment counts as coming in. If they "
                f"leave the account, give amount the expression '-' || {self._sql(found['amount'])}."
            )
            return entry
        # Any other code gives no amount, so its row is rejected.
        cases = self._cases(found["direction"], "direction", {"out": "-", "in": ""})
        entry.expression = f"{cases} end || {self._sql(found['amount'])}"
        entry.reads.append(found["direction"])
        return entry

    def _translate(self, entry: Entry, kind: str, accepted: set[str]) -> None:
        name = entry.reads[0]
        if (self._codes(name) - accepted) & codes(kind).keys():
            entry.expression = f"{self._cases(name, kind, {})} else {self._sql(name)} end"

    def _codes(self, name: str) -> set[str]:
        return set(pc.utf8_lower(self.looks[name].distinct).to_pylist())

    def _cases(self, name: str, kind: str, results: Mapping[str, str]) -> str:
        seen, cases = self._codes(name), []
        for meaning in dict.fromkeys(codes(kind).values()):
            known = [word for word, each in codes(kind).items() if each == meaning]
            # Another day's file may have the code that this one lacks.
            words = [word for word in known if word in seen] or known
            then = literal(results.get(meaning, meaning))
            cases.append(f"when lower({self._sql(name)}) in ({literals(words)}) then {then}")
        return "case " + " ".join(cases)

    def _number(self, entry: Entry) -> None:
        numeric = [name for name in entry.reads if self.looks[name].share("number") >= MOST]
        text = pa.chunked_array([self.looks[name].distinct for name in numeric], pa.string())
        settled: set[str] = set()
        try:
            read_numbers(
                text,
                "number",
                self.context.con,
                declared=None,
                settled=settled,
                point_is_usual=self.point_is_usual,
            )
        except Refusal as problem:
            if not self.mark:
                self._ask(entry, str(problem), "--decimal point or --decimal comma")
        mark = _MARKS[self.mark] if self.mark else next(iter(settled), "")
        entry.format = "" if mark == POINT and self.point_is_usual and not self.mark else mark

    def _orders(self, name: str) -> set[str] | None:
        """Day or month first, if the column shows it. None if it has dates that nothing settles."""
        text = self.looks[name].text
        year_is_last = pc.match_substring_regex(text, r"^\d\d?\D")
        settled: set[str] = set()
        try:
            DateReader(self.context.date_formats, settled).dates(text.filter(year_is_last))
        except Refusal:
            return None
        return settled & _ORDERS.keys()

    def _date(self, entry: Entry, order: str | None) -> None:
        name = entry.reads[0]
        looks, own = self.looks[name], self._orders(name)
        if looks.share("date") < MOST and not looks.is_blank and looks.conversions:
            self._convert(entry, order)
        elif own is None and order not in _ORDERS.values():
            self._ask(
                entry, "does not show whether day or month is first", "--dates day-first or month-first"
            )
        elif own != set():
            # Declared, since one day's file seldom shows the order.
            rival = "M" if (_ORDERS[min(own)] if own else order) == "day-first" else "D"
            forms = [f for f in self.context.date_formats if f in looks.date_formats]
            entry.format = "|".join(f for f in forms if "MON" in f or not f.startswith(rival))
        has_clock = pc.any(pc.match_substring(looks.distinct, ":")).as_py()
        if entry.column.name == "ts" and "time" in self.guess.found and not has_clock:
            entry.reads.append(time := self.guess.found["time"][0])
            clock = self._sql(time)
            if not pc.any(pc.match_substring(self.looks[time].distinct, ":")).as_py():
                clock = rf"regexp_replace(lpad({clock}, 6, '0'), '(..)(..)(..)', '\1:\2:\3')"
            day = f"left({entry.expression}, 10)" if entry.expression else self._sql(name)
            entry.expression = f"{day} || coalesce(' ' || {clock}, '')"

    def _convert(self, entry: Entry, order: str | None) -> None:
        name = entry.reads[0]
        options = self.looks[name].conversions
        if len(options) > 1 and order:
            options = {form: sql for form, sql in options.items() if form[1] == order[0]} or options
        if len(options) > 1:
            forms = " or ".join(options)
            self._ask(entry, f"can be read as {forms}", "--dates day-first, month-first or year-first")
            return
        [(form, sql)] = options.items()
        value, note = sql.format(self._sql(name)), f"{self.cells[name]} is read as {form}"
        if "%y" in form:
            last = self.context.today.year + (0 if entry.column.name == "date_of_birth" else 20)
            value += f" - to_years(if(year({value}) > {last}, 100, 0))"
            note += f", with years up to {last}"
        self.remarks.notes.append(f"{note}.")
        # What it cannot read is passed on, so that the run reports it.
        entry.expression = f"coalesce(({value})::varchar, {self._sql(name)})"

    def _ask(self, entry: Entry, problem: str, options: str) -> None:
        self.remarks.questions.append(f"{self.cells[entry.reads[0]]} {problem}. Say which, with {options}.")

    def _sql(self, name: str) -> str:
        keywords = self.context.con.execute(
            "from duckdb_keywords() where keyword_name = ?", [name]
        ).fetchall()
        return name if re.fullmatch("[a-z][a-z0-9_]*", name) and not keywords else identifier(name)
