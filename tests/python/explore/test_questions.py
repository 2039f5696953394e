"""One real run of a bank with each pattern planted, and its published SQL against slow oracles."""

import json
import random
from collections import defaultdict
from datetime import date
from functools import partial
from itertools import count

import duckdb
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from dbt_project import DbtProject
from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.questions import ask, contacts
from fincrime_graph.explore.questions.answers import parties
from fincrime_graph.privacy.access import open_session
from fincrime_graph.privacy.access.decisions import Decisions
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.synthetic import Bank
from lists_support import sdn
from questions_support import Bench, payment, payments
from storage_support import without_random_ids

DAY = "2024-01-10"
TWIN = "Marit Oldervik,1980-03-04,QQ8003041,447700900123,4 Fjell Road,Leeds,LS1 1AA"
FANS = "".join(
    f"{f'I{n}' if n else 'AT'},2024-01-0{1 + n % 5} 09:00,AF,50,transfer,PAYER{n}\n"
    f"O{n},2024-01-06 09:00,AF,-45,transfer,PAYEE{n}\n"
    for n in range(10)
)
FILES = {
    "customers.csv": f"""
        customer_id,full_name,date_of_birth,national_id,phone,address,city,postcode,jurisdiction,business_domains
        M1,{TWIN},GB,R
        M2,{TWIN},GB,R
        T,Tomas Brekhus,1975-07-09,QQ7507092,07700 900123,n/a,,,GB,R
        USONLY,Dara Quill,1966-05-21,QQ6605214,unknown,"4, FJELL RD.",Leeds,ls11aa,US,R
        X,Tervalon Petrochemical,,,unknown,n/a,,,GB,C
        A,Alder Shipping,,,,,,,GB,C
        AT,Birch Metals,,,,,,,GB,C
    """,
    "relationships.csv": """
        customer_id,related_customer_id,relationship,ownership_percent
        X,A,owner,50
        AT,A,Owned_By,60
    """,
    "accounts.csv": """
        account_id,currency,jurisdiction,business_domains
        AM1,GBP,GB,R
        AM2,GBP,GB,R
        AT,GBP,GB,R
        AF,GBP,GB,R
        AUSONLY,GBP,US,R
    """,
    "account_holders.csv": "account_id,customer_id\nAM1,M1\nAM2,M2\nAT,T\nAF,T\nAUSONLY,USONLY\n",
    "transactions.csv": f"""transaction_id,ts,account_id,amount,channel,counterparty_account_id
C1,2024-01-02 10:00,AM1,6000,cash,
C2,2024-01-03 10:00,AM2,7000,Cash,
R1,2024-01-04 10:00,AM1,-9000,transfer,AT
R2,2024-01-05 10:00,AT,-8800,transfer,AUSONLY
R3,2024-01-06 10:00,AUSONLY,-8500,transfer,AM2
{FANS}""",
}
OWN_QUESTIONS = {
    "same_town": """-- Customers of one town.
        select a.record_key as one_key, b.record_key as other_key
        from {{ ref('customer') }} a join {{ ref('customer') }} b on a.city = b.city and a.record_key < b.record_key""",
    "on_a_question": "select account_key from {{ ref('fan_in') }}",
    "on_inputs": "select full_name from {{ ref('customers') }}",
    "on_a_closed_question": "from {{ ref('on_inputs') }}",
    "on_a_whole_date": "select month(date_of_birth) as born from {{ ref('customer') }}",
    "on_files": "select file from glob('*')",
}
SHIPPED = {"fan_in", "fan_out", "round_trips", "sanctioned_ownership", "shared_contacts", "structuring"}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("questions"))
    for name, text in FILES.items():
        project.land("bank", DAY, name, text)
    project.land("ofac", DAY, "sdn.csv", sdn((1, "TERVALON PETROCHEMICAL")))
    for name, sql in OWN_QUESTIONS.items():
        project.write(f"models/questions/{name}.sql", sql)
    project.seed("users", "gb,investigator,GB,*")
    project.run(DAY)
    return project


