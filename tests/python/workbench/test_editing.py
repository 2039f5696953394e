"""Writing a ruleset into the seeds' text."""

import csv
import io
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_project import ROOT
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.workbench.editing.changes import attempt
from fincrime_graph.workbench.editing.files import EDITED, Files
from fincrime_graph.workbench.editing.sheets import RowEdit, edited

CELL = st.text('ab,;"\né', max_size=4).map(lambda text: f"x{text}x")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(CELL, st.sampled_from(["other", "kept", "edited", "deleted"])), max_size=6),
    st.lists(CELL, max_size=2),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "A title\n"]),
    st.booleans(),
)
def test_an_edit_changes_its_own_rows_and_no_other_byte(rows, added, delimiter, end, top, is_ended):
    def written(*cells):
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=csv.QUOTE_ALL).writerow(cells)
        return out.getvalue()

    text, starts = top + written("Name", "mine"), []
    for cell, fate in rows:
        starts.append(text.count("\n") + 1)
        text += written(cell, fate)
    fates = {line: fate for line, (_, fate) in zip(starts, rows, strict=True) if fate != "other"}
    edits = [
        RowEdit(n, {"name": 'n,e;w"'} if f == "edited" else {}) for n, f in fates.items() if f != "deleted"
    ]
    edits += [RowEdit(None, {"name": cell}) for cell in added]

    after, lines = edited(
        text if is_ended else text.removesuffix(end), ["name", "mine"], starts, fates, edits
    )

    found = list(csv.reader(io.StringIO(after.removeprefix(top), newline=""), delimiter=delimiter))[1:]
    stays = [['n,e;w"' if fate == "edited" else cell, fate] for cell, fate in rows if fate != "deleted"]
    assert [row for row in found if row[1]] == stays
    assert [cell for cell, fate in found if not fate] == added
    assert after.startswith(top)
    assert all(written(*row).removesuffix(end) in after for row in rows if row[1] in ("other", "kept"))
    physical = io.StringIO(after, newline="").readlines()
    for line, edit in zip(lines, edits, strict=True):
        first = next(csv.reader(physical[line - 1 :], delimiter=delimiter))[0]
        assert first == (edit.cells.get("name") or rows[starts.index(edit.line)][0])


@pytest.fixture
def seeds(tmp_path):
    shutil.copy(ROOT / "dbt_project.yml", tmp_path)
    return shutil.copytree(ROOT / "seeds/matching", tmp_path / "seeds/matching")


@pytest.fixture(scope="module")
def con(staffed):
    with connect(staffed.warehouse) as con:
        yield con


def changed_lines(before, after):
    old, new = (
        {line for name in EDITED for line in files.texts[name].splitlines()} for files in (before, after)
    )
    return sorted(old - new), sorted(new - old)


def test_each_shipped_ruleset_written_back_changes_no_byte(con):
    files = Files.read(ROOT)
    for name, form in files.forms.items():
        outcome = attempt(con, files, name, form)
        assert (outcome.faults, outcome.files.texts) == ([], files.texts)


def test_a_users_own_column_stays_with_its_row(con, seeds, tmp_path):
    schema, path = seeds / "_matching.yml", seeds / "comparisons.csv"
    own = "      - name: ticket\n        data_type: varchar\n      - name: common_above"
    schema.write_text(schema.read_text().replace("      - name: common_above", own))
    head, *rows = path.read_text().splitlines()
    path.write_text(f"Ticket,{head}\n" + "".join(f"T{n},{row}\n" for n, row in enumerate(rows, 2)))
    files = Files.read(tmp_path)
    form = files.forms["customer_icij_address"].model_copy(deep=True)
    lines = [row["line"] for row in files.seeds.comparisons if row["ruleset"] == form.ruleset]
    del form.rules[0].comparisons[0]
    form.rules[0].rule, form.rules[0].comparisons[0].source_attribute = "renamed", "city"

    outcome = attempt(con, files, form.ruleset, form)

    kept = [row for row in outcome.files.seeds.comparisons if row["ruleset"] == form.ruleset]
    assert not outcome.faults
    assert [(row["ticket"], row["rule"]) for row in kept] == [(f"T{n}", "renamed") for n in lines[1:]]
    assert list(map(len, changed_lines(files, outcome.files))) == [4, 3]


def test_a_column_that_the_file_lacks_is_added_only_when_it_is_needed(con):
    files = Files.read(ROOT)
    copy = files.forms["customer_icij_address"].model_copy(update={"ruleset": "copy"})
    assert changed_lines(files, attempt(con, files, "copy", copy).files)[0] == []
    outcome = attempt(con, files, "copy", copy.model_copy(update={"pipelines": "main"}))
    assert outcome.files.forms.pop("copy").pipelines == "main"
    assert (outcome.faults, outcome.files.forms) == ([], files.forms)


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        (0, "auto_threshold", 0.5, "review_threshold is above"),
        (0, "auto_threshold", 1e300, "not of type decimal"),
        (0, "description", "=HYPERLINK(1)", "a spreadsheet would run"),
        (0, "source_filter", "-1 = 1", "a spreadsheet would run"),
        (0, "description", "two\nlines", "line break"),
        (0, "source_filter", "true; drop table x", "not a single condition"),
        (0, "source_filter", "(" * 2000 + "true" + ")" * 2000, "not valid SQL"),
        (0, "target_type", 'x" --', "not a node type"),
        (1, "rule", "../{{ x }}", "small letters"),
        (1, "threshold", 2.0, "from 0 to 1"),
        (2, "method", "psychic", "not one of"),
        (2, "source_attribute", "shoe_size", "not a property"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_shown_where_it_is(con, part, field, value, message):
    files = Files.read(ROOT)
    form = files.forms["customer_derived"].model_copy(deep=True)
    setattr([form, form.rules[1], form.rules[1].comparisons[1]][part], field, value)
    [fault] = attempt(con, files, form.ruleset, form).faults
    assert message in fault.message
    assert (fault.rule, fault.comparison) == [(None, None), (1, None), (1, 1)][part]
