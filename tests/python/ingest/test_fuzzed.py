"""The project's own parsers on generated input: each refuses it or agrees with a plain reading."""

import csv
import io
import json
import random
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import discovery_support
import names_support
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.envelope import Part, party_of, split
from fincrime_graph.ingest.documents.paths import Path, paths_of
from fincrime_graph.ingest.documents.trees import parse
from fincrime_graph.ingest.landing import parser
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.delimited import read_delimited, read_rows
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.numbers import COMMA, POINT, read_numbers
from fincrime_graph.ingest.landing.sieve import NOTHING, Known, Sieve
from fincrime_graph.ingest.lists.formats import READERS
from fincrime_graph.names.clean import Cleaner, as_texts
from fincrime_graph.names.parse import MOST_WORDS, Parser
from landing_support import SEEDS
from lists_support import ftm, sdn, un

ROUNDS = 300
FORMATS = read_rows(SEEDS / "date_formats.csv", ["format"])["format"].to_pylist()
PATH_ROWS = read_rows(SEEDS / "document_paths.csv", ["source", "input_table", "column_name", "path"])
PATHS = paths_of("crm", PATH_ROWS.to_pylist())
CON = sandbox()
ODD = [
    "\0",
    "\r",
    "\n",
    "\t",
    " ",
    "\u00a0",
    "\ufeff",
    "\u0301",
    "é",
    "İ",
    "ß",
    "٣",
    "²",
    "王",
    "😀",
    "\\ud800",
]

few = settings(
    derandomize=True,
    deadline=None,
    max_examples=ROUNDS // 15,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def babble(dice, pieces, most=12):
    return "".join(dice.choices(pieces, k=dice.randint(1, most)))


def mutated(dice, text, pieces):
    for _ in range(dice.randint(1, 3)):
        at, other = dice.randrange(len(text) + 1), dice.randrange(len(text) + 1)
        new = dice.choice(["", dice.choice(pieces), dice.choice(ODD), text[other : other + 30]])
        text = text[:at] + new + text[at + dice.choice([0, 0, 1, 8]) :]
    return text


def column(*values):
    return pa.chunked_array([values], pa.string())


def numbers(values, data_type, declared):
    options = {"declared": declared, "settled": set(), "point_is_usual": True}
    return read_numbers(column(*values), data_type, CON, **options).to_pylist()


def test_rows_are_those_of_the_csv_module_with_or_without_a_sieve(tmp_path, monkeypatch):
    dice, path, read = random.Random(1), tmp_path / "file.csv", 0
    pieces = ["1,a\n"] * 12 + ['2,"b"\n', '3,"c\n1,a\nd"\n', ",", ",,", '"', '""', " ", "\n", "x", "é"]
    for _ in range(ROUNDS // 3):
        monkeypatch.setattr(parser, "BLOCK_CHARACTERS", dice.choice([1, 9, 999]))
        text = "id,name\n" + "0,z\n" * 29 + babble(dice, pieces) + "\n"
        path.write_text(text)
        with suppress(Refusal):
            rows = read_delimited(path, ["id", "name"], "", sieve=(first := Sieve(NOTHING, tuple)))
            found = pa.table(rows.columns).to_pylist()
            cells = [
                [cell.strip() or None for cell in row]
                for row in csv.reader(io.StringIO(text), skipinitialspace=True)
            ]
            expected = [
                dict(zip(("id", "name"), [*row, None], strict=False)) for row in cells[1:] if any(row)
            ]
            for line, row, plain in zip(rows.lines.to_pylist(), found, expected, strict=True):
                assert row == plain or line in rows.misfits, text

            first.end()
            digests = first.digests_at(rows.lines.to_numpy())
            again = Sieve(Known(digests[digests != 0]), tuple)
            rest = read_delimited(path, ["id", "name"], "", sieve=again)
            assert len(rest.lines) + len(again.passed) == len(found), text
            read += 1
    assert read > ROUNDS / 6


@few
@given(
    st.lists(st.decimals(-(10**13), 10**13, places=4), min_size=1, max_size=30),
    st.randoms(use_true_random=False),
)
def test_amounts_come_back_however_they_were_written(amounts, dice):
    for declared, groups, point in ((POINT, ["", ",", " ", "'"], "."), (COMMA, ["", ".", "\u202f"], ",")):
        texts = []
        for amount in amounts:
            digits = f"{abs(amount):,}".translate({ord(","): dice.choice(groups), ord("."): point})
            negative = ["-{}", "({})", "{}-", "-€{}", "€ -{}", "($ {})", "-{} €", "({} €)", "{}- €", "€({})"]
            texts.append(dice.choice(negative if amount < 0 else ["{}", "+{}", "£{}", "{} €"]).format(digits))
        assert numbers(texts, "money", declared) == amounts, texts


@pytest.mark.parametrize("data_type", ["integer", "number", "money"])
def test_a_number_does_not_depend_on_its_neighbours(data_type):
    dice = random.Random(2)
    values = [babble(dice, [*"00119.e-+x_", "99999999", "inf", "E99"], 6) for _ in range(ROUNDS // 10)]
    values += ["0x10", "1e99999999", str(2**128 + 5), "1e100", "1e-400", "12€50", "12.5¹", "-0"]
    together = numbers(values, data_type, POINT)
    assert [numbers([value], data_type, POINT)[0] for value in values] == together, values
    for value, number in zip(values, together, strict=True):
        plain = f"-{value[:-1]}" if value.endswith("-") else value
        assert number is None or float(number) == pytest.approx(float(Decimal(plain)), abs=1e-8), value


@few
@given(
    st.lists(
        st.tuples(st.datetimes(datetime(1001, 1, 1), datetime(9998, 1, 1)), st.integers(-56, 56)), min_size=1
    )
)
def test_times_come_back_however_they_were_written(moments):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))) for time, quarters in moments]
    for form in ("%Y-%m-%dT%H:%M:%S.%f%z", "%d-%b-%Y %I.%M.%S.%f000 %p %z", "%B %d, %Y, %H:%M:%S,%f %z"):
        found = DateReader(FORMATS, set()).times(column(*(time.strftime(form) for time in times)), "UTC", CON)
        assert found.to_pylist() == [time.astimezone(UTC).replace(tzinfo=None) for time in times]