@pytest.fixture
def fcg(bank, monkeypatch):
    """Gives a command's rows, or raises its refusal."""
    monkeypatch.setenv("FCG_WAREHOUSE", str(bank.warehouse))

    def command(*args):
        output = CliRunner().invoke(app, args, catch_exceptions=False).stdout
        return json.loads(output) if "json" in args else output

    yield command
    (bank.warehouse / "ledger" / "ledger.sqlite").unlink(missing_ok=True)


@pytest.fixture
def asked(fcg):
    return lambda *args: fcg("ask", *args, "--format", "json")


@pytest.fixture(scope="module")
def shared_bench(bank):
    return Bench(bank.warehouse)


@pytest.fixture
def bench(shared_bench):
    shared_bench.reset()
    return shared_bench


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize("user", [(), ("--user", "analyst")])
def test_the_planted_patterns_are_found(asked, user):
    for question in ("fan_in", "fan_out"):
        assert [(row["account_key"], row["counterparties"]) for row in asked(question, *user)] == [
            ("bank:AF", 10)
        ]
    (trip,) = asked("round_trips", *user)
    assert (trip["transaction_keys"], trip["returned"]) == (["bank:R1", "bank:R2", "bank:R3"], "8500.00 GBP")
    (split,) = asked("structuring", *user)
    assert (split["account_keys"], split["total"]) == (["bank:AM1", "bank:AM2"], "13000.00 GBP")
    assert [(row["kind"], row["record_keys"]) for row in asked("shared_contacts", *user)] == [
        ("address", ["bank:M1", "bank:M2", "bank:USONLY"]),
        ("phone", ["bank:M1", "bank:M2", "bank:T"]),
    ]
    owned = asked("sanctioned_ownership", *user)
    assert column(owned, "company_key") == ["bank:AT", "bank:A"]
    assert owned[0]["chain"] == ["bank:X owns 50% of bank:A", "bank:A owns 60% of bank:AT"]
    assert owned[0]["list_keys"] == ["ofac:1"]
    if user:
        shown = json.dumps([owned, asked("shared_contacts", *user), asked("fan_in", *user)]).lower()
        shown = without_random_ids(shown)
        assert not [word for word in ("birch", "fjell", "leeds", "900123", "payer") if word in shown]


def test_a_decision_shows_at_once_in_an_open_session(bank, fcg):
    with open_session(bank.warehouse, "analyst") as session, session.con.cursor() as cursor:

        def statuses():
            return ask(session, "sanctioned_ownership", "bank:X", cursor).select("status").fetchall()

        session.show()
        assert statuses() == [("pending",)] * 2
        fcg("review", "approve", "bank:X", "ofac:1", "--user", "admin", "--reason", "It is them")
        Decisions(session)
        assert statuses() == [("confirmed",)] * 2


def test_hidden_records_take_no_part(fcg, asked):
    assert asked("round_trips", "--user", "gb") == []
    assert column(asked("shared_contacts", "--user", "gb"), "kind") == ["phone"]
    with pytest.raises(Refusal, match="Nothing in view has that key"):
        asked("shared_contacts", "bank:USONLY", "--user", "gb")
    query = "select kind, entities from questions.shared_contacts"
    assert fcg("query", query, "--user", "gb", "--format", "json") == [{"kind": "phone", "entities": 2}]


def test_equal_masks_are_not_shared(bank, asked):
    assert len(asked("same_town")) == 3
    assert asked("same_town", "--user", "analyst") == []


def test_a_question_on_other_data_is_closed_to_restricted_users(fcg, asked):
    assert set(column(asked(), "question")) == SHIPPED | {*OWN_QUESTIONS}
    listed = {row["question"]: row["finds"] for row in asked("--user", "analyst")}
    assert set(listed) == SHIPPED | {"same_town", "on_a_question"}
    assert listed["same_town"] == "Customers of one town." and all(listed[name] for name in SHIPPED)
    assert asked("on_a_question", "--user", "analyst") == [{"account_key": "bank:AF"}]
    for name in ("on_inputs", "on_a_closed_question", "on_a_whole_date", "on_files"):
        for command in (("ask", name), ("query", f"from questions.{name}")):
            with pytest.raises(Refusal, match=r"for this user|more than this user may see"):
                fcg(*command, "--user", "analyst")


