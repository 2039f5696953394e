from datetime import date
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from fincrime_graph.errors import Refusal
from fincrime_graph.synthetic import Bank
from fincrime_graph.synthetic import bank as bank_module
from fincrime_graph.synthetic.dice import Dice
from fincrime_graph.synthetic.text import mistype

KEYS = {
    "customers": "customer_id",
    "customer_details": "customer_id, kind, value",
    "accounts": "account_id",
    "account_holders": "account_id, customer_id",
    "relationships": "customer_id, related_customer_id, relationship",
    "transactions": "transaction_id, account_id",
    "institutions": "institution_id",
    "events": "event_id",
    "cases": "case_id",
    "consents": "customer_id, purpose",
}
REFERENCES = """customer_details.customer_id:customers account_holders.customer_id:customers
account_holders.account_id:accounts relationships.customer_id:customers consents.customer_id:customers
relationships.related_customer_id:customers accounts.institution_id:institutions events.case_id:cases
transactions.counterparty_institution_id:institutions events.customer_id:customers
events.account_id:accounts"""
SIZE = 20_000


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def landed(bank, landing, day):
    """A connection with one day's files as tables, and `people`: the customers with their parties."""
    today, con = bank.land(landing, day, ".parquet"), duckdb.connect()
    for path in landing.glob(f"*/{today}/*"):
        name = path.stem if path.parts[-3] == "bank" else "icij_" + path.stem.removeprefix("nodes-")
        con.read_parquet(str(path)).create(name)
    con.register("truth", bank.truth(day))
    con.sql("create table people as from customers join truth on record_key = 'bank:' || customer_id")
    return con


def one(con, query):
    return con.sql(query).fetchone()[0]


@pytest.fixture(scope="module")
def bank():
    return Bank(SIZE, seed=3, transactions=60_000)


@pytest.fixture(scope="module")
def on_day(bank, tmp_path_factory):
    return cache(lambda day: landed(bank, tmp_path_factory.mktemp("landing"), day))


def assert_intact(con):
    tables = {name for (name,) in con.sql("show tables").fetchall()}
    for table in tables & KEYS.keys():
        assert one(con, f"select count(*) - count(distinct ({KEYS[table]})) from {table}") == 0, table
    for reference in REFERENCES.split():
        table, column, target = reference.replace(":", ".").split(".")
        if table in tables:
            query = (
                f"select count(*) from {table} where {column} not in (select {KEYS[target]} from {target})"
            )
            assert one(con, query) == 0, reference
    assert one(con, "select count(*) from accounts anti join account_holders using (account_id)") == 0
    assert one(con, "select count(*) from people") == one(con, "select count(*) from truth")


@pytest.mark.parametrize("day", [0, 1, 9])
def test_all_ten_tables_have_unique_keys_and_intact_references(on_day, day):
    assert all(one(on_day(day), f"select count(*) from {table}") for table in KEYS)
    assert_intact(on_day(day))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(10, 300), st.integers(), st.integers(0, 40), st.sampled_from([0, 0.01, 0.5]))
def test_any_small_bank_is_intact(tmp_path_factory, customers, seed, day, change):
    bank = Bank(customers, seed, change=change)
    assert_intact(landed(bank, tmp_path_factory.mktemp("landing"), day))
    assert len(bank.truth(0)) == customers


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_a_day_written_alone_has_the_same_bytes(tmp_path, suffix):
    bank = Bank(200, seed=1)
    days = [bank.land(tmp_path / "all", day, suffix) for day in range(3)]
    Bank(200, seed=1).land(tmp_path / "alone", 2, suffix)
    Bank(200, seed=2).land(tmp_path / "other", 2, suffix)

    alone = contents(tmp_path / "alone")
    assert days == [date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 3)]
    assert len(alone) == len(KEYS)
    assert alone.items() <= contents(tmp_path / "all").items()
    assert alone != contents(tmp_path / "other")
    assert duckdb.sql(f"from '{tmp_path}/all/bank/2024-01-01/customers{suffix}'").shape == (200, 20)


def test_rows_do_not_depend_on_the_batch_size(tmp_path, monkeypatch):
    Bank(150, transactions=300).land(tmp_path / "whole", 0)
    monkeypatch.setattr(bank_module, "BATCH", 37)
    Bank(150, transactions=300).land(tmp_path / "batched", 0)
    whole, batched = (
        {name: sorted(text.splitlines()) for name, text in contents(tmp_path / folder).items()}
        for folder in ("whole", "batched")
    )
    assert whole == batched


