"""What a worker writes and how it follows the warehouse, on librdkafka's mock broker."""

import json
from dataclasses import replace

import pytest

from dbt_project import ROOT
from fincrime_graph.detect.stream.letters import MOST_BYTES
from fincrime_graph.detect.stream.progress import read_progress
from fincrime_graph.detect.stream.results import read_alerts
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import querying
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.warehouse.folder import Folder
from mock_kafka import mock_kafka
from worker_support import committed, has_done, in_a_thread, message, produce, values


@pytest.fixture(scope="module")
def broker():
    with mock_kafka() as kafka:
        yield kafka


@pytest.fixture(scope="module")
def settings(broker):
    return broker.settings(idle_seconds=0.5, user="admin")


@pytest.fixture(scope="module")
def accounts(staffed):
    """One in GB and one elsewhere."""
    found = (
        "select min(account_id) from graph.account semi join inputs.account_holders using (account_id) where "
    )
    return [staffed.query(f"{found} jurisdiction {test} 'GB'")[0][0] for test in ("=", "<>")]


@pytest.fixture(scope="module")
def streamed(staffed, settings, accounts):
    british, foreign = accounts
    distant = [message(0, british, "T1"), message(60, british, "T2", lat=52.5, counterparty_name="Ann Other")]
    burst = [message(100 + n, foreign, f"B{n}") for n in range(10)]
    bad = [b'{"ts": "soon"}', None, b"x" * 900_000]
    produce(settings, [(n % 2, value) for n, value in enumerate(distant + burst + bad)])
    with in_a_thread(staffed.root, staffed.warehouse, settings) as wait:
        wait(lambda: read_progress(staffed.warehouse).totals.alerts == 2 and has_done(staffed.warehouse, 15))
        yield wait


def test_alerts_have_evidence_and_customers_and_an_idle_stream_gives_those_that_waited(
    streamed, settings, accounts
):
    alerts = {each["rule"]: each for each in values(settings, settings.alerts_topic)}
    assert alerts.keys() == {"distant_transactions", "velocity"}
    alert = alerts["distant_transactions"]
    assert (alert["account_id"], alert["ts"]) == (accounts[0], "2024-01-04T00:01:00.000000Z")
    assert alert["evidence"]["distance_km"] == 111.195
    assert alert["customers"][0]["name"] and alert["customers_as_of"] == "2024-01-04"


def test_every_transaction_is_scored_under_its_accounts_key(streamed, settings, accounts):
    messages = committed(settings, settings.scored_topic)
    scored = [json.loads(each.value()) for each in messages]
    assert [each.key().decode() for each in messages] == [each["account_id"] for each in scored]
    assert len(scored) == 12 and all(0 <= each["score"] <= 1 and each["amount"] == -5 for each in scored)
    assert "Ann Other" not in str(scored)


def test_a_dead_letter_says_why_and_where_from(streamed, settings):
    letters = {
        int(dict(e.headers())["fcg.bytes"]): e for e in committed(settings, settings.dead_letter_topic)
    }
    assert {size: each.value() for size, each in letters.items()} == {
        14: b'{"ts": "soon"}',
        0: None,
        900_000: b"x" * MOST_BYTES,
    }
    told = {name: value.decode() for name, value in letters[14].headers()}
    assert (told["fcg.topic"], told["fcg.partition"], told["fcg.offset"]) == (settings.topic, "0", "6")
    assert told["fcg.reason"].startswith("ts is not")


def test_scores_are_queried_with_a_users_sight_and_redaction(streamed, staffed, accounts):
    def seen(user):
        sql = "select account_id, count(score), count(lat) from monitoring.scores group by all order by 2"
        with querying(staffed.warehouse, user, sql) as read:
            return read.session.con.execute(sql).fetchall()

    british, foreign = accounts
    assert seen(None) == seen("admin") == [(british, 2, 2), (foreign, 10, 10)]
    assert seen("analyst") == [(british, 2, 0), (foreign, 10, 0)]
    assert seen("gwen") == [(british, 2, 2)]
    assert "12" in staffed.fcg("query", "select count(*) from monitoring.scores").stdout


def test_a_new_publication_is_followed_and_the_old_one_let_go(streamed, staffed, settings, caplog):
    """Two accounts of different people become one entity's."""
    caplog.set_level("INFO")
    pair = staffed.query("select min(account_id), max(account_id) from inputs.account_holders")[0]
    folder = Folder(staffed.warehouse)
    with folder.writing(), folder.reading() as manifest:
        members = manifest.tables["resolution.entity_members"]
        one = "select record_key, 1::bigint as entity_id from graph.customer"
        view = replace(members, kind="view", query=one, reads=["graph.customer"], segments=[])
        folder.publish(replace(manifest, tables=manifest.tables | {"resolution.entity_members": view}))
    streamed(lambda: "The rules now read" in caplog.text)
    streamed(lambda: folder.sweep() or not folder.has_earlier_publications())
    produce(settings, [(0, message(5000 + n, pair[n % 2], f"E{n}")) for n in range(6)])
    streamed(lambda: "entity_velocity" in [each["rule"] for each in values(settings, settings.alerts_topic)])


def test_a_new_warehouse_is_encrypted_and_a_change_of_key_stops_its_worker(broker, tmp_path, monkeypatch):
    settings, key, new_key = broker.settings(), Key.new(), Key.new()
    monkeypatch.setenv("FCG_KEY", key.text())
    produce(settings, [(0, message(0, "Qxzwvkanary", "T1")), (1, message(1, "Qxzwvkanary", "T2", lat=0))])
    with (
        pytest.raises(Refusal, match="is encrypted with the key"),
        in_a_thread(ROOT, tmp_path, settings) as wait,
    ):
        wait(lambda: has_done(tmp_path, 2))
        assert not any(b"Qxzwvkanary" in path.read_bytes() for path in tmp_path.glob("stream/store.sqlite*"))
        change_key(tmp_path, key, new_key, print)
        wait(lambda: False)
    monkeypatch.setenv("FCG_KEY", new_key.text())
    assert read_alerts(tmp_path)["account_id"].to_pylist() == ["Qxzwvkanary"]


def test_without_a_broker_it_refuses_with_the_remedy(staffed):
    assert "Give --brokers HOST:PORT" in staffed.fcg("stream", "run", ok=False).stderr