def test_a_key_stands_for_its_entity_and_accounts(bank, asked):
    (split,) = asked("structuring", "bank:M1")
    assert asked("structuring", "bank:AM2") == asked("structuring", str(split["entity_id"])) == [split]
    assert asked("structuring", "bank:T") == []
    assert len(asked("fan_in", "bank:T")) == len(asked("round_trips", "bank:R2")) == 1
    for args, message in [
        (("fan_in", "M1"), "starts with its source"),
        (("sanctioned_ownership", "bank:a"), "Nothing in view"),
        (("fan_in", "bank:' or true --"), "Nothing in view"),
        (("fan_in", "12"), "Nothing in view"),
        (("fan_in", "account/bank:M1"), "Nothing in view"),
        (("fan_in", "bank:" + "x" * 2000), "no key"),
        (("on_inputs", "bank:M1"), "names no keys"),
        (("fan",), "There are: fan_in, fan_out"),
    ]:
        with pytest.raises(Refusal, match=message):
            asked(*args)


def test_a_customer_an_account_and_a_transaction_can_have_one_key(bank, asked):
    assert asked("round_trips", "bank:AT") == asked("fan_in", "bank:AT") == []
    assert len(asked("round_trips", "account/bank:AT")) == len(asked("fan_in", "transaction/bank:AT")) == 1
    # T holds the account AT, and is not the customer AT.
    assert asked("sanctioned_ownership", "bank:T") == []
    with open_session(bank.warehouse, None) as session:
        session.show()
        for name, party in {"account_key": "bank:T", "company_key": "bank:AT"}.items():
            assert parties(session.con, session.con.sql(f"select 'bank:AT' as {name}")) == [party]


def test_without_a_sanctions_list_no_company_is_cleared(bank):
    with open_session(bank.warehouse, None) as session, session.con.cursor() as cursor:
        session.show()
        cursor.execute(
            "create or replace view config.lists as select 'ofac' list, 'sanctions' category, false enabled"
        )
        with pytest.raises(Refusal, match="No enabled sanctions list"):
            ask(session, "sanctioned_ownership", cursor=cursor)


def test_asking_is_logged(fcg, asked):
    asked("fan_out", "bank:AF", "--user", "gb")
    log = "select user_name, rows from audit.access_log where command = 'ask' and query = 'fan_out bank:AF'"
    assert fcg("query", log, "--format", "json") == [{"user_name": "gb", "rows": 1}]


def test_the_demo_has_answers_from_its_last_date(demo):
    def planted(question, as_of=None):
        with open_session(demo.warehouse, "analyst", as_of) as session:
            rows = ask(session, question).select("transaction_keys").fetchall()
        return max((sum(key.startswith("bank:P") for key in keys) for (keys,) in rows), default=0)

    assert [planted(name) for name in ("fan_in", "fan_out", "round_trips", "structuring")] == [12, 12, 4, 3]
    assert planted("round_trips", date(2024, 1, 2)) == 0
    assert demo.query("from questions.sanctioned_ownership")


def test_a_missing_setting_is_an_error(bench):
    bench.fill("graph.transaction", payments(("a", "b", 0)))
    bench.con.execute("delete from config.question_settings where setting = 'lookback_days'")
    with pytest.raises(duckdb.Error, match="no lookback_days for fan_in"):
        bench.ask("fan_in")
    bench.reset()
    bench.fill("graph.transaction", payments(("a", "b", 0)))
    bench.con.execute("delete from config.question_amounts")
    with pytest.raises(duckdb.Error, match="no row for fan_in"):
        bench.ask("fan_in")


def owned(bench, stakes, hits):
    """A record is a letter and perhaps a digit, and the records of one letter are one entity."""
    rows = [
        {"source_key": owner, "target_key": company, "ownership_percent": percent, "relationship": "owner"}
        for owner, company, percent in stakes
    ]
    bench.fill("graph.related_to", rows)
    bench.entities({key: ord(key[0]) for key in {*hits, *(key for stake in stakes for key in stake[:2])}})
    hit = {"record_type": "customer", "category": "sanctions", "list_key": "ofac:1"}
    bench.fill("matching.screening_hits", [hit | {"record_key": k, "status": s} for k, s in hits.items()])
    found = bench.ask("sanctioned_ownership", "company_key[1], status, percent")
    return {company: (status, percent) for company, status, percent in found}