def test_a_time_does_not_depend_on_its_neighbours():
    dice, reader = random.Random(3), DateReader(["YYYY-MM-DD"], set())
    values = [mutated(dice, "2024-02-29T23:59:58.5+01:00", [*"0123456789:Z"]) for _ in range(ROUNDS // 5)]
    values += [
        "2024-01-02 10",
        "2024-01-02T10Z",
        "2024-01-02T10:00+23:00",
        "0999-01-01",
        "9999-12-31 23:59-05",
    ]
    together = reader.times(column(*values), "Europe/Paris", CON).cast(pa.int64()).to_pylist()
    alone = [reader.times(column(value), "Europe/Paris", CON).cast(pa.int64())[0].as_py() for value in values]
    assert dict(zip(values, alone, strict=True)) == dict(zip(values, together, strict=True))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)
        ]
    text = value.strip() if isinstance(value, str) else json.dumps(value)
    return [text] if text and value is not None else []


@few
@given(JSON, st.booleans(), st.sampled_from([None, 1]))
def test_a_tree_has_the_values_that_json_has(value, escaped, indent):
    tree = parse(json.dumps(value, ensure_ascii=escaped, indent=indent).encode())
    assert [node.text for node in tree.iter() if node.text] == leaves(value)


@pytest.mark.parametrize(
    "text",
    [
        '<c:all xmlns:c="x"><contact id="1"><n><![CDATA[</b>]]></n><e/></contact><!-- / --><contact id="2"/></c:all>',
        '{"customers": [{"id": 1, "name": "A\\"}", "a": [[], {}]}, {"id": "2"}], "provenance": [{"eventType": 1}]}',
    ],
)
def test_a_damaged_document_is_rejected_or_cut_into_parts_that_can_be_read_again(text):
    dice, read = random.Random(4), 0
    for _ in range(ROUNDS * 3):
        damaged = mutated(dice, text, [*'<>/"{}[],:&', "<contact>", "<a/>", '"customer":', "1e999", "null,"])
        parts = split(damaged.encode(), PATHS)
        if (
            parts
            and all(isinstance(part, Part) for part in parts)
            and "\n" not in damaged
            and "\r" not in damaged
        ):
            joined = "".join(part.frame_before + part.content + part.frame_after for part in parts)
            assert joined == damaged.removeprefix("\ufeff")
            assert all(party_of(part.content, part.party_offset) is not None for part in parts)
            CON.execute("select ?::json", [parts[0].provenance]) if parts[0].provenance else None
            read += 1
    assert read > ROUNDS / 10


