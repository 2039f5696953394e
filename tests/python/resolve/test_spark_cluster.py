"""Matching on a real cluster of two workers: by its master in a dbt run, and through Spark Connect."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.spark import task
from fincrime_graph.resolve.spark.runner import SparkRunner
from fincrime_graph.resolve.spark.setting import Setting
from resolution_support import Warehouse, ordinary
from spark_support import Cluster, quoting, stuck_once, wait_for

PUBLISHED = ("matching.matches", "resolution.entity_members", "resolution.entities")
NAME = [pa.table({"name": ["Nora Quillfeather"]})]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("spark"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="module")
def server(cluster):
    return Setting(url := cluster.connect_server(), [url.removeprefix("sc://")])


@pytest.fixture(scope="module")
def runner(server):
    with closing(SparkRunner(server, must_encrypt=False)) as runner:
        runner.start()
        yield runner


def files(folder):
    """Spark deletes folders meanwhile, at which rglob raises."""
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def content(path):
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def test_a_dbt_run_publishes_what_one_machine_does(cluster, demo, project, monkeypatch):
    shutil.copytree(demo.landing, project.landing)
    env = project.env | cluster.env | {"FCG_SPARK": cluster.url, "FCG_CHUNKS": "2"}
    monkeypatch.setattr(type(project), "env", env)
    output = project.run("2024-01-01").stdout
    assert f"Spark at {cluster.url.removeprefix('spark://')} ran" in output
    for table in PUBLISHED:
        rows = f"from {table} order by all"
        assert project.query(rows) == demo.query(rows, as_of="2024-01-01") != []
    assert {("customer_customer",), ("customer_derived",)} <= {
        *project.query("select ruleset from matching.matches")
    }

    (log,) = cluster.folder.glob("app-*")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert len({each["Task Info"]["Executor ID"] for each in events if "Task End Reason" in each}) == 2
    (settings,) = [each["Spark Properties"] for each in events if "Spark Properties" in each]
    assert settings["spark.io.encryption.enabled"] == "true"
    wait_for(lambda: not files(cluster.folder / "local"))


def test_with_a_key_a_server_that_does_not_encrypt_is_sent_nothing(server):
    with (
        closing(SparkRunner(server, must_encrypt=True)) as runner,
        pytest.raises(Refusal, match="in the clear"),
    ):
        next(runner(quoting, [NAME]))


def test_a_worker_with_another_library_is_refused(runner, monkeypatch):
    ours = task.versions() | {"rapidfuzz": "0.1"}
    monkeypatch.setattr(task, "versions", lambda: ours)
    with pytest.raises(Refusal, match=r"a worker has rapidfuzz \S+, and this machine has it 0\.1"):
        next(runner(quoting, [NAME]))


def test_a_fault_on_a_worker_quotes_no_data(cluster, runner):
    with pytest.raises(Refusal, match=r"ValueError on a worker, at spark_support\.py") as refused:
        next(runner(quoting, [NAME]))
    logs = b"".join(content(path) for path in files(cluster.folder) if path.suffix in ("", ".log"))
    assert b"ValueError on a worker" in logs
    assert b"Quillfeather" not in logs + str(refused.value).encode()


def test_a_killed_worker_changes_no_result(cluster, runner, tmp_path, monkeypatch):
    monkeypatch.setattr("fincrime_graph.resolve.learned.candidates.pair_budget", lambda records, _: records)
    monkeypatch.setenv("FCG_CHUNKS", "3")
    people, mark = [each for each in ordinary(600) if each["customer_type"] == "person"], tmp_path / "stuck"
    alone = Warehouse(tmp_path / "alone").run(people)

    def losing_a_worker(kernel, buckets):
        scores = getattr(kernel, "func", kernel).__name__ == "score_kernel"
        return runner(partial(stuck_once, mark, kernel) if scores else kernel, buckets)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(Warehouse(tmp_path / "spread", runner=losing_a_worker).run, people)
        wait_for(lambda: mark.is_symlink() or (running.done() and running.result()))
        cluster.kill_worker_of(int(mark.readlink().name))
        spread = running.result()
    assert sorted(worker.poll() is None for worker in cluster.workers) == [False, True]
    assert spread.matches == alone.matches != []
    assert spread.entities == alone.entities