@pytest.mark.parametrize(
    ("stakes", "expected"),
    [
        # OFAC's FAQ 399, and the five examples of its FAQ 401.
        ("X A 25, Y A 25", "A confirmed 50"),
        ("X A 50, A B 50", "A confirmed 50, B confirmed 50"),
        ("X A 50, X B 50, A C 25, B C 25", "A confirmed 50, B confirmed 50, C confirmed 50"),
        ("X A 50, X B 10, A B 40", "A confirmed 50, B confirmed 50"),
        ("X A 50, X B 25, A C 25, B C 25", "A confirmed 50"),
        ("X A 25, X B 25, A C 50, B C 50", ""),
        ("A X 100", ""),
        ("X A 40, A B 100, B A 60", ""),
        ("X A 60, A B 100, B A 20, A A 20", "A confirmed 80, B confirmed 100"),
        ("X A 16.7, Y A 33.3", "A confirmed 50"),
        ("X A 49.99", ""),
        ("X A 30, P A 30, R B 100", "A pending 60"),
        # One party in several records.
        ("X2 A 50", "A confirmed 50"),
        ("X A1 30, Y A2 30", "A confirmed 60"),
        ("X A 30, X2 A 30", ""),
        ("X A1 30, X A2 30", ""),
        ("X A 30, X2 A 30, Z A 40", "A confirmed 60"),
        ("X A 30, X2 A 25", "A possible 55"),
        ("X A ?, Z A 30, X B ?, Z B 70", "A possible 70"),
    ],
)
def test_ownership(bench, stakes, expected):
    def rows(text):
        words = [row.split() for row in text.split(", ") if row]
        return [(one, other, None if percent == "?" else float(percent)) for one, other, percent in words]

    hits = {"X": "accepted", "Y": "accepted", "P": "pending", "R": "rejected"}
    assert owned(bench, rows(stakes), hits) == {name: (status, n) for name, status, n in rows(expected)}


def test_ownership_equals_the_rule_applied_until_nothing_changes(bench):
    dice, statuses = random.Random(1), set()
    for _ in range(12):
        pairs = {tuple(dice.sample("ABCDEFGHIJKL", 2)) for _ in range(24)}
        stakes = [(owner, company, dice.choice([10, 25, 30, 50])) for owner, company in sorted(pairs)]
        hits = dict(zip("ABC", ["accepted", "pending", "rejected"], strict=True))
        expected = {}
        for status, blocked in (("pending", {"A", "B"}), ("confirmed", {"A"})):
            for _ in range(13):
                sums = defaultdict(int)
                for owner, company, percent in stakes:
                    sums[company] += percent * (owner in blocked)
                blocked |= {company for company, total in sums.items() if total >= 50}
            expected |= {company: (status, min(total, 100)) for company, total in sums.items() if total >= 50}
        assert owned(bench, stakes, hits) == expected
        statuses |= {status for status, _ in expected.values()}
    assert statuses == {"pending", "confirmed"}


def test_contacts_have_the_forms_that_matching_gives(bench, tmp_path):
    Bank(1500, seed=3).land(tmp_path, 0, tables=["customers"])
    generated = f"select phone, address from read_csv('{tmp_path}/bank/*/customers.csv', all_varchar = true)"
    given = [
        *bench.con.execute(generated).fetchall(),
        ("+44 (0)20 7946 0000 ext. 12", "Flat 3, The Old Mill, 12 St.John's Road"),
        ("000-000-0000", "P.O. Box 12"),
        ("123456789", "ul. Łąkowa 5 Große Straße"),
        ("12345", "Same as above"),
        ("tel 7946 0000", "-"),
    ]
    rows = [{"record_key": f"{n:05}", "phone": p, "address": a} for n, (p, a) in enumerate(given)]
    bench.fill("graph.customer", rows)
    seeds = (bench.con.sql(f"from config.{name}").to_arrow_table() for name in ("words", "placeholders"))
    normaliser = Normaliser(*seeds)
    for kind in ("phone", "address"):
        (forms,) = normaliser.forms(kind, pa.array([row[kind] for row in rows]))
        expected = {f"{n:05}": form for n, form in enumerate(forms.to_pylist()) if form}
        form = "right(form, 9)" if kind == "phone" else "form"
        found = bench.con.execute(f"select record_key, {form} from matching.contacts where kind = ?", [kind])
        assert dict(found.fetchall()) == expected and len(expected) > 1000


