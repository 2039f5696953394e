"""A worker's rules when one fails on a row, and when they join a person who is being erased."""

from contextlib import closing
from datetime import date, timedelta

import duckdb
import numpy as np
import pytest

from event_time_support import as_events, payment
from fincrime_graph.detect.monitoring.rules import prepare, read_rules
from fincrime_graph.detect.stream.culprits import MOST_TRIES, culprits
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.erasure import erase_from_stream
from fincrime_graph.detect.stream.publication import Publication
from fincrime_graph.detect.stream.results import read_alerts
from fincrime_graph.privacy.rights.entries import Erasure, read_erasures
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.folder import Folder
from mock_kafka import mock_kafka
from worker_support import has_done, in_a_thread, message, produce, until

CASTING = "select account_id, transaction_id, ts from {{ ref('transactions') }} where channel::int > 1"
NAMING = """
    select paid.account_id, paid.transaction_id, paid.ts, customers.full_name
    from {{ ref('transactions') }} as paid
    join {{ ref('account_holders') }} as holders on paid.account_key = holders.account_key
    join {{ ref('customers') }} as customers on holders.customer_key = customers.record_key"""
COUNTING = """
    {{ config(meta={'look_back': '10 minutes'}) }}
    select paid.account_id, paid.transaction_id, paid.ts
    from {{ ref('transactions') }} as paid
    join {{ ref('account_holders') }} as holders on paid.account_key = holders.account_key
    qualify sum(channel::int) over (
        partition by holders.customer_key order by ts range between interval 10 minutes preceding and current row
    ) = 1"""


@pytest.mark.parametrize("bad", [{0}, {3, 500, 999}, set(range(0, 1000, 7)), set(range(1000))])
def test_few_culprits_are_found_exactly_and_many_cost_no_more(bad):
    tries = []
    found = culprits(np.arange(1000), lambda some: tries.append(some) or not bad.isdisjoint(some))
    assert len(tries) <= MOST_TRIES
    assert set(found) == bad if len(bad) <= 3 else set(found) >= bad


def test_a_failing_entity_gives_no_alert_from_a_part_of_its_rows(project):
    project.write("models/monitoring/counting.sql", COUNTING)
    rules, con, told = read_rules(project.root)[:1], duckdb.connect(), []
    prepare(con, project.root, project.warehouse, rules)
    for account, holder in {"A": "one", "B": "one", "C": "other"}.items():
        row = (f"bank:{account}", holder)
        con.execute(f"insert into published.account_holders (account_key, customer_key) values {row}")
        con.execute(f"insert into published.account_entities values {account, holder}")
    engine = Engine(rules, con, timedelta(minutes=1), on_failure=lambda *given: told.append(given))
    rows = [payment(0, "A", channel="secret"), payment(1, "B", channel="1"), payment(2, "C", channel="1")]
    engine.process(as_events(rows))
    assert engine.flush()["account_id"].to_pylist() == ["C"]
    assert told == [(rules[0], 2, "ConversionException")]


def test_a_worker_goes_on_past_a_failing_row_and_keeps_an_erased_name_out(demo, caplog):
    demo.write("models/monitoring/casting.sql", CASTING)
    demo.write("models/monitoring/naming.sql", NAMING)
    ((account, name),) = demo.query("""
        select account_id, min(full_name) from inputs.account_holders join inputs.customers using (customer_id)
        group by all having count(*) = count(full_name) and count(*) = 1 order by all limit 1""")

    def raised(rule):
        alerts = read_alerts(demo.warehouse).to_pylist()
        return {each["transaction_id"]: each["evidence"] for each in alerts if each["rule"] == rule}

    with mock_kafka() as kafka:
        settings = kafka.settings()
        bad = message(0, "Qxzwvkanary", "T0", channel="secret")
        produce(settings, [(0, bad), (0, message(1, account, "T1", channel="2"))])
        with in_a_thread(demo.root, demo.warehouse, settings) as wait:
            wait(lambda: has_done(demo.warehouse, 2))
            with open_ledger(demo.warehouse, create=True) as ledger:
                ledger.append([Erasure(date(2024, 1, 3), "admin", {}).to_entry("Asked")])
                erase_from_stream(demo.warehouse, read_erasures(ledger))
            produce(settings, [(0, message(2, account, "T2", channel="2"))])
            wait(lambda: has_done(demo.warehouse, 3))
    assert raised("casting") == {"T1": "{}", "T2": "{}"}
    assert name in raised("naming")["T1"] and raised("naming")["T2"] is None
    assert "casting.sql fails on a row (ConversionException), and was left out for 1 accounts" in caplog.text
    assert "secret" not in caplog.text and "Qxzwvkanary" not in caplog.text


def test_an_erasure_cannot_end_while_the_rules_have_the_earlier_tables(demo):
    folder, used = Folder(demo.warehouse), []
    with closing(Publication(demo.root, demo.warehouse, read_rules(demo.root))) as publication:
        former = publication.current.con
        with duckdb.connect() as con, open_draft(con, demo.warehouse, date(2024, 1, 3)) as draft:
            draft.write_table("privacy.erasures", "select 7 as erasure_id")
            folder.publish(draft.manifest)
        folder.sweep()
        assert folder.has_earlier_publications()
        until(lambda: publication.renew(used.append))
        folder.sweep()
        assert not folder.has_earlier_publications()
        assert (used, publication.current.erasures) == ([publication.current.con], {7})
        with pytest.raises(duckdb.ConnectionException):
            former.execute("select 1")
