"""Consent over several dates, on the real history tables, with entities given by hand."""

import random
from datetime import date
from types import SimpleNamespace

import duckdb
import pytest

from fincrime_graph.privacy.lineage import consent
from fincrime_graph.resolve.entities.tables import MEMBERS, RETIRED
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.queries import no_rows

FEED = SimpleNamespace(
    source="bank", refers_to="bank", input_table="consents", history="received.bank__consents"
)
BASES = {"marketing": "consent", "analytics": "legitimate_interests", "financial_crime": "legal_obligation"}


def rows(values, **columns):
    return " union all ".join([no_rows(columns), *(f"select {str(list(row))[1:-1]}" for row in values)])


@pytest.fixture
def run(tmp_path):
    """Publishes the next date, and gives the ids that may be used for each purpose."""
    days = iter(range(1, 29))

    def next_date(members, events, merged=()):
        with duckdb.connect() as con, open_draft(con, tmp_path, date(2024, 1, next(days))) as draft:
            given = rows(events, customer_id="varchar", purpose="varchar", granted="boolean", ts="varchar")
            received = (
                f"select * replace (ts::timestamp as ts), 'f' as source_file, 2 as source_line from ({given})"
            )
            draft.write_history(FEED.history, received, ["customer_id", "purpose", "ts"])
            draft.write_view(
                "inputs.consents",
                f"select *, 'bank:' || customer_id as customer_key, 'bank' as source from {FEED.history}",
            )
            keyed = [(f"bank:{key}", entity) for key, entity in members.items()]
            draft.write_history(
                MEMBERS, rows(keyed, record_key="varchar", entity_id="bigint"), ["record_key"]
            )
            draft.write_history(
                RETIRED, rows(merged, retired_id="bigint", entity_id="bigint"), ["retired_id"]
            )
            purposes = rows(BASES.items(), purpose="varchar", lawful_basis="varchar")
            draft.write_table(
                "config.purposes", f"select *, false as is_confidential, 1 as line from ({purposes})"
            )
            consent.write_views(draft, [FEED])
            draft.folder.publish(draft.manifest)
            found = con.execute(
                f"select purpose, record_key[6:] from {consent.PURPOSE_RECORDS} order by 2"
            ).fetchall()
        return {name: "".join(key for purpose, key in found if purpose == name) for name in BASES}

    return next_date


def test_a_withdrawal_binds_the_entity_until_a_split_and_never_hides_from_investigation(run):
    events = [("A", "marketing", True, "2023-01-01"), ("B", " Marketing", False, "2023-02-01")]
    events += [("B", purpose, False, "2023-02-01") for purpose in ("analytics", "financial_crime")]
    apart = {"marketing": "A", "analytics": "AC", "financial_crime": "ABC"}
    assert run({"A": 1, "B": 2, "C": 3}, events) == apart
    assert run({"A": 1, "B": 1, "C": 3}, events, [(2, 1)]) == apart | {"marketing": "", "analytics": "C"}
    assert run({"A": 1, "B": 4, "C": 3}, events, [(2, 1)]) == apart


def test_a_withdrawal_outlives_its_row_its_record_and_its_entitys_id(run):
    grant = ("A", "marketing", True, "2023-01-01")
    assert run({"A": 2, "B": 2}, [grant, ("B", "marketing", False, "2023-02-01")])["marketing"] == ""
    assert run({"A": 2, "B": 2}, [grant])["marketing"] == ""
    assert run({"A": 2}, [grant])["marketing"] == ""
    assert run({"A": 1, "C": 1}, [grant], [(2, 1)])["marketing"] == ""
    assert run({"A": 1, "C": 1}, [("C", "marketing", True, "2023-03-01")], [(2, 1)])["marketing"] == "AC"
    assert run({"A": 1, "C": 1}, [], [(2, 1)])["marketing"] == ""


def test_a_tie_is_a_withdrawal_and_a_grant_waits_for_its_date(run):
    events = [("A", "marketing", True, "2023-01-01"), ("B", "marketing", False, "2023-01-01")]
    events.append(("C", "marketing", True, "2024-01-02 09:00:00"))
    assert run({"A": 1, "B": 1, "C": 2}, events)["marketing"] == ""
    assert run({"A": 1, "B": 1, "C": 2}, events)["marketing"] == "C"


def test_seeded_histories_agree_with_reading_the_events_one_by_one(run):
    dice, ever = random.Random(5), {}
    for _ in range(6):
        members = {key: dice.randrange(5) for key in "ABCDEFGH"}
        listed = {
            (dice.choice("ABCDEFGH"), f"2023-01-0{dice.randint(1, 5)}"): dice.random() < 0.8
            for _ in range(10)
        }
        ever |= listed
        last = {}
        for (key, ts), granted in sorted(ever.items(), key=lambda event: (event[0][1], not event[1])):
            if not granted or (key, ts) in listed:
                last[members[key]] = granted
        found = run(members, [(key, "marketing", granted, ts) for (key, ts), granted in listed.items()])
        assert found["marketing"] == "".join(key for key in members if last.get(members[key]))
