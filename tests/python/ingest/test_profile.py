import gzip
import json
import random
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from benchmarks import headers
from typer.testing import CliRunner

from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import parser
from fincrime_graph.ingest.profile import reading, survey
from fincrime_graph.ingest.profile.forecast import forecast
from fincrime_graph.ingest.profile.proposal import Answers
from fincrime_graph.ingest.profile.report import profile
from fincrime_graph.ingest.profile.seeds import Seeds
from landing_support import D1, D2, Bank


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    with duckdb.connect() as con:
        yield Seeds(tmp_path_factory.mktemp("no_project"), con)


@pytest.fixture
def look(tmp_path, seeds):
    def look(name, content, **answers):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return profile(tmp_path / name, Answers(**answers), seeds)

    return look


def paste(bank, seeds, report):
    for name, rows in report.seed_rows.items():
        if name in bank.seeds:
            bank.seeds[name] += seeds.to_paste(name, rows)


def loaded(tmp_path, seeds, report):
    assert report.loads, report.questions + report.stops
    bank = Bank(tmp_path / "bank")
    paste(bank, seeds, report)
    bank.land(D1, report.file, (tmp_path / report.file).read_bytes(), report.source)
    return bank.run(D1)


def targets(report):
    return {column.name: column.loads_as for column in report.columns if column.loads_as}


def test_pasted_rows_load_each_layout_with_the_right_values(tmp_path, seeds):
    bank, sources = Bank(tmp_path), {}
    for number, (case, layout) in enumerate(headers.LAYOUTS["tuned"].items()):
        name, table = case.split()
        sources[name], path = f"s{number}", bank.land(D1, name, "", f"s{number}")
        wanted = headers.write(path, layout)
        report = profile(path, Answers(source=sources[name]), seeds)
        assert (report.tables[0], report.loads) == (table, True), name
        # A column with an input table's own name loads as that, although here it is the cardholder's.
        if name != "cards.csv":
            assert [column.loads_as or "" for column in report.columns] == wanted, name
        paste(bank, seeds, report)
    bank.run(D1)

    def rows(name, table, columns):
        own = f"source = '{sources[name]}' order by source_line"
        return bank.query(f"select {columns} from staging.{table} where {own}")

    assert bank.query("select distinct rows_loaded, values_ignored from landing.files") == [(headers.ROWS, 0)]
    moments = [headers.moment(row) for row in range(headers.ROWS)]
    for name in ("CIF_MASTER_20240102.csv", "Kunden.csv", "clients.csv", "dump.csv", "people.csv"):
        assert rows(name, "customers", "date_of_birth") == [(moment.date(),) for moment in moments], name
    assert rows("CIF_MASTER_20240102.csv", "customers", "customer_id, customer_type")[1:3] == [
        ("0000308", "person"),
        ("0000315", "organisation"),
    ]
    assert rows("TXN_20240102.csv", "transactions", "ts") == [(moment,) for moment in moments]
    for name in ("TXN_20240102.csv", "statement.csv", "transaction_details.csv"):
        assert rows(name, "transactions", "amount")[2:4] == [(Decimal("2.25"),), (Decimal("-3.25"),)], name
    assert rows("umsaetze.csv", "transactions", "amount")[1] == (Decimal("-1001.25"),)
    assert rows("KONTEN.csv", "account_holders", "account_id, customer_id")[3] == ("0000322", "0000302")


GERMAN = (
    "Kundenliste;;\nStand: 02.01.2024;;\n\nKundennr;Name;Ort\n007;Jürgen Müller;Köln\n008;Käthe Weiß;Gießen\n"
)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_title_separator_and_encoding_are_found_and_tomorrows_name_fits(tmp_path, seeds, look, encoding):
    content = gzip.compress(GERMAN.encode(encoding))
    report = look("KUNDEN_20240102.csv.gz", content)
    assert (report.header_line, report.separator, report.encoding) == (4, ";", encoding.removesuffix("-sig"))
    bank = loaded(tmp_path, seeds, report)
    assert bank.names == {"007": "Jürgen Müller", "008": "Käthe Weiß"}
    bank.land(D2, "KUNDEN_20240103.csv.gz", content)
    assert bank.run(D2).notices == []


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Иван Петров", "Мария Соколова", "Пётр Смирнов"]),
        ("cp1250", ["Łukasz Wałęsa", "Michał Dąbrowski", "Żaneta Śląska"]),
    ],
)
def test_other_code_pages(look, encoding, names):
    text = "id,name,dob\n" + "".join(f"{n},{name},1980-01-13\n" for n, name in enumerate(names))
    assert look("people.csv", text.encode(encoding)).encoding == encoding