def test_only_the_named_tables_are_written(tmp_path):
    Bank(50).land(tmp_path, 0, tables=["customers"])
    assert list(contents(tmp_path)) == ["bank/2024-01-01/customers.csv"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda _: Bank(0), "customers is 0"),
        (lambda _: Bank(50, change=2), "change is 2"),
        (lambda path: Bank(50).land(path, -1), "day is -1"),
        (lambda path: Bank(50).land(path, 0, ".xlsx"), "cannot write .xlsx"),
        (lambda path: Bank(50).land(path, 0, tables=["customers", "loans"]), "no table loans"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, misuse, message):
    with pytest.raises(Refusal, match=message):
        misuse(tmp_path)
    assert not contents(tmp_path)


@pytest.mark.parametrize("day", [0, 9])
def test_an_eighth_of_records_are_further_records_of_a_party(on_day, day):
    con = on_day(day)
    assert 0.10 < one(con, "select 1 - count(distinct party_id) / count(*) from people") < 0.15
    assert one(con, "select max(n) from (select count(*) as n from people group by party_id)") == 5


def test_ids_and_row_order_do_not_give_the_truth_away(on_day):
    con = on_day(0)
    assert abs(one(con, "select corr(customer_id[2:]::bigint, party_id) from people")) < 0.03
    parties = con.sql(
        "select party_id from people join customers using (customer_id) order by customers.rowid"
    ).fetchnumpy()["party_id"]
    assert (np.diff(parties) == 0).sum() < 5


@pytest.mark.parametrize(
    "column", ["family_name", "date_of_birth", "national_id", "phone", "email", "address"]
)
def test_no_field_settles_a_match(on_day, column):
    pairs = "from people as a join people as b on a.customer_id < b.customer_id"
    agreement = f"select avg((a.{column} = b.{column})::int) {pairs} and a.party_id = b.party_id"
    strangers = f"select count(*) {pairs} and a.{column} = b.{column} and a.party_id != b.party_id"
    assert 0.1 < one(on_day(0), agreement) < 0.9
    assert one(on_day(0), strangers) > 100


@pytest.mark.parametrize(
    "lookalike",
    [
        "a.date_of_birth = b.date_of_birth and a.date_of_birth > '1901' and a.family_name = b.family_name",
        "a.given_name = b.given_name and a.family_name = b.family_name || ' Jr'",
        "a.phone = b.phone and a.email = b.email and a.email like '%@%'",
        "a.full_name like '% Fund II %' and b.full_name like '% Fund I %'",
    ],
    ids=["twins", "junior", "shared contacts", "sister funds"],
)
def test_different_parties_at_one_address_look_alike(on_day, lookalike):
    pairs = "people as a join people as b on a.address = b.address and a.party_id != b.party_id"
    assert one(on_day(0), f"select count(*) from {pairs} where a.address != 'unknown' and {lookalike}") >= 3


def test_names_are_long_tailed_and_in_several_scripts(on_day):
    con = on_day(0)
    counts = con.sql("select count(*) as n from people where family_name != '' group by family_name")
    counts = counts.fetchnumpy()["n"]
    assert 0.002 < counts.max() / counts.sum() < 0.02
    assert (counts == 1).sum() > 3_000
    for letters in ("[а-я]", "[éüł]"):
        assert one(con, f"select count(*) from people where regexp_matches(family_name, '{letters}')") > 30


def test_emails_are_at_example_domains(on_day):
    allowed = r"n/a|[!-~]+@([a-z]+\.example|example\.(com|org|net))"
    assert one(on_day(0), f"select bool_and(lower(email) ~ '{allowed}') from people")


def test_firms_have_chains_of_owners_who_hold_no_accounts(on_day):
    con = on_day(0)
    chains = """select count(*) from relationships as top
        join relationships as next on top.related_customer_id = next.customer_id
        join customers on top.customer_id = customers.customer_id
        where top.ownership_percent > 50 and next.ownership_percent > 50 and not is_customer"""
    assert one(con, chains) > 20
    assert one(con, "select count(*) from account_holders natural join customers where not is_customer") == 0


