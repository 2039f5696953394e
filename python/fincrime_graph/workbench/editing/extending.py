"""Writes a change of one ruleset into a project's seed that lies over a shipped one."""

from collections import Counter
from collections.abc import Iterator

from fincrime_graph.errors import lines_of
from fincrime_graph.project.seeds import REMOVE, Row, Seed
from fincrime_graph.workbench.editing import sheets
from fincrime_graph.workbench.editing.files import with_text
from fincrime_graph.workbench.editing.sheets import RowEdit


def extended(declared: Seed, text: str, ruleset: str, edits: list[RowEdit]) -> tuple[str, list[int]]:
    """As `sheets.edited`, for edits of the merged rows. A shipped row that stays as it is is not written."""
    with with_text(declared, text) as seed:
        merged, own = {row["line"]: row for row in seed.rows().to_pylist()}, seed.own_rows
    lines = [row["line"] for row in own]
    rows = [merged.get(edit.line, {}) | dict(edit.cells) for edit in edits]
    keys = Counter(map(seed.key_of, rows))
    written = {}
    for index, (edit, row) in enumerate(zip(edits, rows, strict=True)):
        if line := lines_of(edit.line or 0)[1]:
            written[index] = RowEdit(line, edit.cells)
        elif edit.cells or keys[seed.key_of(row)] > 1:
            written[index] = RowEdit(None, {name: value for name, value in row.items() if name != "line"})
    changes = [*written.values(), *_removals(seed, ruleset, set(keys))]
    owned = [row["line"] for row in own if (row.get("ruleset") or "").lower() == ruleset.lower()]
    starts = [edit.line or 0 for edit in changes]
    if any(edit.cells for edit in changes) or set(owned) != set(starts):
        known = list(seed.columns)
        whole, _ = sheets.edited(text, known, lines, [], list(_inherited(seed, text, merged)))
        text, starts = sheets.edited(whole, known, lines, owned, changes)
    moved = dict(zip(written, starts, strict=False))
    return text, [moved.get(index) or edit.line or 0 for index, edit in enumerate(edits)]


def _removals(seed: Seed, ruleset: str, kept: set[tuple[str, ...]]) -> Iterator[RowEdit]:
    already = {seed.key_of(row): row["line"] for row in seed.own_rows if seed.removes(row)}
    for row in seed.shipped_rows:
        if row["ruleset"] == ruleset and (key := seed.key_of(row)) not in kept:
            cells = {name: row.get(name) for name in seed.key} | {REMOVE: True}
            yield RowEdit(already[key], {}) if key in already else RowEdit(None, cells)


def _inherited(seed: Seed, text: str, merged: dict[int, Row]) -> Iterator[RowEdit]:
    """A column that the file lacks keeps its shipped value, which an empty cell would not."""
    present = sheets.column_names(text, list(seed.columns))
    for line, row in merged.items():
        if own := lines_of(line)[1]:
            yield RowEdit(own, {name: row[name] for name in seed.columns if name not in present})
