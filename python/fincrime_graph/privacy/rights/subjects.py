"""Which records are one person's, and which accounts they have held."""

import shlex
from collections.abc import Collection

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.sql import literal, literals

_MEMBERS, _RETIRED = "resolution.entity_members", "resolution.retired_ids"
# Over the versions of one row: the date on which its source stopped sending it, if it has.
GONE_ON = "if(count(*) filter (_change = 'insert') > count(*) filter (_change = 'delete'), null, max(_date))"


def entities(store: Store, condition: str = "true") -> str:
    """Each record's entity as `subject`. A record that has left its source counts with the one that it was in."""
    return f"""
        select record_key, coalesce(retired.last_id, members.entity_id) as subject
        from (
            select record_key, arg_max(entity_id, _date) as entity_id
            from {store.versions(_MEMBERS)} where {condition} group by record_key
        ) as members
        left join {store.current(_RETIRED)} as retired on members.entity_id = retired.retired_id"""


def records_of(store: Store, key: str) -> list[str]:
    """The records of a key's entity, or none if it is no party's."""
    if _MEMBERS not in store.tables or not key.isprintable():
        return []
    own = store.column(f"select subject from ({entities(store, f'record_key = {literal(key)}')})")
    if not own:
        return []
    ids = own + store.column(f"select retired_id from {store.current(_RETIRED)} where last_id = {own[0]}")
    ever = store.column(
        f"select record_key from {store.versions(_MEMBERS)} where entity_id in ({literals(ids)})"
    )
    now = entities(store, f"record_key in ({literals([key, *ever])})")
    return store.column(f"select record_key from ({now}) where subject = {own[0]} order by all")


def unknown() -> Refusal:
    return Refusal("No party record has that key. Write it as graph.customer does, such as bank:C001.")


def check_confirmed(key: str, records: list[str], confirmed: Collection[str]) -> None:
    """A wrong merge must not disclose or erase someone else."""
    if {key, *confirmed} == set(records):
        return
    if len(records) == 1:
        raise Refusal(
            "Nothing was done: this entity has one record, and --confirm names others. Leave it out."
        )
    others = ",".join(record for record in records if record != key)
    raise Refusal(
        f"Nothing was done: this entity has {len(records)} records, which must be confirmed as one person's.\n"
        + "".join(f"  {record}\n" for record in records)
        + f"Compare them with fcg explain. If they are, add: --confirm {shlex.quote(others)}\n"
        "If they are not, part them with fcg review split, and run the latest date again."
    )


def choose(store: Store, subjects: str) -> None:
    """Leaves the temporary tables `subjects`, from a query for `subject` and `record_key`, and `holdings`.

    A holding is a subject's tie to an account. It has `ended_on` once either is closed or no longer sent.
    """
    holders = store.received("account_holders")
    store.con.execute(f"""
        create or replace temporary table subjects as {subjects};
        create or replace temporary table holdings as
        with held as materialized (
            select distinct account_key from {holders} semi join subjects on customer_key = record_key
        ),
        links as materialized (
            select customer_key, account_key, min(_date) as since, {GONE_ON} as left_on
            from {holders} semi join held using (account_key) group by all
        ),
        accounts as (
            select
                record_key as account_key,
                least(arg_max_null(closed_on, _date) filter (_change <> 'delete'), {GONE_ON}) as closed_on,
                arg_max(institution_id, _date) as institution_id
            from {store.received("accounts", closed_on="date", institution_id="varchar")}
            semi join held on record_key = account_key group by record_key
        ),
        marked as (
            select
                *,
                least(closed_on, left_on) as ended_on,
                count(distinct coalesce(subject::varchar, customer_key)) over account > 1 as is_joint,
                nullif(since, min(since) over account) as joined_on
            from links left join accounts using (account_key) left join subjects on customer_key = record_key
            window account as (partition by account_key)
        )
        select * exclude (record_key, since) from marked where subject is not null""")


def choose_records(store: Store, records: Collection[str]) -> None:
    choose(store, f"select 0::bigint as subject, unnest([{literals(records)}]) as record_key")


def relationships(store: Store) -> str:
    """One row for each relationship of a subject, in either direction."""
    ends = [("customer_key", "related_customer_key"), ("related_customer_key", "customer_key")]
    return " union all ".join(
        f"""select subject, record_key, {other} as other_key, {GONE_ON} as left_on
        from {store.received("relationships")} inner join subjects on {own} = record_key group by all"""
        for own, other in ends
    )