def test_a_phone_is_shared_within_its_area_code(bench):
    phones = ["+1 212 555 0143", "(212) 555-0143", "(312) 555-0143", "7700900123", "+44 7700 900123"]
    bench.fill("graph.customer", [{"record_key": str(n), "phone": phone} for n, phone in enumerate(phones)])
    bench.entities({str(n): n for n in range(len(phones))})
    assert bench.ask("shared_contacts", "record_keys") == [(["0", "1"],), (["3", "4"],)]


def test_an_address_is_shared_within_its_place(bench):
    customers = {
        "full": ("Flat 3, 1 High Street", "Leeds", "LS1 1AA", None),
        "no city": ("1 High St Apt 3", None, "ls11aa", None),
        "no postcode": ("1 High St Apt 3", "Leeds", "n/a", None),
        "one line": (None, "York", None, ["9 Elm Row", "Flat 3, 1 High St, Leeds, LS1 1AA"]),
        "other flat": ("Flat 4, 1 High Street", "Leeds", "LS1 1AA", None),
        "other town": ("Flat 3, 1 High Street", "York", "YO1 1AA", None),
        "same party": ("Flat 3, 1 High Street", "York", "YO1 1AA", None),
    }
    names = ("address", "city", "postcode", "other_addresses")
    bench.fill(
        "graph.customer", [dict(zip(names, v, strict=True), record_key=k) for k, v in customers.items()]
    )
    bench.entities({key: min(n, 5) for n, key in enumerate(customers)})
    assert bench.ask("shared_contacts", "record_keys") == [(["full", "no city", "no postcode", "one line"],)]


def test_the_search_around_a_party_follows_every_equal_form(bench, monkeypatch):
    customers = {
        "no postcode": ("Flat 3, 1 Łąkowa Bd", "Leeds", None, None),
        "full": ("1 Lakowa Boulevard, Suite 3", "LEEDS", "LS1 1AA", None),
        # It makes the first one's postcode doubtful.
        "rival": ("Unit 3, 1 LAKOWA BLVD.", "Leeds", "LS2 2BB", None),
        "one line": ("Apt 3, 1 Lakowa Blvd, Leeds, LS2 2BB", None, None, None),
        "same letters": ("Flat 1, 3 Lakowa Bd", "Leeds", None, "+1 212 555 0143"),
        "no area": (None, None, None, "12 555 0143"),
    }
    names = ("address", "city", "postcode", "phone")
    bench.fill(
        "graph.customer", [dict(zip(names, v, strict=True), record_key=k) for k, v in customers.items()]
    )
    linked = partial(contacts.linked, bench.con, "select *, record_key as shown_key from matching.contacts")
    assert linked(["full"]) == {"no postcode", "full", "rival", "one line"}
    assert linked(["no area"]) == {"same letters", "no area"}
    monkeypatch.setattr(contacts, "MOST_PASSES", 1)
    assert linked(["full"]) is None


@pytest.mark.parametrize("user", [None, "analyst", "gb"])
def test_one_party_has_its_rows_of_the_whole_answer(bank, user):
    with open_session(bank.warehouse, user) as session:
        whole = ask(session, "shared_contacts").fetchall()
        some = contacts.around(session, ["bank:T"])
        assert "bank:M2" in some and "bank:USONLY" not in some
        assert whole and ask(session, "shared_contacts", "bank:M1").fetchall() == whole


def random_payments(seed, accounts, number):
    dice = random.Random(seed)
    return [
        payment(n, *dice.sample(accounts, 2), 24 * dice.randrange(40), dice.choice([3000, 4000, 4200, 5000]))
        for n in range(number)
    ]


