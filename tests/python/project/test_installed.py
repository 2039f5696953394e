"""The product as a bank gets it: built, installed with pip outside the checkout, and upgraded."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from textwrap import dedent

import duckdb
import pytest

from dbt_project import BIN, ROOT
from effort import thorough
from fincrime_graph.project.versions import version
from fincrime_graph.synthetic import Bank

LATER = "999.0.0"
_RELEASED = ("python", "models", "seeds", "macros", "tests/data", "docs")
_ENV = {n: v for n, v in os.environ.items() if not n.startswith(("DBT_", "FCG_", "PYTHONPATH", "GIT_"))}
_GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")

BRANCH = "select 'bank:' || branch_id as record_key, name as label from {{ ref('branches') }}"
OWN_FILES = {
    "seeds/users.csv": "user_name,role,jurisdictions,business_domains,remove\nmaria,analyst,*,*,\nadmin,,,,true\n",
    "seeds/rule_settings.csv": "rule,setting,value\nlarge,amount,5000\n",
    "seeds/branches.csv": "branch_id,name\n01,Leeds\n",
    "models/graph/nodes/branch.sql": BRANCH,
    "models/graph/nodes/_nodes.yml": "models: [{name: branch, description: One row per branch.}]",
    "models/graph/nodes/institution.sql": "select record_key, 'Ours' as label from {{ ref('institutions') }}",
    "models/graph/edges/banks_at.sql": """
        select 'account' as source_type, record_key as source_key, 'branch' as target_type, 'bank:01' as target_key
        from {{ ref('accounts') }}""",
    "models/monitoring/large.sql": """
        select account_id, transaction_id, ts from {{ ref('transactions') }}
        where doubled(abs(amount)) > {{ rule_setting('amount') }}""",
    "models/questions/branch_count.sql": "select count(*) as branches from {{ ref('branch') }}",
    "models/report.sql": "{{ config(materialized='table') }} select 42 as answer",
    "udfs/doubled.sql": "create macro doubled(x) as 2 * x;",
}
SWITCHED_OFF = "models: {fincrime_graph: {monitoring: {velocity: {+enabled: false}}}}\n"
HOST = {
    "dbt_project.yml": """
        name: shop
        profile: shop
        flags: {send_anonymous_usage_stats: false}
        models: {+materialized: table}""",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb, threads: 2}}}",
    "fcg.yml": "leave: [seeds/users.csv, models/monitoring]",
    "macros/names.sql": "{% macro generate_schema_name(name, node) %}{{ name or 'mart' }}{% endmacro %}",
    "seeds/users.csv": "id,nickname\n1,Al\n",
    "seeds/branches.csv": "branch_id,name\n1,Leeds\n",
    "seeds/jurisdictions.csv": "jurisdiction,name\nJP,Japan\n",
    # The package has a staging.customers too.
    "models/customers.sql": """
        {{ config(schema='staging') }} select 7 as id, timestamptz '2024-01-01 23:00:00+00'::date::text as day""",
    "models/monitoring/loads.sql": "{{ config(materialized='incremental') }} from {{ ref('users') }}",
    "models/graph/nodes/branch.sql": BRANCH.replace(" from", ", id from {{ ref('shop', 'customers') }},"),
    "models/report.sql": "select count(*) as customers from {{ ref('fincrime_graph', 'customers') }}",
}


def call(folder, *command, ok=True):
    env = _ENV | {"TZ": "Asia/Tokyo", "DBT_USE_COLORS": "false"}
    done = subprocess.run([*map(str, command)], cwd=folder, env=env, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout if ok else done.stdout + done.stderr


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"))


def commit(folder):
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A version"]):
        call(folder, *_GIT, *command)


class Installed:
    """An environment of its own, which sees the tests' other packages but not their checkout."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        call(folder, sys.executable, "-m", "venv", "--without-pip", "venv")
        (self.site,) = folder.glob("venv/lib/*/site-packages")
        (self.site / "others.pth").write_text(sysconfig.get_path("purelib"))

    def pip_install(self, *args):
        offline = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")
        call(self.folder, self.python, "-m", "pip", "install", *offline, *args)
        found = call(self.folder, self.python, "-c", "import fincrime_graph; print(fincrime_graph.__file__)")
        assert found.startswith(str(self.site))

    def fcg(self, project, *args, **options):
        return call(project, self.python.with_name("fcg"), *args, **options)

    def dbt(self, project, *args, **options):
        return call(project, self.python, BIN / "dbt", *args, **options)

    def query(self, project, sql):
        return [
            tuple(row.values()) for row in json.loads(self.fcg(project, "query", sql, "--format", "json"))
        ]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in _RELEASED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "dbt_project.yml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the sdist, so that it lacks whatever that does."""
    folder = tmp_path_factory.mktemp("dist")
    call(source, sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder)
    shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder)
    call(next(folder.glob("*/")), sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    environment = Installed(tmp_path_factory.mktemp("installed"))
    environment.pip_install("--ignore-installed", wheel)
    return environment


@pytest.fixture(scope="module")
def first(installed):
    """A project made from the wheel, with files of its own, and what its first date published."""
    project = installed.folder / "My Bank"
    installed.fcg(installed.folder, "init", project.name)
    write(project, OWN_FILES | {"dbt_project.yml": (project / "dbt_project.yml").read_text() + SWITCHED_OFF})
    bank = Bank(60, seed=1)
    for day in (0, 1):
        bank.land(project / "landing", day)
    printed = installed.dbt(project, "run", "--vars", "{business_date: 2024-01-01}")
    commit(project)
    return project, printed, installed.query(project, "select user_name from config.users order by line")


@pytest.fixture(scope="module")
def upgraded(first, installed, source):
    """The same environment, with a later version from a git URL."""
    later = installed.folder / "later"
    shutil.copytree(source, later)
    for name in ("pyproject.toml", "dbt_project.yml"):
        (later / name).write_text((later / name).read_text().replace(f'"{version()}"', f'"{LATER}"', 1))
    with (later / "seeds/access/users.csv").open("a") as users:
        users.write("auditor,analyst,*,*\n")
    write(later, {"models/graph/nodes/region.sql": "select 'bank:N' as record_key, 'North' as label"})
    commit(later)
    installed.pip_install("--upgrade", f"git+{later.as_uri()}")
    installed.fcg(first[0], "run", "2024-01-02")
    return later


def test_the_wheel_holds_every_file_of_the_library_and_the_package(source, wheel):
    files = [
        p.relative_to(source).as_posix() for n in _RELEASED for p in (source / n).rglob("*") if p.is_file()
    ]
    wanted = {
        file.removeprefix("python/") if file.startswith("python/") else f"fincrime_graph/shipped/{file}"
        for file in [*files, "dbt_project.yml"]
        if not file.startswith("docs/images/")
    }
    with zipfile.ZipFile(wheel) as built:
        assert {name for name in built.namelist() if ".dist-info/" not in name} == wanted
    assert f"-{version()}-" in wheel.name


def test_a_new_project_runs_with_its_own_files(first, installed):
    project, printed, users = first
    assert "WARNING" not in printed
    assert users == [("analyst",), ("stream",), ("maria",)]
    found = """select
        (select label from graph.branch), (select distinct label from graph.institution), (from main.report),
        (select count(*) from graph.banks_at) = (select count(*) from inputs.accounts),
        (select count(*) > 0 from monitoring.alerts where rule = 'large')"""
    assert installed.query(project, found) == [("Leeds", "Ours", 42, True, True)]
    rules = {rule for (rule,) in installed.query(project, "select rule from monitoring.rules")}
    assert {"large", "distant_transactions"} <= rules and "velocity" not in rules
    assert installed.fcg(project, "ask", "branch_count", "--format", "csv").split() == ["branches", "1"]


def test_a_missing_extra_names_packages_that_pip_can_find(installed):
    code = "from fincrime_graph.extras import missing_extra; print(missing_extra('Cypher', 'cypher'))"
    assert "pip install 'ladybug" in call(installed.folder, installed.python, "-c", code)


def test_git_keeps_only_the_users_files(first):
    kept = {file for file in call(first[0], "git", "ls-files").splitlines() if not file.endswith(".gitkeep")}
    assert kept == {*OWN_FILES, ".gitignore", "README.md", "dbt_project.yml", "fcg.yml", "profiles.yml"}


def test_an_upgrade_brings_its_rows_and_models_and_touches_no_file(first, upgraded, installed):
    project = first[0]
    assert "already" in installed.fcg(project, "init", ".")
    assert call(project, "git", "status", "--porcelain") == ""
    users = installed.query(project, "select user_name from config.users order by line")
    assert users == [("analyst",), ("stream",), ("auditor",), ("maria",)]
    labels = "select label from graph.nodes where node_type in ('branch', 'region') order by all"
    assert installed.query(project, labels) == [("Leeds",), ("North",)]


@thorough
def test_a_clone_of_the_project_rebuilds_the_same_with_no_step_before(first, upgraded, installed, tmp_path):
    call(tmp_path, "git", "clone", "-q", first[0], ".")
    shutil.copytree(first[0] / "warehouse", tmp_path / "warehouse")
    assert "Changed since" not in installed.fcg(tmp_path, "verify")


def test_a_project_from_the_git_url_applies_the_rules_to_a_file(first, upgraded, installed, tmp_path):
    installed.fcg(tmp_path, "init", ".")
    write(tmp_path, {name: text for name, text in OWN_FILES.items() if "graph" not in name})
    event = {"transaction_id": "T1", "account_id": "A1", "ts": "2024-01-02T10:00:00Z", "amount": 2600}
    write(tmp_path, {"events.jsonl": json.dumps(event) + "\n"})
    installed.fcg(tmp_path, "stream", "replay", "events.jsonl", "--output", "alerts.jsonl")
    assert json.loads((tmp_path / "alerts.jsonl").read_text())["rule"] == "large"


def test_an_existing_project_keeps_its_database_and_extends_the_package(first, upgraded, installed, tmp_path):
    write(tmp_path, HOST | {"packages.yml": f"packages: [{{git: '{upgraded.as_uri()}', revision: HEAD}}]"})
    shutil.copytree(first[0] / "landing", tmp_path / "landing")
    installed.dbt(tmp_path, "deps")
    installed.dbt(tmp_path, "build", "--vars", "{business_date: 2024-01-01}")
    found = "select label, id, (select count(*) from config.jurisdictions), (select count(*) from inputs.customers)"
    [(*branch, customers)] = installed.query(tmp_path, f"{found} from graph.branch")
    assert branch == ["Leeds", 7, 3]

    assert "left as it was published" in installed.dbt(tmp_path, "run", "--select", "package:shop")
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        tables = con.sql("select table_schema || '.' || table_name from information_schema.tables").fetchall()
        assert {name for (name,) in tables} == {
            "staging.customers",
            *(f"mart.{name}" for name in ("users", "branches", "loads", "report")),
        }
        assert con.sql("from staging.customers, mart.report").fetchall() == [(7, "2024-01-02", customers)]
        assert con.sql("from mart.loads").fetchall() == [(1, "Al")] * 2

    (tmp_path / "dbt_packages/fincrime_graph/models/graph/nodes/region.sql").unlink()
    assert "is not that of the installed library" in installed.dbt(tmp_path, "parse", ok=False)
