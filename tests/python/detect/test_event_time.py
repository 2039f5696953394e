import json
import random
from datetime import UTC, timedelta
from itertools import chain, count

import duckdb
import numpy as np
import pytest

from dbt_project import DbtProject
from event_time_support import (
    CURRENCIES,
    HOLDERS,
    RULES,
    START,
    as_events,
    disordered,
    named,
    oracle,
    payment,
    payments,
)
from fincrime_graph.detect.monitoring.rules import ALERTS, alerts_query, prepare, read_rules
from fincrime_graph.detect.stream import evaluation, joined, recent
from fincrime_graph.detect.stream.admission import MOST_PER_ACCOUNT
from fincrime_graph.detect.stream.clock import NEVER, SECOND, WINDOW, Clock
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.sql import registered

LATENESS = timedelta(minutes=2)
YEAR = 365 * 86_400


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """The rules, and a connection on which they find the holders of accounts."""
    project = DbtProject(tmp_path_factory.mktemp("event_time"))
    for name, sql in RULES.items():
        project.write(f"models/monitoring/{name}.sql", sql)
    rules, con = read_rules(project.root), duckdb.connect(config={"threads": 1})
    prepare(con, project.root, project.warehouse, rules)
    for customer, accounts in HOLDERS.items():
        add = "insert into published.{} ({}) values {}".format
        con.execute(add("entity_members", "record_key, entity_id", (f"bank:{customer}", int(customer[1:]))))
        for account in accounts:
            con.execute(
                add("account_holders", "account_key, customer_key", (f"bank:{account}", f"bank:{customer}"))
            )
            con.execute(add("account_entities", "account_id, entity", (account, customer)))
    for account, currency in CURRENCIES.items():
        con.execute(add("accounts", "record_key, currency", (f"bank:{account}", currency)))
    return {rule.name: rule for rule in rules}, con


@pytest.fixture
def engine(bank):
    rules, con = bank
    return lambda *names, **more: Engine([rules[name] for name in names], con, LATENESS, **more)


def one_pass(bank, rows):
    rules, con = bank
    with registered(con, everything=as_events(rows)):
        queries = (alerts_query(rule, rule.over("everything")) for rule in rules.values())
        return by_id([alert for query in queries for alert in con.sql(query).to_arrow_table().to_pylist()])


def by_id(alerts):
    return sorted(alerts, key=lambda alert: alert["alert_id"])


def interleaved(rows, dice):
    """Three partitions that are read at very different speeds."""
    queues = {number: [] for number in range(3)}
    for row in rows:
        queues[dice.randrange(3)].append(row)
    while waiting := [number for number, queue in queues.items() if queue]:
        (number,) = dice.choices(waiting, [4**number for number in waiting])
        yield queues[number].pop(0), number


def feed(engine, seconds, partition=0):
    return engine.process(as_events([payment(each, f"A{partition}") for each in seconds]), partition)


def seconds_of(watermark):
    return watermark / SECOND - START.replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_disorder_repeats_batches_partitions_and_restarts_change_nothing(bank, engine, seed, monkeypatch):
    monkeypatch.setattr(recent, "SEGMENT_ROWS", 40)
    monkeypatch.setattr(joined, "LEAST_INDEXED_ROWS", seed % 2 * 100)
    monkeypatch.setattr(evaluation, "FEW_PAIRS", 50)
    dice, rows = random.Random(seed), payments(seed)
    sent = disordered(rows, dice, LATENESS)
    left = list(interleaved(sent, dice)) if seed else [(row, 0) for row in sent]
    running, stored, alerts, duplicates = engine(*bank[0]), [], [], 0
    running.expect({partition for _, partition in left})
    while left:
        size = dice.choice([1, 4, 15, 30, 60])
        batch, left = left[:size], left[size:]
        outcome = running.process(as_events([row for row, _ in batch]), [partition for _, partition in batch])
        assert (outcome.left_out, outcome.alerts.schema) == (0, ALERTS)
        alerts += outcome.alerts.to_pylist()
        duplicates += outcome.duplicates
        stored.append(outcome.accepted)
        if dice.random() < 0.25:
            mark, running = json.dumps(running.mark()), engine(*bank[0])
            running.restore(json.loads(mark), stored)
    alerts += running.flush().to_pylist()

    assert duplicates == len(sent) - len(rows)
    assert by_id(alerts) == one_pass(bank, rows)
    assert named(alerts) == oracle(rows)
    assert {alert["rule"] for alert in alerts} == set(bank[0])