@pytest.mark.parametrize(
    ("question", "own", "other"),
    [("fan_in", "target_key", "source_key"), ("fan_out", "source_key", "target_key")],
)
def test_fans_equal_a_count_of_every_window(bench, question, own, other):
    rows = random_payments(2, [f"a{n}" for n in range(30)], 500)
    bench.fill("graph.transaction", rows)
    bench.set(question, least_counterparties=7)
    most = defaultdict(int)
    for first in rows:
        window = [r for r in rows if r[own] == first[own] and 0 <= (r["ts"] - first["ts"]).days <= 7]
        most[first[own]] = max(most[first[own]], len({row[other] for row in window}))
    expected = {account: number for account, number in most.items() if number >= 7}
    assert dict(bench.ask(question, "account_key, counterparties")) == expected and 0 < len(expected) < 30


def test_round_trips_equal_a_search_of_every_trail(bench):
    def rings(trail):
        first, last = trail[0], trail[-1]
        payers = [row["source_key"] for row in trail]
        if last["target_key"] == payers[0]:
            yield frozenset(payers)
        elif len(trail) < 5 and last["target_key"] not in payers:
            for row in rows:
                is_next = row["source_key"] == last["target_key"] and row["ts"] >= last["ts"]
                if (
                    is_next
                    and (row["ts"] - first["ts"]).days <= 14
                    and 0.8 <= row["amount"] / last["amount"] <= 1.05
                ):
                    yield from rings([*trail, row])

    bench.set("round_trips", breadth=1000)
    for seed in range(3):
        rows = random_payments(seed, [f"a{n}" for n in range(14)], 220)
        bench.fill("graph.transaction", rows)
        expected = {ring for row in rows for ring in rings([row])}
        found = [frozenset(payers) for (payers,) in bench.ask("round_trips", "payer_keys")]
        assert set(found) == expected and len(found) == len(expected)
        assert {2, 3, 4} <= {len(ring) for ring in expected}


def test_a_round_trip_needs_time_order_and_another_party(bench):
    bench.entities({"one": 1, "same": 1})
    bench.holdings(("one", "current"), ("same", "savings"))
    backwards = [("a", "b", 3), ("b", "c", 2), ("c", "a", 1)]
    bench.fill(
        "graph.transaction", payments(*backwards, ("current", "savings", 1), ("savings", "current", 2))
    )
    assert bench.ask("round_trips") == []


def test_a_trip_is_found_through_a_busy_hub(bench):
    numbers = count()
    busy = [payment(next(numbers), f"in{n}", "hub", 1) for n in range(3000)]
    busy += [payment(next(numbers), "hub", f"in{n}", 0, 2000) for n in range(3000)]
    busy += [payment(next(numbers), "hub", f"in{n}", 2, 3000) for n in range(3000)]
    bench.fill("graph.transaction", [*busy, payment(next(numbers), "hub", "in7", 50)])
    assert bench.ask("round_trips", "payer_keys") == [(["in7", "hub"],)]


@pytest.mark.parametrize(
    ("deposits", "total"),
    [
        ([("a", 0, 6000, "USD"), ("b", 72, 5000, "USD")], "11000.00 USD"),
        ([("a", 0, 6000, "USD"), ("b", 73, 5000, "USD")], None),
        ([("a", 0, 6000, "USD"), ("b", 1, 4000, "USD")], None),
        ([("a", 0, 6000, "USD"), ("stranger", 1, 5000, "USD")], None),
        ([("a", 0, 12000, "USD"), ("b", 1, 5000, "USD")], None),
        ([("a", 0, 6000, "JPY"), ("b", 1, 5000, "JPY")], None),
        ([("a", 0, 6000, "USD"), ("b", 1, 900_000, "JPY")], "6000.00 USD, 900000.00 JPY"),
        ([("unheld", 0, 9000, "SEK"), ("unheld", 1, 9000, "SEK")], "18000.00 SEK"),
    ],
)
def test_structuring(bench, deposits, total):
    bench.entities({"one": 1, "same": 1, "other": 2})
    bench.holdings(("one", "a"), ("same", "a"), ("same", "b"), ("other", "stranger"))
    rows = [payment(n, key, key, *rest, direction="credit") for n, (key, *rest) in enumerate(deposits)]
    noise = [payment(8, "a", "a", 1, 9000, channel="card", direction="credit"), payment(9, "a", "a", 1, 9000)]
    bench.fill("graph.transaction", rows + noise)
    assert bench.ask("structuring", "total") == ([(total,)] if total else [])
