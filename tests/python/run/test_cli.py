import csv
import io
import json
import os
import pty
import subprocess
import sys
from datetime import date
from decimal import Decimal

import duckdb
import pytest
from typer.testing import CliRunner

from fincrime_graph import progress
from fincrime_graph.cells import write_csv
from fincrime_graph.cli import app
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


@pytest.mark.parametrize(
    ("text", "is_quoted"),
    [
        *((text, True) for text in ("@a", " =1", "\u00a0=1", "\n=1", "\t1", "\t-1", "\r1", "-1+a", "+1\n=a")),
        *((text, False) for text in ("a=1", "-1e-07", " +44 (0) 20-1", "-", "", "a\t=")),
    ],
)
def test_only_what_could_be_a_formula_is_quoted(text, is_quoted):
    write_csv(duckdb.sql("select ? as a, 1 as b", params=[text]), file := io.StringIO())
    assert file.getvalue().startswith("a,b\n")
    assert ("'" in file.getvalue()) == is_quoted


HEAVY = {"numpy", "pyarrow", "pandas", "scipy", "sqlglot", "jinja2", "dbt", "fastapi", "rapidfuzz"}


@pytest.mark.parametrize(
    ("args", "also"),
    [
        (["--help"], {"duckdb"}),
        (["query", "select count(*) from graph.nodes"], set()),
        (["query", "select count(*) from graph.nodes", "--user", "analyst", "--format", "csv"], {"rich"}),
    ],
)
def test_starting_imports_nothing_heavy(demo, args, also):
    env = os.environ | {"FCG_WAREHOUSE": str(demo.warehouse)}
    command = [sys.executable, "-X", "importtime", "-m", "fincrime_graph", *args]
    printed = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in printed.splitlines()}
    assert "typer" in imported
    assert not imported & (HEAVY | also)


def test_progress_shows_on_a_terminal_and_stays_out_of_a_pipe(capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("COLUMNS", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    with progress.shown("fcg export"):
        assert list(progress.counted(["nodes"])) == ["nodes"]
    assert capsys.readouterr() == ("", "")

    screen, terminal = pty.openpty()
    with (
        os.fdopen(terminal, "w") as stderr,
        os.fdopen(screen, "rb", 0) as shown,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", stderr)
        with progress.shown("fcg export"), duckdb.connect() as con, progress.following(con):
            next(progress.counted(["nodes", "edges"]))
            seen = b""
            while b"1 of 2, nodes" not in seen:
                seen += shown.read(1000)
            print("Wrote it.")
    assert capsys.readouterr().out == "Wrote it.\n"


def test_an_endless_sparql_query_is_given_up(demo):
    ((key,),) = demo.query("select min(record_key) from graph.customer")
    endless = f"select (count(*) as ?all) {{ {' . '.join(f'?s{n} ?p{n} ?o{n}' for n in range(12))} }}"
    assert "more than 0.1 s" in demo.fcg("sparql", endless, "--about", key, "--timeout", 0.1, ok=False).stderr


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


@pytest.mark.parametrize("user", [(), ("--user", "analyst")])
def test_a_query_may_begin_with_a_comment(demo, monkeypatch, user):
    monkeypatch.setenv("FCG_WAREHOUSE", str(demo.warehouse))
    sql = "--format=none, as it says\nselect count(*) > 0 as has_rows from graph.customer"
    for args in ([sql, "--format", "csv", *user], ["--format", "csv", *user, "--", sql]):
        assert CliRunner().invoke(app, ["query", *args]).stdout.split() == ["has_rows", "true"]
    assert "No such option" in CliRunner().invoke(app, ["query", "--formt"]).stderr