def test_two_engines_that_take_in_each_others_batches_act_as_one(engine):
    rows, names = payments(9, 160), ("distant_transactions", "velocity", "entity_velocity")
    sent = disordered(rows, random.Random(9), LATENESS)
    one, other, alerts = engine(*names), engine(*names), []
    for start in range(0, len(sent), 20):
        outcome = one.process(as_events(sent[start : start + 20]))
        other.restore(one.mark(), [outcome.accepted])
        alerts += outcome.alerts.to_pylist()
        one, other = other, one
    alerts += one.flush().to_pylist()
    assert len(alerts) == len(named(alerts)) and named(alerts) == oracle(rows)


def test_an_eager_alert_comes_with_the_event_that_completes_it(engine):
    running = engine("distant_transactions")
    assert not running.process(as_events([payment(60, lat=1.0)])).alerts
    alerts = running.process(as_events([payment(0, lat=2.0)])).alerts.to_pylist()
    assert named(alerts) == {("distant_transactions", "A0", "T60", "T0")}


@pytest.mark.parametrize("pauses", [False, True])
def test_a_waiting_alert_comes_once_with_the_watermark_or_a_pause(engine, pauses):
    running = engine("velocity")
    first = feed(running, range(10))
    assert not first.alerts
    if pauses:
        assert running.flush()["transaction_id"].to_pylist() == ["T9"]
        mark, running = running.mark(), engine("velocity")
        running.restore(mark, [first.accepted])
        assert not feed(running, [10]).alerts and not running.flush()
    later = running.process(as_events([payment(200 + each, f"B{each}") for each in range(15)]))
    assert later.alerts["transaction_id"].to_pylist() == ([] if pauses else ["T9"])
    assert not running.flush() and not running.mark()["sent"]


def test_a_pause_makes_nothing_late(engine):
    running = engine("velocity")
    feed(running, range(100, 109))
    assert not running.flush()
    assert not feed(running, [0]).late
    assert running.flush()["transaction_id"].to_pylist() == ["T108"]


@pytest.mark.parametrize("size", [1, 7, 100])
def test_what_is_late_does_not_depend_on_batches(engine, size):
    running, seconds = engine(), [*range(1000, 1020), 1012 - 121, 1012 - 120, 0, 1005]
    outcomes = [feed(running, seconds[at : at + size]) for at in range(0, len(seconds), size)]
    assert (sum(each.late for each in outcomes), sum(each.duplicates for each in outcomes)) == (2, 1)
    assert np.concatenate([each.is_accepted for each in outcomes])[20:].tolist() == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("spread", [3, 30, 300])
