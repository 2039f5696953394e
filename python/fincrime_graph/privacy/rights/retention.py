"""What must be kept, and what has been kept for long enough. Both are in seeds/privacy/retention.csv."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.rights import subjects
from fincrime_graph.privacy.rights.entries import Hold, key_digest
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.sql import literal

_SEED = "config.retention"


def check_periods(con: DuckDBPyConnection, rows: str = _SEED) -> None:
    if lines := con.execute(f"select line from {rows} where years not between 0 and 1000").fetchone():
        raise Refusal(
            f"retention.csv line {lines[0]}: give years from 0 to 1000, and run the latest date again."
        )


def _rules(store: Store, basis: str) -> str:
    check_periods(store.con, store.current(_SEED))
    return f"(from {store.current(_SEED)} where basis = {literal(basis)})"


def obstacles(store: Store, day: date, holds: Iterable[Hold]) -> dict[int, list[str]]:
    """For each chosen subject that may not be erased, the reasons."""
    found = defaultdict(list)
    for subject, basis, rule, description, account, ended_on, until in _retained(store, day):
        whose = "account" if basis == "account" else "its organisation's account"
        is_over = ended_on and ended_on <= day
        state = f"ended on {ended_on}, so the data is kept until {until}" if is_over else "is open"
        found[subject].append(f"{rule} ({description or 'retention.csv'}): {whose} {account} {state}")
    if holds := list(holds):
        for subject, key in store.con.execute("select subject, record_key from subjects").fetchall():
            digest = key_digest(key)
            found[subject] += [str(hold) for hold in holds if digest in hold.digests]
    return {subject: list(dict.fromkeys(reasons)) for subject, reasons in found.items() if reasons}


def _retained(store: Store, day: date) -> list[tuple[int, str, str, str | None, str, date | None, date]]:
    """An owner or director is kept for as long as the organisation is."""
    con = store.con
    con.execute(f"""
        create or replace temporary table own_subjects as from subjects;
        create or replace temporary table own_holdings as from holdings;
        create or replace temporary table employers as
        from ({subjects.relationships(store)})
        semi join (from {store.versions("graph.customer")} where customer_type = 'organisation') as organisations
            on other_key = organisations.record_key""")
    subjects.choose(store, "select distinct 0 as subject, other_key as record_key from employers")
    query = f"""
        with ties as (
            select subject, 'account' as basis, account_key, ended_on from own_holdings
            union all
            select employers.subject, 'organisation', account_key, least(ended_on, employers.left_on)
            from employers inner join holdings on other_key = customer_key
        )
        select
            subject, basis, rule, description, account_key, ended_on,
            (ended_on + to_years(years))::date as until
        from ties
        inner join (from {_rules(store, "account")} union all from {_rules(store, "organisation")}) using (basis)
        where (ended_on is null or until >= {literal(day)})
            and (source is null or source = split_part(account_key, ':', 1))
        order by all"""
    found = con.execute(query).fetchall()
    con.execute("""
        create or replace temporary table subjects as from own_subjects;
        create or replace temporary table holdings as from own_holdings""")
    return found


def choose_expired(store: Store, day: date) -> None:
    """Choose the entities all of whose records have been idle for longer than their sources' periods."""
    periods = _rules(store, "expiry")
    subjects.choose(
        store,
        f"""
        with activity as (
            select record_key, greatest(max(updated_at)::date, max(if(updated_at is null, _date, null))) as last_on
            from {store.received("customers", updated_at="timestamp")} where _change <> 'delete' group by all
        ),
        records as (
            select record_key, last_on, coalesce(own.years, others.years) as years
            from activity
            left join (select source, max(years) as years from {periods} group by all) as own
                on own.source = split_part(record_key, ':', 1)
            cross join (select max(years) as years from {periods} where source is null) as others
        )
        select subject, record_key, years
        from ({subjects.entities(store)}) left join records using (record_key)
        qualify bool_and(coalesce(last_on + to_years(years) < {literal(day)}, false)) over (partition by subject)""",
    )
    consents = store.received("consents", ts="timestamp")
    store.con.execute(f"""
        delete from subjects where subject in (
            select subjects.subject
            from subjects
            inner join (
                select customer_key, ended_on from holdings union all select customer_key, ts from {consents}
                where _change <> 'delete'
            ) on customer_key = record_key
            where coalesce(ended_on + to_years(years) >= {literal(day)}, true)
        )""")