def test_a_day_changes_about_the_share_asked_for(on_day):
    before, after, later = (
        {row[0]: row for row in on_day(day).sql("from people").fetchall()} for day in (0, 1, 9)
    )
    added, removed = after.keys() - before.keys(), before.keys() - after.keys()
    updated = {key for key in before.keys() & after.keys() if before[key] != after[key]}
    known_parties = {row[-1] for row in before.values()}

    assert 0.007 < (len(added) + len(removed) + len(updated)) / SIZE < 0.013
    assert all(before[key][-1] == after[key][-1] for key in updated)
    assert 0 < sum(after[key][-1] in known_parties for key in added) < len(added)
    assert 0 < len(removed & later.keys()) < len(removed)


def test_transactions_cover_a_month_then_a_day_with_late_rows(on_day):
    span = "select [count(*)::text, min(ts)::date::text, max(ts)::date::text] from transactions"
    assert one(on_day(0), span) == ["60000", "2023-12-03", "2024-01-01"]
    assert one(on_day(1), span) == ["2000", "2023-12-28", "2024-01-02"]
    assert 0 < one(on_day(1), "select avg((ts < '2024-01-02')::int) from transactions") < 0.05


def test_a_transfer_inside_the_bank_appears_on_both_accounts(on_day):
    con = on_day(0)
    con.sql(
        "create or replace view inside as from transactions semi join accounts "
        "on counterparty_account_id = accounts.account_id"
    )
    mirrored, sharing_an_id = con.sql(
        """select count(*), avg((a.transaction_id = b.transaction_id)::int) from inside as a join inside as b
        on a.account_id = b.counterparty_account_id and b.account_id = a.counterparty_account_id
        and a.ts = b.ts and a.amount = -b.amount and a.currency = b.currency"""
    ).fetchone()
    assert mirrored == one(con, "select count(*) from inside") > 5_000
    assert 0.3 < sharing_an_id < 0.7


def test_a_very_few_rows_are_imperfect(on_day):
    impossible = "date_of_birth is not null and try_cast(date_of_birth as date) is null"
    assert one(on_day(0), f"select count(*) from customers where {impossible}") == 1
    assert one(on_day(0), "select count(*) from transactions anti join accounts using (account_id)") == 2


def test_counterparties_that_are_customers_resemble_them(bank, on_day):
    con = on_day(0)
    con.register("payees", bank.counterparty_links())
    count, likeness = con.sql(
        """select count(*),
            median(jaro_winkler_similarity(lower(counterparty_name), lower(given_name || ' ' || family_name)))
        from payees join people using (party_id) semi join transactions using (counterparty_account_id)"""
    ).fetchone()
    assert count > 100
    assert likeness > 0.8


def test_the_leak_is_intact_and_its_planted_entries_resemble_customers(bank, on_day):
    con = on_day(0)
    con.register("links", bank.icij_links())
    files = " union all by name ".join(
        f"from icij_{kind}" for kind in ("entities", "officers", "intermediaries", "others", "addresses")
    )
    con.sql(f"create or replace view leak as {files}")
    ends = "select unnest([node_id_start, node_id_end]) as node_id from icij_relationships"
    assert one(con, f"select count(*) from ({ends}) anti join leak using (node_id)") == 0
    assert one(con, "select count(*) - count(distinct node_id) from leak") == 0
    assert one(con, "select mode(name) from icij_officers") == "THE BEARER"
    assert one(con, "select bool_and(incorporation_date ~ '[0-9]{2}-[A-Z]{3}-[0-9]{4}') from icij_entities")

    likeness = con.sql(
        """select resembles, median(jaro_winkler_similarity(
            lower(if(resembles = 'name', leak.name, leak.address)),
            lower(if(resembles = 'name', whole, people.address))))
        from (select *, coalesce(full_name, given_name || ' ' || family_name) as whole from people) people
        join links using (record_key) join leak on external_key = 'icij:' || node_id group by all"""
    ).fetchall()
    assert {kind for kind, score in likeness if score > 0.8} == {"name", "address"}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("abZ09 éя-", min_size=1, max_size=12), min_size=1, max_size=30), st.integers())
def test_a_typo_is_at_most_one_edit_of_a_chosen_value(values, seed):
    dice = Dice(seed, np.arange(len(values)))
    chosen = dice.chance("chosen", 0.7)
    typed = mistype(pa.array(values), chosen, dice, "word").to_pylist()
    assert all(OSA.distance(a, b) <= limit for a, b, limit in zip(values, typed, chosen, strict=True))


@given(st.integers(), st.integers(2, 14))
def test_scrambled_ids_are_a_permutation(seed, bits):
    ids = np.arange(2**bits)
    assert np.array_equal(np.sort(Dice(seed, ids).scrambled("id", bits)), ids)