def test_a_partitions_time_is_the_greatest_median_so_far(spread):
    dice, clock, seen, reached = random.Random(spread), Clock(10), [NEVER] * (WINDOW - 1), NEVER
    for size in dice.choices([1, 5, 40, 200], k=30):
        is_late = []
        for _ in range(size):
            seen.append(len(seen) + dice.randrange(spread) + 10_000 * (dice.random() < 0.02))
            is_late.append(seen[-1] < reached - 10)
            reached = max(reached, sorted(seen[-WINDOW:])[WINDOW // 2])
        assert clock.advance(np.array(seen[-size:]), np.zeros(size, int), YEAR).tolist() == is_late
        assert clock.watermark == max(reached - 10, NEVER)


def test_sparing_a_rule_the_lone_events_changes_no_alert(bank):
    """Most accounts are quiet here, and a burst may end exactly a look-back after it began."""
    rules, con = bank
    dice, accounts = random.Random(0), sorted({*CURRENCIES, *chain(*HOLDERS.values())})
    rows = [
        payment(start + 600 * step // (size - 1), dice.choice(some), f"{start}-{step}", lat=float(step))
        for start, size in zip(range(0, 54_000, 1500), [2, 5, 6, 9, 10, 11] * 6, strict=True)
        for some in [dice.choice([*HOLDERS.values(), *([each] for each in accounts)])]
        for step in range(size)
    ]
    running = Engine(list(rules.values()), con, LATENESS)
    found = [running.process(as_events(rows[at : at + 85])).alerts for at in range(0, len(rows), 85)]
    alerts = [alert for table in (*found, running.flush()) for alert in table.to_pylist()]
    assert by_id(alerts) == one_pass(bank, rows)
    assert {"distant_transactions", "velocity", "entity_velocity"} <= {alert["rule"] for alert in alerts}


@pytest.mark.parametrize("step", [1, 40_000])
@pytest.mark.parametrize(("at", "strays"), [(0, 1), (0, 7), (3, 2), (20, 7)])
def test_a_few_events_in_the_future_make_nothing_late_and_are_forgotten(engine, step, at, strays):
    running, seconds = engine(), [each * step for each in range(50)]
    seconds[at:at] = [YEAR + each for each in range(strays)]
    assert not any(feed(running, seconds[start : start + 4]).left_out for start in range(0, len(seconds), 4))
    assert 0 < running.size[0] <= 50
    history = feed(running, [50 * step]).history["ts"].to_pylist()
    assert max(history) == START + timedelta(seconds=49 * step)


def test_any_number_of_events_after_the_present_move_nothing(engine):
    running = engine(now=START.replace(tzinfo=UTC).timestamp)
    assert feed(running, range(YEAR, YEAR + 100)).ahead == 100
    # A wrong time zone.
    assert not feed(running, range(7200, 7300)).left_out
    assert not feed(running, range(-100, 0)).left_out
    assert running.size[0] == 200


def test_a_jump_in_time_is_followed_and_old_state_goes(engine):
    running = engine()
    feed(running, range(100))
    assert not feed(running, range(YEAR, YEAR + 20)).left_out
    assert (seconds_of(running.watermark), running.size[0]) == (YEAR + 12 - 120, 20)
    assert feed(running, [100]).late == 1


def test_state_stays_within_twice_the_look_back_and_lateness(engine):
    running = engine()
    for start in range(0, 6000, 100):
        feed(running, range(start, start + 100))
        assert running.size[0] <= 2 * (60 + 120 + 8)


def test_a_hot_account_is_cut_off_alone(engine):
    running, ids = engine(), map(str, count(1))
    rows = [payment(1, "hot", next(ids)) for _ in range(MOST_PER_ACCOUNT + 50)]
    assert running.process(as_events(rows[:600])).crowded == 0
    outcome = running.process(as_events([*rows[590:], payment(1, "calm"), payment(60, "hot")]))
    assert (outcome.crowded, outcome.duplicates) == (50, 10)
    assert outcome.accepted["transaction_id"].to_pylist()[-3:] == [str(MOST_PER_ACCOUNT), "T1", "T60"]


def test_a_slow_partition_holds_the_watermark_until_it_rests(engine):
    running = engine()
    running.expect([0, 1])
    feed(running, range(9000, 9020), 0)
    assert running.watermark is None
    assert not feed(running, range(20), 1).late
    assert seconds_of(running.watermark) == 12 - 120
    running.rest([1])
    feed(running, [9020], 0)
    assert seconds_of(running.watermark) == 9013 - 120


@pytest.mark.parametrize(("pause", "batches", "is_idle"), [(1, 31, True), (1, 20, False), (3600, 3, False)])
def test_a_partition_is_idle_after_others_have_delivered_for_a_while(pause, batches, is_idle):
    clock = Clock(0)
    clock.expect([1])
    for number in range(batches):
        clock.advance(np.arange(20), np.zeros(20, int), (1 + number * pause) * SECOND)
    assert (clock.watermark > 0) == is_idle
