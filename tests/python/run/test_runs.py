"""The invariants of the daily run, on real dbt runs over generated histories."""

import json
import random
import re
import resource
import shutil
import subprocess

import pytest

from dbt_project import BIN, DbtProject
from effort import thorough
from fincrime_graph.synthetic import Bank

BANK = Bank(300, seed=7, change=0.05)


def graph(project, as_of=None):
    """Every node, edge and match, with all its properties."""
    tables = "select table_name from information_schema.tables where table_schema = 'graph'"
    names = [
        f'graph."{name}"' for (name,) in project.query(tables) if name not in ("changes", "node_metrics")
    ] + ["matching.matches"]
    rows = " union all ".join(f"select '{name}', t::text from {name} as t" for name in names)
    return project.query(f"from ({rows}) order by all", as_of)


def state(project):
    return graph(project), project.query("from graph.changes order by all")


def unversioned(rows):
    """Without what depends on the dates before: the model's version, and the ids of entities."""
    kept = ((table, row) for table, row in rows if not re.search("entity:|has_record", row + table))
    return sorted((table, re.sub(r'"model":\d+', "", row)) for table, row in kept)


def statuses(project):
    return [status for (status,) in project.query("select status from audit.runs order by run_id")]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Three dates, with a window short enough to move. Keeps the warehouse as each date left it."""
    project = DbtProject(tmp_path_factory.mktemp("history"))
    types = project.root / "seeds/graph/graph_types.csv"
    types.write_text(types.read_text().replace(",400,", ",20,"))
    project.states = []
    for day in range(3):
        project.run(BANK.land(project.landing, day))
        project.states.append(state(project))
        shutil.copytree(project.warehouse, project.root.parent / f"after-{day}")
    return project


@pytest.fixture
def after(history, project):
    def restore(day):
        shutil.copytree(history.root / "seeds", project.root / "seeds", dirs_exist_ok=True)
        shutil.copytree(history.landing, project.landing)
        if day is not None:
            shutil.copytree(history.root.parent / f"after-{day}", project.warehouse)
        return project

    return restore


def test_dates_in_turn_equal_one_run_of_shuffled_files_on_four_threads(history, after):
    project, rng = after(None), random.Random(1)
    for file in project.landing.glob("bank/*/*.csv"):
        header, *rows = file.read_text().splitlines(keepends=True)
        rng.shuffle(rows)
        file.write_text("".join([header, *rows]))
    project.run("2024-01-03", "--threads", 4)
    # So small a bank is trained again on each date, to the same model under a later version.
    assert unversioned(graph(project)) == unversioned(history.states[2][0])
    groups = "select list(record_key order by record_key) from resolution.entity_members group by entity_id"
    assert sorted(project.query(groups)) == sorted(history.query(groups))


def test_as_of_gives_each_date_as_it_was_published(history):
    assert graph(history, "2024-01-01") == history.states[0][0]
    assert graph(history, "2024-01-02") == history.states[1][0] != history.states[0][0]


def test_a_rerun_and_a_full_refresh_change_nothing_even_when_the_files_are_gone(history, after):
    project = after(2)
    segments = set(project.warehouse.glob("data/graph.*/*"))
    project.run("2024-01-03")
    assert set(project.warehouse.glob("data/graph.*/*")) == segments
    shutil.rmtree(project.landing / "bank")
    project.run("2024-01-03", "--full-refresh")
    assert state(project) == history.states[2]


@thorough
def test_a_corrected_file_replaces_its_dates_effect(history, after):
    project = after(1)
    wrong = Bank(300, seed=7, change=0.15)
    wrong.land(project.landing, 2)
    project.run("2024-01-03")
    assert state(project) != history.states[2]
    shutil.copytree(history.landing, project.landing, dirs_exist_ok=True)
    project.run("2024-01-03")
    assert state(project) == history.states[2]


def test_an_earlier_date_is_refused_or_replayed(history, after):
    project = after(2)
    assert "rewind: true" in project.run("2024-01-02", ok=False).stdout
    moved = (project.landing / "bank/2024-01-03").rename(project.root / "archive")
    assert "would lose" in project.run("2024-01-02", rewind=True, ok=False).stdout
    assert state(project) == history.states[2]
    moved.rename(project.landing / "bank/2024-01-03")
    project.fcg("run", "2024-01-02", "--to", "2024-01-03", "--rewind")
    assert state(project) == history.states[2]
    assert project.query("select count(*) from audit.notices where kind = 'override'") == [(1,)]


def test_stages_run_alone_and_the_last_one_publishes(history, after):
    project = after(1)
    assert "Put + before the selector" in project.run("2024-01-03", "-s", "tag:edges", ok=False).stdout
    for selector in ("+tag:nodes", "tag:edges"):
        assert "is not published" in project.run("2024-01-03", "-s", selector).stdout
        assert state(project) == history.states[1]
    project.run("2024-01-03", "-s", "tag:matching")
    assert state(project) == history.states[2]
    assert statuses(project)[2:] == ["failed", "partial", "partial", "success"]


@thorough
def test_a_write_that_fails_publishes_nothing(history, after):
    project = after(1)
    quiet = ["--log-level-file", "none", "--no-write-json"]
    project.dbt("parse", "--vars", "{business_date: 2024-01-03}")
    full = subprocess.run(
        [BIN / "dbt", "run", "--vars", "{business_date: 2024-01-03}", *quiet],
        cwd=project.root,
        env=project.env | {"DBT_TARGET_PATH": "target", "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert full.returncode
    assert "File too large" in full.stdout
    assert state(project) == history.states[1]
    project.run("2024-01-03")
    assert state(project) == history.states[2]


@thorough
def test_a_failed_run_leaves_no_rewind_armed_and_no_withdrawn_file_behind(history, after):
    project = after(2)
    broken = project.write("models/report.sql", "select nothing from {{ ref('customers') }}")
    project.run("2024-01-02", rewind=True, ok=False)
    assert "rewind: true" in project.run("2024-01-02", ok=False).stdout
    wrong = project.land("bank", "2024-01-04", "events.csv", "event_id,ts\nWRONG,2024-01-04 10:00\n")
    project.run("2024-01-04", ok=False)
    broken.unlink()
    wrong.unlink()
    assert "--empty and --sample" in project.run("2024-01-04", "--empty", ok=False).stdout
    project.dbt("build", "--vars", "{business_date: 2024-01-04}")
    assert project.query(
        "select business_date()::text, count(*) from graph.event where event_id = 'WRONG'"
    ) == [("2024-01-04", 0)]


def test_bad_seed_rows_are_refused_by_line(history, after):
    project = after(2)
    project.seed("graph_types", "case,weekly,,,", "event,windowed,ts,soon,", "transaction,delta,,,")
    refused = project.run("2024-01-03", ok=False).stdout
    assert "graph_types.csv line 7: load_type is weekly, which is not one of delta, windowed." in refused
    assert "graph_types.csv line 8: window_days is soon, which is not of type integer." in refused
    assert "graph_types.csv line 9: repeats the name of line 2." in refused
    assert statuses(project)[-1] == "failed"


def test_dbt_test_passes_and_every_published_column_is_described(history):
    history.dbt("test")
    history.dbt("docs", "generate")
    manifest = json.loads((history.root / "target/manifest.json").read_text())
    described = {
        (node["schema"], node.get("alias") or node["name"], name)
        for node in [*manifest["nodes"].values(), *manifest["sources"].values()]
        for name, column in node["columns"].items()
        if column["description"]
    }
    published = history.query("""
        select table_schema, table_name, column_name from information_schema.columns
        where table_schema in ('inputs', 'graph', 'matching', 'resolution', 'audit') and table_name <> 'extra_edge'
    """)
    assert len(published) > 300
    assert set(published) - described == set()


def test_each_run_records_its_configuration(history):
    files = (
        "select count(distinct sha256), count(*) from audit.configuration_files where file like '%types.csv'"
    )
    assert history.query(files) == [(1, 3)]
