"""What of Spark needs no JVM: the setting, pages, the size of buckets, and runs that do without it."""

import socket
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.learned import candidates, kernels
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.spark import pages, runner, setting
from spark_support import in_process


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def refusal(monkeypatch, url):
    monkeypatch.setenv("FCG_SPARK", url)
    with pytest.raises(Refusal) as refused, runner.on_spark(False, print):
        pass
    return str(refused.value)


@pytest.mark.parametrize(
    "url", ["yes", "spark://127.0.0.1", "sc://", "local-cluster[0,1,512]", "127.0.0.1:7077"]
)
def test_a_setting_that_names_no_cluster_is_refused(monkeypatch, url):
    assert "names no cluster" in refusal(monkeypatch, url)


@pytest.mark.parametrize("url", ["spark://127.0.0.1:{0},127.0.0.1:{0}", "sc://127.0.0.1:{}/;token=secret"])
def test_a_cluster_that_does_not_answer_is_refused_without_its_token(monkeypatch, closed_port, url):
    message = refusal(monkeypatch, url.format(closed_port))
    assert f"127.0.0.1:{closed_port} does not answer" in message
    assert "secret" not in message


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(setting, "find_spec", lambda name: None)
    assert "needs the extra `spark`" in refusal(monkeypatch, "local-cluster[2,1,1024]")


def test_a_refused_run_publishes_nothing(project, monkeypatch, closed_port):
    project.land("bank", "2024-01-01", "customers.csv", "customer_id\nC1\n")
    monkeypatch.setattr(type(project), "env", project.env | {"FCG_SPARK": f"spark://127.0.0.1:{closed_port}"})
    assert "does not answer" in project.run("2024-01-01", ok=False).stdout
    assert project.query("select status from audit.runs") == [("failed",)]


def test_without_buckets_spark_is_not_started(monkeypatch):
    monkeypatch.setenv("FCG_SPARK", "local-cluster[2,1,1024]")
    monkeypatch.setattr(runner.SparkRunner, "start", lambda _: pytest.fail("it was started"))
    with runner.on_spark(False, pytest.fail) as spark:
        assert list(spark(print, [])) == []


def test_buckets_come_back_whole_from_jobs_of_shuffled_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 300)
    monkeypatch.setattr(runner, "JOB_BYTES", 20_000)
    rng = np.random.default_rng(0)
    buckets = [[pa.table({"a": rng.random(n * 100)}), pa.table({"b": [["x"] * n]})] for n in range(12)]
    jobs = [pa.concat_tables(job) for job in runner._jobs(buckets)]
    assert len(jobs) > 2
    assert [each for job in jobs for each in pages.from_pages(job.take(rng.permutation(len(job))))] == buckets


@pytest.mark.parametrize("most", [3_000, 10_000])
def test_hot_keys_make_no_large_bucket_and_change_no_candidate(monkeypatch, most):
    count, rng, sizes = 60_000, np.random.default_rng(most), []
    monkeypatch.setattr(kernels, "BUCKET_ENTRIES", most)

    def held(hot_share, values):
        codes = np.where(rng.random(count) < hot_share, 7, rng.integers(-values // 5, values, count))
        return Held.of(np.arange(count, dtype=np.int32), codes.astype(np.int32), count)

    def measured(kernel, buckets):
        buckets = list(buckets)
        sizes.extend(len(table) for (table,) in buckets)
        return in_process(kernel, buckets)

    parts = {"phone": held(0.6, 20_000), "postcode": held(0.5, 300), "birth_date": held(0.3, 5_000)}
    terms, keys = Terms("person", count, parts), [["phone"], ["postcode"], ["postcode", "birth_date"]]
    alone, spread = (candidates.find_candidates(terms, keys, each) for each in (None, measured))
    assert np.array_equal([alone.left, alone.right], [spread.left, spread.right])
    assert alone.refined_records == spread.refined_records > count / 2
    assert max(sizes) < 1.5 * most


def test_pandas_is_imported_only_for_those_who_ask():
    script = """
import sys, duckdb, pyarrow
from fincrime_graph.unasked import leave_pandas_out
leave_pandas_out()
exec("pyarrow.array([1]); duckdb.execute('select ?', [1])", globals() | {"__name__": "fincrime_graph.some"})
print("pandas" in sys.modules, duckdb.sql("select 1").df().size, pyarrow.table({"a": [1]}).to_pandas().size)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False 1 1\n"
