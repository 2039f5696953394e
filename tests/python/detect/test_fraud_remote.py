"""A model behind HTTP on loopback, well and unwell."""

import time

import pytest

from fincrime_graph.detect.fraud import open_scorer, remote, scorer
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.errors import Refusal
from fincrime_graph.synthetic import Bank, card_stream
from registry_support import serving

STREAM = card_stream(Bank(100).cards(), 2_500)
FEW = STREAM[:2]
SHIPPED_SCORES = open_scorer(Settings()).score(FEW)


class Service:
    def __init__(self):
        self.failures, self.requests = [], []

    def __call__(self, request, body):
        self.requests.append((request.path, request.headers["Authorization"], body))
        if self.failures:
            failure = self.failures.pop(0)
            return failure(request) if callable(failure) else failure
        return 200, {
            "model": "own 7",
            "scores": [min(abs(row["amount"]) / 100, 1) for row in body["transactions"]],
        }

    def scorer(self, **settings):
        return open_scorer(Settings(model=f"{self.url}/score", **{"model_timeout_seconds": 180} | settings))


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(scorer, "REST", 3600)
    service = Service()
    with serving(service) as service.url:
        yield service


def trickle(request):
    """A good answer, of which each byte comes in time."""
    for byte in b'HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{"model": "slow", "scores": [0, 0]}':
        request.wfile.write(bytes([byte]))
        time.sleep(0.02)


def test_transactions_go_in_batches_and_scores_keep_their_order(service, monkeypatch):
    monkeypatch.setenv(remote.TOKEN, "secret")
    scores = service.scorer().score(STREAM).to_pydict()
    assert scores["score"] == pytest.approx(
        [min(abs(float(each)) / 100, 1) for each in STREAM["amount"].to_pylist()]
    )
    assert scores["is_fraud"] == [score > 0.5 for score in scores["score"]]
    assert set(scores["model"]) == {"own 7"}
    assert [len(body["transactions"]) for *_, body in service.requests] == [1_000, 1_000, 500]
    path, authorization, body = service.requests[0]
    first = body["transactions"][0]
    assert (path, authorization) == ("/score", "Bearer secret")
    assert first["ts"] == f"{STREAM['ts'][0].as_py():%Y-%m-%dT%H:%M:%S.%f}Z"
    assert dict(zip(body["feature_names"], first["features"], strict=True))["earlier"] == 0


def test_a_passing_failure_is_tried_again(service):
    service.failures = [(503, b""), None]
    assert set(service.scorer().score(FEW)["model"].to_pylist()) == {"own 7"}


def test_a_connection_that_the_service_closed_is_no_failure(service):
    client = service.scorer(model_retries=0)
    client.score(FEW)
    service.failures = [None]
    assert set(client.score(FEW)["model"].to_pylist()) == {"own 7"}


@pytest.mark.parametrize(
    ("failure", "tries"),
    [
        ((500, b""), 3),
        ((200, b"<html>"), 3),
        ((200, b'{"model": "m", "scores": [NaN, 0]}'), 3),
        *(
            ((200, {"model": "m", "scores": bad}), 3)
            for bad in ([0.1], [0, 1.1], [0, None], [0, "1"], [0, True])
        ),
        ((200, {"scores": [0, 1]}), 3),
        ((200, {"model": "m\n", "scores": [0, 1]}), 3),
        ((200, b" " * (remote.MAX_ANSWER_BYTES + 1)), 1),
        ((401, b""), 1),
        ((307, b"", ("Location", "/elsewhere")), 1),
    ],
)
def test_the_shipped_model_stands_in_under_its_own_name(service, caplog, failure, tries):
    service.failures = [failure] * 9
    client = service.scorer(fraud_threshold=1e-9)
    assert client.score(FEW) == client.score(FEW) == SHIPPED_SCORES
    assert [path for path, *_ in service.requests] == ["/score"] * tries
    assert "scores instead" in caplog.text


def test_an_answer_that_trickles_in_is_too_late(service, caplog):
    service.failures = [trickle]
    assert service.scorer(model_timeout_seconds=0.1, model_retries=0).score(FEW) == SHIPPED_SCORES
    assert "TimeoutError" in caplog.text


def test_after_a_rest_the_service_is_tried_once_and_used_again(service, monkeypatch):
    monkeypatch.setattr(scorer, "REST", 0)
    service.failures = [(500, b"")] * 4
    client = service.scorer()
    assert [client.score(FEW)["model"][0].as_py() == "own 7" for _ in range(3)] == [False, False, True]
    assert len(service.requests) == 5


def test_without_a_fallback_nothing_is_scored(service):
    service.failures = [(500, b"")] * 3
    with pytest.raises(Refusal, match=r"is down \(status 500\)"):
        service.scorer(fallback_model="none").score(FEW)


def test_a_secret_stays_out_of_urls_and_off_plain_networks(monkeypatch):
    # Opening a scorer makes no connection.
    with pytest.raises(Refusal, match="no user name"):
        open_scorer(Settings(model="http://user:secret@127.0.0.1/score"))
    monkeypatch.setenv(remote.TOKEN, "secret")
    with pytest.raises(Refusal, match="unencrypted"):
        open_scorer(Settings(model="http://models.invalid/score"))