def test_parquet_keeps_its_types(tmp_path, seeds, look):
    columns = {
        "CustNo": [1.0, 2.0],
        "Surname": ["Ito", "Roy"],
        "BirthDate": [date(1980, 1, 2), None],
        "tags": [[1], []],
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    bank = loaded(tmp_path, seeds, look("cif.parquet", sink.getvalue().to_pybytes()))
    assert bank.values("customers", "customer_id", "date_of_birth") == {"1": date(1980, 1, 2), "2": None}


def test_what_is_ambiguous_is_asked_and_the_answers_settle_it(tmp_path, seeds, look):
    text = "ref;account;other_ref;date;amount\nT1;A1;x;01/02/2024;1.234\nT2;A2;y;03/02/2024;-2.500\n"
    unsure = look("payments.csv", text)
    assert not unsure.loads
    assert not look("payments.csv", text, dates="year-first", decimal="comma").loads
    assert [question.rpartition("with ")[2].split()[0] for question in unsure.questions] == [
        "--dates",
        "--decimal",
    ]
    bank = loaded(tmp_path, seeds, look("payments.csv", text, dates="day-first", decimal="comma"))
    assert bank.query("select ts::date, amount from staging.transactions order by 1") == [
        (date(2024, 2, 1), 1234),
        (date(2024, 2, 3), -2500),
    ]


def test_a_tie_and_a_missing_column_are_asked_not_guessed(look):
    text = "cust_id,client_no,first_name,last_name\n1,7,Ann,Ito\n2,8,Bo,Roy\n"
    assert "could be cust_id or client_no" in look("people.csv", text).questions[0]
    assert (
        targets(look("people.csv", text, columns={"customer_id": "Client No"}))["client_no"] == "customer_id"
    )
    assert "needs ts" in look("x.csv", "ref,acct,amt\nT1,A1,-1.5\n", table="transactions").questions[0]
    assert "--table" in look("x.csv", "colour,weight\nred,1\nblue,2\n").questions[0]


def test_values_give_away_columns_whose_headers_do_not(look):
    text = "f1,f2,f3,f4\nK-17,ann@example.org,F,+44 20 7946 0001\nK-23,bo@example.org,M,+44 20 7946 0002\n"
    assert targets(look("x.csv", text)) == {"f1": "customer_id", "f2": "email", "f3": "gender", "f4": "phone"}


def test_a_column_can_be_kept_out(tmp_path, seeds, look):
    report = look("people.csv", "id,name,email\n1,Ann Ito,ann@example.org\n", columns={"email": ""})
    assert loaded(tmp_path, seeds, report).values("customers", "customer_id", "email") == {"1": None}


def test_suspects_are_found_by_line_and_nobody_is_quoted(look):
    rows = [
        [f"C{n}", f"Name{n} Secret", f"19{50 + n}-03-04", f"0207 55501{n:02}", f"9{n:08}"] for n in range(40)
    ]
    rows[1][1], rows[2][1], rows[3][2], rows[4][2], rows[5][2] = (
        "N/A",
        "JÃ¼rgen Secret",
        "1900-01-01",
        "2999-01-01",
        "1980-02-31",
    )
    rows[6][4], rows[7][0], rows[8][0] = "9.1E+11", "", "C0"
    for row in rows[20:32]:
        row[3] = "0207 5559999"
    report = look(
        "people.csv", "\n".join(map(",".join, [["id", "name", "dob", "tel", "ssn"], *rows, rows[9]])) + "\n"
    )
    assert {(s.column, s.kind, s.rows, s.line) for s in report.suspects} == {
        ("name", "placeholder", 1, 3),
        ("name", "mojibake", 1, 4),
        ("dob", "default_date", 1, 5),
        ("dob", "future_date", 1, 6),
        ("ssn", "spreadsheet", 1, 8),
        ("tel", "shared", 12, 22),
    }
    assert (report.rejected_rows, report.repeated_rows, report.conflicting_rows, report.loads) == (
        1,
        1,
        2,
        False,
    )
    assert "line 2 and line 10 have the same customer_id" in report.stops[0]
    assert any(
        "date_of_birth is not a real date in an accepted format (line 7)" in note for note in report.notes
    )
    assert "Secret" not in str(report)
    assert "5559999" not in str(report)


def test_a_file_in_pieces_is_counted_whole_and_its_last_rows_count(look, monkeypatch):
    monkeypatch.setattr(parser, "BLOCK_CHARACTERS", 40_000)
    monkeypatch.setattr(reading, "_BLOCKS_A_PIECE", 1)
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 4_000)
    monkeypatch.setattr(survey, "KEPT_HASHES", 1_024)
    dice = random.Random(1)
    rows = [
        (f"T{n}", f"A{dice.randrange(500)}", f"{1 + n // 250}/01/2024", "-1.50" * (n != 4_000))
        for n in range(5_000)
    ]
    report = look(
        "payments.csv", "ref,acct,date,amt\n" + "".join(",".join(row) + "\n" for row in [*rows, rows[0]])
    )
    assert (report.rows, report.rejected_rows, report.repeated_rows, report.loads) == (5_001, 1, 1, True)
    assert 900 < report.sampled_rows < 1_100
    assert [column.filled for column in report.columns] == [5_001, 5_001, 5_001, 5_000]
    assert report.columns[0].distinct == pytest.approx(5_000, rel=0.1)
    assert report.columns[1].distinct == len({row[1] for row in rows})
    assert {row.get("format") for row in report.seed_rows["source_columns"]} == {None, "D/M/YYYY"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", b"", "is empty"),
        ("x.csv", b"17,Ann Secret,1980-01-02\n18,Bo Secret,1981-03-04\n", "has no header"),
        ("x.csv", "id,name\n1,Jürgen Müller\n".encode() + b"2,K\xe4the\n", "not utf-8"),
        ("x.csv.gz", gzip.compress(b"id,name\n" * 99)[:-9], "truncated"),
        ("x.parquet", b"id,name\n", "not Parquet"),
        ("x.xlsx", b"PK", "is no table"),
        ("x.csv", b"a," * 1_001 + b"b\n", "1,002 columns"),
        ("sdn.csv", b"36,x\n", "land it in ofac/"),
    ],
    ids=range(8),
)
def test_what_is_no_table_is_refused(look, name, content, message):
    with pytest.raises(Refusal, match=message) as refusal:
        look(name, content)
    assert "Secret" not in str(refusal.value)


