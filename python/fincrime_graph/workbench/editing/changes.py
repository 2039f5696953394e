"""What the seeds would be with one ruleset added, edited or deleted, and what a run would find wrong."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from duckdb import DuckDBPyConnection
from pydantic import BaseModel, Field

from fincrime_graph.errors import Refusal, shipped_line, with_plain_lines
from fincrime_graph.resolve.matching.checks import problems
from fincrime_graph.resolve.matching.rulesets import Row
from fincrime_graph.workbench.editing import sheets
from fincrime_graph.workbench.editing.extending import extended
from fincrime_graph.workbench.editing.files import EDITED, Files
from fincrime_graph.workbench.editing.forms import RulesetForm

_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
_LOCATED = re.compile(r"(\w+)\.csv line (\d+)( \(shipped\))?: (.*)", re.DOTALL)
_KEYS = {"rulesets": (), "rules": ("rule",), "comparisons": ("rule", "source_attribute", "normalise")}

# A rule's index in the form, and a comparison's in the rule.
Place = tuple[int | None, int | None]


class Fault(BaseModel):
    rule: int | None = Field(default=None, description="Its index among the rules.")
    comparison: int | None = None
    message: str


@dataclass(frozen=True)
class Outcome:
    files: Files
    faults: list[Fault]


@dataclass(frozen=True)
class _Wanted:
    place: Place
    origin: int | None
    cells: Row


def attempt(con: DuckDBPyConnection, files: Files, name: str, form: RulesetForm | None) -> Outcome:
    """A form of None deletes the ruleset. `con` shows the published graph, whose columns alone are read."""
    if form is None and name not in files.forms:
        raise Refusal("The seeds have no such ruleset.")
    if form and form.ruleset != name:
        raise Refusal("A ruleset cannot be renamed. Copy it under the new name, and delete it.")
    texts, faults = dict(files.texts), []
    places: dict[tuple[str, int], Place] = {}
    for seed, wanted in _wanted(form).items():
        rows, known = files.rows(seed), list(files.columns(seed))
        own = [row for row in rows if row["ruleset"] == name]
        edits = [_edit(files, seed, *pair) for pair in zip(wanted, _origins(seed, wanted, own), strict=True)]
        for each, edit in zip(wanted, edits, strict=True):
            faults += [_fault(each.place, text) for text in _unsafe(seed, edit, files)]
        if files.declared[seed].shipped:
            texts[seed], starts = extended(files.declared[seed], texts[seed], name, edits)
        else:
            lines, owned = ([row["line"] for row in some] for some in (rows, own))
            texts[seed], starts = sheets.edited(texts[seed], known, lines, owned, edits)
        places |= {(seed, start): each.place for start, each in zip(starts, wanted, strict=True)}
    changed = replace(files, texts=texts)
    return Outcome(changed, faults or [_located(each, places) for each in run_problems(con, changed)])


def run_problems(con: DuckDBPyConnection, files: Files) -> list[str]:
    try:
        return [with_plain_lines(each) for each in problems(con, files.seeds)]
    except Refusal as refusal:
        return str(refusal).splitlines()


def _wanted(form: RulesetForm | None) -> dict[str, list[_Wanted]]:
    found: dict[str, list[_Wanted]] = {seed: [] for seed in EDITED}
    if form is None:
        return found
    found["rulesets"].append(_Wanted((None, None), 0, form.cells()))
    for r, rule in enumerate(form.rules):
        key = {"ruleset": form.ruleset, "rule": rule.rule}
        found["rules"].append(_Wanted((r, None), rule.origin, key | rule.cells()))
        found["comparisons"] += [
            _Wanted((r, c), each.origin, key | each.cells()) for c, each in enumerate(rule.comparisons)
        ]
    return found


def _origins(seed: str, wanted: list[_Wanted], own: list[Row]) -> list[Row | None]:
    """The row that each replaces: the one that it came from, or else a spare one that is about the same."""
    spare = dict(enumerate(own))
    found = [None if each.origin is None else spare.pop(each.origin, None) for each in wanted]
    for index, each in enumerate(wanted):
        alike = (n for n, row in spare.items() if all(row[key] == each.cells[key] for key in _KEYS[seed]))
        if found[index] is None:
            found[index] = spare.pop(next(alike, -1), None)
    return found


def _edit(files: Files, seed: str, wanted: _Wanted, row: Row | None) -> sheets.RowEdit:
    """A cell that means the same stays as it is, so an empty one goes on taking its default."""
    if row:
        held = {name: float(value) if isinstance(value, Decimal) else value for name, value in row.items()}
        return sheets.RowEdit(row["line"], {n: v for n, v in wanted.cells.items() if v != held.get(n)})
    columns = files.columns(seed)
    present = sheets.column_names(files.texts[seed], list(columns))
    cells = {n: v for n, v in wanted.cells.items() if n in present or v != columns.get(n, {}).get("default")}
    return sheets.RowEdit(None, cells)


def _unsafe(seed: str, edit: sheets.RowEdit, files: Files) -> Iterator[str]:
    for column, value in edit.cells.items():
        if not isinstance(value, str):
            continue
        if f"{column}s" == seed:
            if not _NAME.fullmatch(value):
                yield "Give it a name of small letters, digits and underscores that starts with a letter."
            elif seed == "rulesets" and value in map(str.lower, files.forms):
                yield "Another ruleset has that name."
        elif column in ("ruleset", "rule"):
            continue
        elif not value.isprintable():
            yield f"{column} has a line break or an invisible character. Take it out."
        elif value.startswith(("=", "+", "-", "@")):
            yield f"{column} begins with {value[0]}, which a spreadsheet would run. Begin it in another way."


def _fault(place: Place, message: str) -> Fault:
    return Fault(rule=place[0], comparison=place[1], message=message)


def _located(message: str, places: dict[tuple[str, int], Place]) -> Fault:
    found = _LOCATED.fullmatch(message)
    if found and (
        place := places.get((found[1], shipped_line(int(found[2])) if found[3] else int(found[2])))
    ):
        return _fault(place, found[4])
    return Fault(message=message)
