import os
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from fincrime_graph.cli import app
from fincrime_graph.places import SHIPPED
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.project.start import start
from fincrime_graph.run.check import steps

EXTRACT = "Kundennr;Name;Geburtsdatum\n007;Jürgen Müller;13.01.1980\n008;Käthe Weiß;02.03.1975\n"
WEIGHTED = "customer_customer_weighted"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    start(root := tmp_path_factory.mktemp("own"))
    return root


@pytest.fixture
def own(started, monkeypatch):
    """A project as `fcg init` makes it. What dbt compiled stays from test to test."""
    for name in [name for name in os.environ if name.startswith(("DBT_", "FCG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(started)
    yield started
    for folder in ("landing", "seeds", "models", "warehouse"):
        shutil.rmtree(started / folder, ignore_errors=True)


def write(file, text, encoding="utf-8"):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text, encoding=encoding)


def fcg(*args):
    return CliRunner().invoke(app, args)


def check(day=None, **variables):
    return steps.check(Path(), day, variables)[1]


def state(*folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in [folder, *folder.rglob("*")]}


def assert_each_found(found, *texts):
    assert [text for text in texts if not any(text in each for each in found)] == []
    assert len(found) == len(texts), found


def test_a_profiled_extract_passes_once_its_rows_are_written(own):
    write(file := "landing/bank/2024-01-02/KUNDEN_20240102.csv", EXTRACT, "cp1252")
    assert fcg("profile", file, "--write").exit_code == 0
    written = {path: path.read_bytes() for path in own.glob("seeds/**/*.csv")}
    assert fcg("profile", file, "--write", "--table", "customers").exit_code == 0
    assert {path: path.read_bytes() for path in written} == written

    result = fcg("check")
    assert (result.exit_code, result.stdout) == (0, "2024-01-02 is ready to run, with 1 file of 2 rows.\n")
    assert not (own / "warehouse").exists()
    with Path(file).open("a"):
        assert_each_found(check().problems, "KUNDEN_20240102.csv is still open for writing")


def test_profile_adds_the_columns_that_a_seed_lacks_and_keeps_what_its_rows_meant(own):
    write("seeds/source_files.csv", "source;extract;max_age_days\r\nbank;customers;3\r\n", "utf-8-sig")
    before = fcg("seed", "source_files").stdout
    write("KUNDEN.csv", EXTRACT, "cp1252")
    assert fcg("profile", "KUNDEN.csv", "--write").exit_code == 0
    added = "bank,kunden,kunden,customers,full,,customers,,,,,,,cp1252,,\n"
    assert fcg("seed", "source_files").stdout == before + added
    assert Path("seeds/source_files.csv").read_bytes().startswith(b"\xef\xbb\xbfsource;extract;max_age_days;")


def test_a_corrected_mapping_takes_the_place_of_the_one_written_before(own):
    def mapped(*columns):
        assert fcg("profile", "KUNDEN.csv", "--write", *(f"--map={each}" for each in columns)).exit_code == 0
        rows = Seed.of(Layers(own), "source_columns").own_rows
        return {row["column_name"]: row["file_column"] for row in rows if row["file_column"]}

    write("KUNDEN.csv", "Kundennr;Name;Telefon;X1;city;X2\n007;Uwe Kuhn;0171 2345678;a;b;c\n")
    first = mapped("city=X1", "postcode=X2")
    assert first.keys() == {"customer_id", "full_name", "phone", "city", "postcode"}
    assert mapped("phone=", "family_name=Name", "city=city") == {
        "customer_id": "Kundennr",
        "family_name": "Name",
        "city": "city",
        "postcode": "X2",
    }


def test_gates_are_judged_against_what_is_published_and_nothing_changes(own, demo, monkeypatch):
    monkeypatch.setenv("FCG_LANDING", str(demo.landing))
    monkeypatch.setenv("FCG_WAREHOUSE", str(demo.warehouse))
    lines = (
        (demo.landing / "bank/2024-01-03/customers.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    )
    write(demo.landing / "bank/2024-01-04/customers.csv", "".join(lines[:20]))
    before = state(demo.landing, demo.warehouse)

    accepted = check(accept_drop=["bank.customers"])
    assert (accepted.problems, accepted.waiting, accepted.files) == (
        [],
        [],
        {"bank/2024-01-04/customers.csv": 19},
    )
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000))
    assert_each_found(check().problems, "customers.csv has 19 rows; the last load had", "has 0 MB free")
    assert_each_found(check(date(2024, 1, 1)).problems, "is before 2024-01-03")
    monkeypatch.setenv("FCG_KEY", "")
    assert_each_found(check().problems, "FCG_KEY is set but empty")
    assert state(demo.landing, demo.warehouse) == before


def test_the_faults_of_seeds_queries_and_files_come_at_once(own):
    write("seeds/users.csv", "user_name,role\nbob,nosuch\n")
    write("seeds/rules.csv", f"ruleset,rule,kind\n{WEIGHTED},lonely,weighted\n")
    write("seeds/survival.csv", "attributes,rule\nnmae,latest\n")
    write("seeds/lists.csv", "list,category,threshold\nun,sanctions,7\n")
    write("seeds/graph_types.csv", "name,load_type\nnosuch,delta\n")
    write("seeds/purposes.csv", "purpose,colour\nx,red\n")
    write("seeds/data_patterns.csv", "data_class,pattern\nnosuch,x\n")
    write("models/graph/nodes/thing.sql", "select record_key, nosuch as label from {{ ref('account') }}")
    write(
        "models/graph/edges/link.sql",
        "select record_key as source_key from {{ ref('accounts') }}, (select now())",
    )
    write("models/monitoring/odd.sql", "select 1 as alert_id")
    write("models/questions/large.sql", "select amuont from {{ ref('transactions') }}")
    write("models/questions/later.sql", "select * from {{ ref('nodes') }}")
    write("models/graph/nodes.sql", (SHIPPED / "models/graph/nodes.sql").read_text())
    write("landing/bank/2024-01-02/accounts.csv", "a,b\n1,2\n")
    write("landing/bank/2024-01-02/cases.csv", "case_id,status\nK1,open\nK1,closed\n")
    write("landing/bank/2024-01-02/junk.csv", "a\n")
    write("landing/elsewhere/x.csv", "a\n")
    found = check()
    assert_each_found(
        found.problems,
        "users.csv line 2: the role nosuch",
        "rules.csv line 2: rule lonely has no comparisons",
        "survival.csv line 2: nmae is not an attribute",
        "lists.csv line 2: a threshold",
        "graph_types.csv line 2: there is no node or edge type nosuch",
        "purposes.csv has the unknown column colour",
        "data_patterns.csv line 2: add nosuch",
        'thing.sql: Binder Error: Referenced column "nosuch"',
        "link.sql calls now",
        "odd.sql",
        'large.sql: Binder Error: Referenced column "amuont"',
        "accounts.csv lacks the required column account_id",
        "cases.csv has conflicting duplicate keys",
    )
    assert_each_found(found.warnings, "elsewhere", "junk.csv", "bank.customers is missing", "2 of 2 rows")
    assert [each for each in found.waiting if each.endswith(".sql")] == [
        "models/graph/nodes.sql",
        "models/questions/later.sql",
    ]


def test_what_dbt_cannot_compile_does_not_hide_the_rest(own, monkeypatch):
    monkeypatch.setenv("FCG_SPARK", "nonsense")
    write("models/graph/nodes/thing.sql", "select * from {{ ref('nosuch') }}")
    write("seeds/source_files.csv", "source,extract,pattern,input_table\nnobody,x,x,customers\n")
    result = fcg("check", "2024-01-02")
    assert result.exit_code == 1
    for text in (
        "FCG_SPARK",
        "named 'nosuch'",
        "line 2: add the source",
        "does not exist",
        "Not yet checked: the landed files",
    ):
        assert text in result.stdout