def test_the_command_prints_text_and_json_outside_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text("id,\x1b[2Jcolour,=name\n1,red,Ann Ito\n2,,Bo Roy\n")
    text = CliRunner().invoke(app, ["profile", "people.csv"], catch_exceptions=False).stdout
    assert "\x1b" not in text
    assert "\nbank,customers,people,full_name,name,,,\n" in text.replace('"', "")
    found = json.loads(CliRunner().invoke(app, ["profile", "people.csv", "--format", "json"]).stdout)
    assert [column["filled"] for column in found["columns"]] == [2, 1, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]


def test_the_forecast_grows_with_rows_and_their_width():
    small, large, wide = (
        forecast("customers", "full", n, n * size, n * size)
        for n, size in [(10**4, 150), (10**8, 150), (10**8, 900)]
    )
    for case in small:
        assert large[case].seconds > 10 * small[case].seconds
        assert wide[case].disk_mb > large[case].disk_mb > small[case].disk_mb
    assert wide["first_load"].memory_gb > large["first_load"].memory_gb > large["daily"].memory_gb


def test_real_files_load_as_proposed(shared, tmp_path, seeds, look):
    report = look("dataset3.csv", (shared / "data/febrl3/dataset3.csv").read_bytes())
    assert (
        loaded(tmp_path, seeds, report).values("customers", "customer_id", "address")["rec-1496-org"]
        == "7 wallaby place delmar"
    )
    declared = profile(shared / "data/icij/2025/nodes-others.csv", Answers(), seeds)
    assert (declared.source, declared.seed_rows, declared.loads) == ("icij", {}, True)