def test_a_path_is_refused_when_it_is_declared_or_not_at_all():
    dice, found = random.Random(5), defaultdict(int)
    tree = parse(b'<a b="x/y"><a><b>1</b></a><b>2</b></a>')
    pieces = [
        "a",
        "b",
        "@b",
        "_1",
        "/",
        "/",
        "//",
        "*",
        ".",
        "+b",
        "[1]",
        "[b]",
        "[b='x/y']",
        "[_1='']",
        "|",
        "é",
    ]
    for _ in range(ROUNDS * 10):
        try:
            path = Path(babble(dice, pieces, 6))
        except Refusal:
            continue
        for _, value in path.values(tree):
            found[value] += 1
    assert {"1", "2", "x/y"} <= found.keys()


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("ofac_sdn", sdn((1, "NG, Al", "DOB 1960; Passport A1234 (Chad)."), (2, "LI, Bo"))),
        (
            "ftm_json",
            ftm("a", "Person", True, name=["Al"], addressEntity=["b"]) + ftm("b", "Address", city=["Ely"]),
        ),
        ("un_xml", un("<ENTITY><DATAID>1</DATAID><FIRST_NAME>Al (A); b) Bo</FIRST_NAME></ENTITY>")),
        ("opensanctions_csv", 'id,schema,name,aliases\na,Person,Al,"A;""B;C"""\n'),
    ],
)
def test_a_damaged_list_is_refused_or_read(tmp_path, form, text):
    dice, path, read = random.Random(6), tmp_path / "list", 0
    for _ in range(ROUNDS // 2):
        path.write_text(mutated(dice, text, [*'<>"{}[],;', "-0-", "null"]))
        with suppress(Refusal):
            rows = READERS[form](path, "list", "utf-8")
            assert {len(values) for values in rows.columns.values()} == {len(rows.lines)}
            read += 1
    assert read


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.html", "a.json", "a.xml"])
def test_a_value_is_found_whatever_follows_it(name):
    dice = random.Random(7)
    pieces = [
        *ODD,
        *'<>"{}[],;&#@+-.019',
        "<td>",
        "<tr>",
        "<!--",
        "<![",
        "<a href='tel:",
        "Ada ",
        "Lovelace",
        "4111 ",
    ]
    for _ in range(ROUNDS // 2):
        text = f"ada@example.com  {babble(dice, pieces, 20)}"
        assert ("email", "ada@example.com") in discovery_support.found(text, name), text


def test_any_name_becomes_a_few_plain_words_whatever_its_neighbours():
    dice, lexicon = random.Random(8), names_support.lexicon()
    pieces = [
        *ODD,
        *",.-'&( ",
        "van ",
        "Jr",
        " ltd",
        "joint stock company ",
        "II",
        "21st",
        "Ж",
        "محمد",
        "a ",
        "Al",
    ]
    names = pa.array([babble(dice, pieces, 40) for _ in range(ROUNDS)])
    cleaner, words = Cleaner(lexicon), Parser(lexicon)
    texts = as_texts(*cleaner.clean(cleaner.given_first(names, np.ones(len(names), bool))))
    for name, text in list(zip(names, texts, strict=True))[::10]:
        assert as_texts(*cleaner.clean(cleaner.given_first(pa.array([name]), np.ones(1, bool)))) == [text], (
            name
        )
    for text in texts:
        for is_person in (True, False):
            found = words.parse(text, is_person).words
            assert len(found) <= MOST_WORDS and all(word.written.isascii() and word.written for word in found)
