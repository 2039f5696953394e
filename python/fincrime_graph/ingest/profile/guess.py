"""Guesses which input table a file is, and which of its columns is which."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fincrime_graph.ingest.landing.config import Column
from fincrime_graph.ingest.landing.header import letters
from fincrime_graph.ingest.profile import headers
from fincrime_graph.ingest.profile.headers import KNOWLEDGE
from fincrime_graph.ingest.profile.looks import MOST, Looks

LEAST_SCORE = 0.45
# What the user says outranks a column's own name, which a run loads whatever is guessed.
_SAID, _SAME_NAME, _BY_VALUES = 3.0, 2.0, 0.5
_TIE, _NEARLY_ALL = 0.02, 0.95
_LOOK_OF_TYPE = {
    "date": "date",
    "timestamp": "date",
    "money": "number",
    "number": "number",
    "boolean": "boolean",
}
# The first of several that has a value is as good as any.
_ANY_WILL_DO = ("phone", "mobile", "email", "national_id")


@dataclass
class Guess:
    table: str
    # For a column or a part of one, the file's columns. Of several, the first with a value is taken.
    found: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    # Columns left open, since several of the file's fit equally well.
    ties: dict[str, list[str]] = field(default_factory=dict)

    def basis(self, column: str) -> str:
        return {_SAID: "--map", _SAME_NAME: "name", _BY_VALUES: "values"}.get(self.scores[column], "header")

    def has(self, column: str) -> bool:
        return column in self.found or (column == "amount" and {"debit", "credit"} <= self.found.keys())


class Guesser:
    def __init__(self, cells: Mapping[str, str], looks: Mapping[str, Looks], file_name: str) -> None:
        self._cells, self._looks = cells, looks
        bare = headers.without_prefix(list(cells.values()))
        self._readings = dict(zip(cells, map(headers.readings, bare), strict=True))
        self._file_name = file_name

    def tables(self, contract: Mapping[str, tuple[Column, ...]]) -> list[str]:
        """The likeliest table, several if they are about as likely, or none."""
        weights = {table: self._weight(table, columns) for table, columns in contract.items()}
        best = max(weights.values())
        return [table for table, weight in weights.items() if weight > max(0.9, best - 0.1)]

    def columns(self, table: str, columns: tuple[Column, ...], said: Mapping[str, str]) -> Guess:
        scores = self._scores(table, columns)
        scores = {pair: score for pair, score in scores.items() if pair[0] not in said}
        scores |= {(column, name): _SAID for column, name in said.items() if name}
        guess, taken = Guess(table), set[str]()
        for (column, name), score in sorted(scores.items(), key=lambda item: -item[1]):
            if column in guess.scores or (name in taken and score < _SAME_NAME):
                continue
            rivals = [
                n for (c, n), s in scores.items() if c == column and n not in taken and s > score - _TIE
            ]
            guess.scores[column] = score
            if len(rivals) > 1 and column not in _ANY_WILL_DO:
                guess.ties[column] = rivals
            else:
                guess.found[column] = rivals or [name]
            taken.update(rivals)
        if "company_name" not in said and self._is_employer(guess):
            del guess.found["company_name"], guess.scores["company_name"]
        self._add_key(guess, columns, said)
        return guess

    def _add_key(self, guess: Guess, columns: tuple[Column, ...], said: Mapping[str, str]) -> None:
        """Where no header names the key, it is a column left over that has a code of its own on every row."""
        key, *others = (column.name for column in columns if column.is_key)
        if others or key in guess.scores or key in said:
            return
        taken = {name for names in [*guess.found.values(), *guess.ties.values()] for name in names}
        fitting = [
            name
            for name, looks in self._looks.items()
            if name not in taken and looks.is_key and "other" not in headers.meanings_of(self._cells[name])
        ]
        if fitting:
            (guess.found if len(fitting) == 1 else guess.ties)[key] = fitting
            guess.scores[key] = _BY_VALUES

    def _is_employer(self, guess: Guess) -> bool:
        """Whether most rows that name a company name a person too."""
        person = guess.found.get("family_name") or guess.found.get("full_name")
        if not (person and "company_name" in guess.found):
            return False
        company = self._looks[guess.found["company_name"][0]].is_filled
        return bool((company & self._looks[person[0]].is_filled).sum() > company.sum() / 2)

    def _weight(self, table: str, columns: tuple[Column, ...]) -> float:
        guess = self.columns(table, columns, {})
        subject = set(KNOWLEDGE["subjects"].get(table, "").split())
        is_named = letters(table) in letters(self._file_name) or bool(
            subject and subject <= headers.meanings_of(self._file_name)
        )
        lacking = sum(c.is_required and not guess.has(c.name) and c.name not in guess.ties for c in columns)
        # A list of names looks like customers, and is told from them by the file's name alone.
        if not is_named and (table == "list_entries" or (lacking and not subject)):
            return 0
        # A key alone is found in any file. To have all that a table needs besides is telling.
        needs = 0 if lacking else sum(column.is_required for column in columns) - 1
        return (
            sum(min(score, 1) for score in guess.scores.values())
            + 0.4 * needs
            - 0.6 * lacking
            + 1.2 * is_named
        )

    def _scores(self, table: str, columns: tuple[Column, ...]) -> dict[tuple[str, str], float]:
        known = KNOWLEDGE["columns"].get(table, {})
        subject = KNOWLEDGE["subjects"].get(table, "").split()
        own = {column.name: column for column in columns}
        keys = [column.name for column in columns if column.is_key]
        scores = {}
        for column in own | known:
            for name, looks in self._looks.items():
                score = headers.fit(self._readings[name], known.get(column, []), subject)
                if column in own and letters(self._cells[name].rpartition(".")[2]) == letters(column):
                    score = _SAME_NAME
                elif score >= LEAST_SCORE:
                    score *= _plausible(own.get(column, Column(column, "text")), looks, keys == [column])
                elif column in KNOWLEDGE["tells"] and headers.says_nothing(self._cells[name]):
                    score = _BY_VALUES * (looks.share(KNOWLEDGE["tells"][column]) >= _NEARLY_ALL)
                if score >= LEAST_SCORE:
                    scores[column, name] = score
        # Beside a given name, `Name` and `Nom` are the family name. With none, `Nombre` is the whole name.
        whole = {name for column, name in scores if column == "full_name"}
        halves = {(column, name) for column, name in scores if column in ("given_name", "family_name")}
        is_split = len({column for column, _ in halves}) == 2 and len({name for _, name in halves}) > 1
        for column, name in halves:
            if name in whole and scores[column, name] < _SAME_NAME:
                is_rivalled = any(c == column and n not in whole for c, n in halves)
                del scores[("full_name" if is_split and not is_rivalled else column), name]
                whole.remove(name)
        return scores


def _plausible(column: Column, looks: Looks, is_whole_key: bool) -> float:
    """From 0 to 1, how far the values bear out what the header suggests."""
    if looks.is_blank:
        return 0.8
    look = KNOWLEDGE["needs"].get(column.name) or _LOOK_OF_TYPE.get(column.data_type)
    if (
        look
        and looks.share(look) < (_NEARLY_ALL if look == "direction" else MOST)
        and not (look == "date" and looks.conversions)
    ):
        return 0
    return 0.7 + 0.3 * len(looks.distinct) / len(looks.text) if is_whole_key else 1
