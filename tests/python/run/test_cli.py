import csv
import io
import json
import sys
from datetime import date
from decimal import Decimal

import duckdb
import pytest

from fincrime_graph.cli.formats import print_table
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.export.run import export


def test_the_demo_runs_three_dates_and_shows_findings(demo):
    assert demo.printed.count("published in") == 3
    assert all(text in demo.printed for text in ("customer_customer", "fcg serve", "fcg path bank:"))


def test_rows_too_wide_for_a_terminal_keep_their_keys_whole(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    assert print_table(duckdb.sql(f"select {', '.join(['2::hugeint << 61'] * 4)} from range(2)")) == 2
    assert capsys.readouterr().out.count(str(2**62)) == 8


def test_the_demo_leaves_real_data_alone(project):
    project.land("bank", "2024-01-01", "customers.csv", "customer_id\n1\n")
    assert "is in use" in project.fcg("demo", ok=False).stderr
    assert len(list(project.landing.rglob("*.csv"))) == 1


def test_json_keeps_types_and_digits(demo):
    sql = (
        "select 9007199254740993 as id, 12345678901234.5678::decimal(18, 4) as amount, null as x, ['é'] as y"
    )
    printed = demo.fcg("query", sql, "--format", "json").stdout
    assert json.loads(printed, parse_float=Decimal) == [
        {"id": 9007199254740993, "amount": Decimal("12345678901234.5678"), "x": None, "y": ["é"]}
    ]
    assert json.loads(demo.fcg("query", "select 1 where false", "--format", "json").stdout) == []


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(demo):
    sql = "select '=cmd()', '-2+x', '+44 20 7946 0000', -1.5, '[bold]a' || chr(27) || '[2J'"
    _, row = csv.reader(io.StringIO(demo.fcg("query", sql, "--format", "csv").stdout))
    assert row[:4] == ["'=cmd()", "'-2+x", "+44 20 7946 0000", "-1.5"]
    assert "[bold]a\ufffd[2J" in demo.fcg("query", sql).stdout


def test_a_delta_is_refused_when_its_recipient_missed_a_date(demo, tmp_path):
    export(demo.warehouse, "parquet", tmp_path / "1", as_of=date(2024, 1, 1), metrics=False)
    with pytest.raises(Refusal, match="Give --since 2024-01-01"):
        export(demo.warehouse, "parquet", tmp_path / "3", is_delta=True, metrics=False)


def test_as_of(demo):
    sql = "select max(business_date) as day from graph.changes"
    assert demo.fcg("query", sql, "--as-of", "20240102", "--format", "csv").stdout == "day\n2024-01-02\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["query", "delete from graph.nodes"], "only reads"),
        (["query", "select nope from graph.nodes"], '"nope" not found'),
        (["query", "select 1", "--as-of", "2020-01-01"], "The first date is 2024-01-01"),
        (["run", "1/2/2024"], "Write it as 2024-01-02"),
        (["run", "2024-01-05", "--to", "2024-01-04"], "is before"),
        (["run", "2024-01-01"], "2024-01-01 is before 2024-01-03"),
    ],
)
def test_mistakes_get_a_message(demo, args, message):
    printed = demo.fcg(*args, ok=False).stderr
    assert message in printed
    assert "Traceback" not in printed


def test_a_query_before_any_run_says_what_to_do(project):
    assert "Run a business date first" in project.fcg("query", "select 1", ok=False).stderr
