"""The card stream, and features against a slow oracle."""

import math
import random
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import csv

from fincrime_graph.detect.fraud.features import COUNTED, FEATURES, ONLINE_WORDS, SEARCHED, features
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.messages import EVENTS
from fincrime_graph.synthetic import Bank, card_stream
from fincrime_graph.synthetic.cards import FRAUD

HOUR = timedelta(hours=1)


def jumbled(seed):
    """Out of order, with equal times and times exactly a look-back apart."""
    dice = random.Random(seed)
    rows = [
        {
            "ts": datetime(2024, 1, 1) + timedelta(minutes=5 * (number // 4 + dice.randrange(14))),
            "account_id": dice.choice("AAAAAABBCDEFG"),
            "amount": Decimal(dice.randrange(-9_000, 2_000)) / 100,
            "lat": dice.choice([None, 51.5, 51.5001, -33.9, 90]),
            "lon": dice.choice([None, -0.1, 179.9, -179.9, 151.2]),
            "channel": dice.choice([None, "card", "card", "Online", "atm", "transfer"]),
        }
        for number in range(400)
    ]
    return pa.Table.from_pylist(rows, EVENTS)


def km(one, other):
    lat, lon, other_lat, other_lon = (
        math.radians(row[name]) for row in (one, other) for name in ("lat", "lon")
    )
    chord = (
        math.sin((lat - other_lat) / 2) ** 2
        + math.cos(lat) * math.cos(other_lat) * math.sin((lon - other_lon) / 2) ** 2
    )
    return 2 * 6371 * math.asin(math.sqrt(chord))


def oracle(row, before):
    def apart(other):
        return abs(row["ts"] - other["ts"]).total_seconds()

    def has_place(each):
        return None not in (each["lat"], each["lon"]) and each["channel"] != "Online"

    own = [other for other in before if other["account_id"] == row["account_id"]][-SEARCHED:]
    near = [other for other in own if apart(other) <= 3_600][-COUNTED:]
    amount, amounts, gaps = (
        abs(float(row["amount"])),
        [abs(float(o["amount"])) for o in near],
        list(map(apart, near)),
    )
    trips = [(apart(other), km(row, other)) for other in near if has_place(row) and has_place(other)]
    return [
        *(amount, row["amount"] > 0 and row["channel"] in ("atm", "transfer")),
        *(row["channel"] == channel for channel in ("Online", "atm", "transfer")),
        *(row["ts"].hour, len(near), sum(gap <= 600 for gap in gaps)),
        sum((other["channel"] or "card") == (row["channel"] or "card") for other in near),
        *(sum(amounts), min(amounts, default=-1), max(amounts, default=-1), min(gaps, default=-1)),
        max(gaps) / len(near) if near else -1,
        amount / max(np.mean(amounts), 0.01) if near else -1,
        min(trips, key=lambda trip: (trip[0], -trip[1]), default=(0, -1))[1],
        max((distance for _, distance in trips), default=-1),
        max((3_600 * distance / max(seconds, 60) for seconds, distance in trips), default=-1),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_features_are_those_of_the_oracle(seed):
    events = jumbled(seed)
    rows = events.to_pylist()
    expected = np.array([oracle(row, rows[:at]) for at, row in enumerate(rows)], float)
    assert expected[:, FEATURES.index("earlier")].max() == COUNTED
    np.testing.assert_allclose(features(events, None, HOUR), expected, rtol=1e-4, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_features_depend_neither_on_batches_nor_on_when_old_events_are_dropped(seed):
    events, dice = jumbled(seed), np.random.default_rng(seed)
    is_kept = dice.random(len(events)) < 0.8
    parts = []
    for start, end in pairwise([0, *np.unique(dice.integers(1, len(events), 40)), len(events)]):
        batch, history = events[start:end], events[:start].filter(is_kept[:start])
        history = history.filter(pc.field("ts") >= pc.min(batch["ts"]).as_py() - HOUR)
        parts.append(features(batch, history, HOUR, is_kept[start:end]))
    np.testing.assert_array_equal(np.concatenate(parts), features(events, None, HOUR, is_kept))


def test_the_card_stream_is_seeded_ordered_and_on_the_banks_accounts(tmp_path):
    bank = Bank(500)
    stream = card_stream(bank.cards(), 30_000)
    assert stream == card_stream(bank.cards(), 30_000) != card_stream(bank.cards(), 30_000, seed=1)
    assert stream == stream.sort_by("ts")
    assert len(pc.unique(stream["transaction_id"])) == 30_000
    assert all(EVENTS.field(name) == stream.field(name) for name in stream.column_names[:-2])
    day = bank.land(tmp_path, 0, tables=["accounts"])
    accounts = csv.read_csv(tmp_path / "bank" / str(day) / "accounts.csv")["account_id"]
    assert set(stream["account_id"].to_pylist()) <= set(accounts.to_pylist())
    assert set(stream["fraud_kind"].drop_null().to_pylist()) == {kind.name for kind in FRAUD}
    assert 0.005 < stream["is_fraud"].to_numpy().mean() < 0.015
    assert [len(card_stream(bank.cards(), count, days=0.01)) for count in (0, 1, 7)] == [0, 1, 7]


def test_the_engines_history_gives_the_features_of_training():
    events = card_stream(Bank(50).cards(), 1_500, days=0.6)
    ids = events.select(EVENTS.names[:8])
    events = pa.concat_tables([EVENTS.empty_table(), ids], promote_options="default")
    engine, parts = Engine([], duckdb.connect(), timedelta(minutes=1), HOUR), []
    for start in range(0, len(events), 70):
        batch = events.slice(start, 70)
        outcome = engine.process(batch)
        parts.append(features(batch, outcome.history, HOUR, outcome.is_accepted))
    np.testing.assert_array_equal(np.concatenate(parts), features(events, None, HOUR))


def test_the_model_takes_for_online_what_the_rules_do():
    assert f"'{ONLINE_WORDS.pattern}'" in (Path(__file__).parents[3] / "macros/monitoring.sql").read_text()
    online = ["card_not_present", "On-Line", "card_online", "e-com", "eCommerce", "WEB", "cnp"]
    others = ["card", "telecom", "atm", None]
    payment = {"ts": datetime(2024, 1, 1), "account_id": "A", "amount": Decimal(-5)}
    events = pa.Table.from_pylist([payment | {"channel": each} for each in online + others], EVENTS)
    found = features(events, None, HOUR)[:, FEATURES.index("is_online")]
    assert found.tolist() == [1] * len(online) + [0] * len(others)
