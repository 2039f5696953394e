from datetime import date
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import prometheus_client
import pyarrow as pa
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fincrime_graph.detect.stream import metrics as module
from fincrime_graph.detect.stream.metrics import Metrics
from fincrime_graph.errors import Refusal


def scraped(port):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics", timeout=180) as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return {
        " ".join([each.name.removeprefix("fcg_stream_"), *each.labels.values()]): each.value
        for family in families
        for each in family.samples
    }


def test_a_scrape_gives_what_was_counted(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(module, "time", clock)
    metrics = Metrics(["velocity", "quiet"])
    metrics.failed("quiet", 3)
    for _ in range(2):
        metrics.batch(messages=50, events=40, late=5, duplicates=3, dead_letters=2, seconds=0.02)
    metrics.scored([0.1, 0.5, 0.9, np.nan], 2)
    metrics.alerted(pa.table({"rule": ["velocity", "velocity", 'o"dd\n']}), [0.2, 0.7, -3])
    metrics.lag({0: 7, 1: 9})
    metrics.lag({1: 4})
    metrics.state(1000, 64_000)
    metrics.customers(date(1970, 1, 2))
    with metrics.serving(0) as port:
        found = scraped(port)
        clock.monotonic = lambda: 11
        assert scraped(port)["messages_per_second"] == 0
        with pytest.raises(Refusal, match="a port of its own"), Metrics().serving(port):
            pass
    expected = {
        **{"messages_total": 100, "events_total": 80, "late_events_total": 10, "duplicate_events_total": 6},
        **{"dead_letters_total": 4, "messages_per_second": 10, "frauds_total": 2},
        **{
            "alerts_total velocity": 2,
            "alerts_total quiet": 0,
            "rule_failures_total quiet": 3,
            'alerts_total o"dd\n': 1,
            "lag_messages 1": 4,
        },
        **{"alert_latency_seconds_bucket 0.5": 2, "alert_latency_seconds_sum": pytest.approx(0.9)},
        **{"batch_seconds_count": 2, "score_count": 3, "state_events": 1000, "state_bytes": 64_000},
        "customers_timestamp_seconds": 86_400,
    }
    assert {name: found[name] for name in expected} == expected
    assert "lag_messages 0" not in found


def test_histograms_equal_the_librarys_own():
    scores = np.random.default_rng(0).random(500).round(2)
    metrics = Metrics()
    for batch in np.array_split(scores, 7):
        metrics.scored(batch, 0)
    (ours,) = (family for family in metrics.registry.collect() if family.name == "fcg_stream_score")
    bounds = [float(each.labels["le"]) for each in ours.samples if each.labels]
    oracle = prometheus_client.Histogram("fcg_stream_score", "", buckets=bounds, registry=None)
    for score in scores:
        oracle.observe(score)
    expected = [each for each in oracle.collect()[0].samples if not each.name.endswith("_created")]
    assert [each[:2] for each in ours.samples] == [each[:2] for each in expected]
    assert [each.value for each in ours.samples] == pytest.approx([each.value for each in expected])
