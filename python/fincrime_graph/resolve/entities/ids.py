"""Gives today's groups of records their ids, out of those that the records had the date before.

It leaves temporary tables, of which `assigned` has a row for each record that it looked at and that is still there.
"""

from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.entities.tables import FORMER, MEMBERS, RETIRED, earlier, published_members
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows

NODE_ID = stable_id("'customer'", "record_key")
# A former id that can be an entity_id.
NUMBER = r"if(regexp_full_match(former_id, '\d+'), try_cast(former_id as bigint), null)"


def largest_part(rows: str, of: str, part: str) -> str:
    """For each value of `of`, the `part` with most of its records or, in a tie, the lowest. `size` counts them."""
    return f"""
        select {of}, {part}, count(*) as size
        from ({rows})
        where {of} is not null
        group by {of}, {part}
        qualify row_number() over (partition by {of} order by count(*) desc, min(record_key)) = 1"""


def assign(draft: Draft, touched: str | None) -> None:
    """`touched` is a query for the keys of records that may have moved, or None if any may have.

    The temporary table `unapplied` holds the former ids that no date has yet given to their records.
    """
    _narrow(draft, touched)
    draft.con.execute(f"""
        create temporary table arrivals as
        with arrived as (select record_key from present anti join before using (record_key))
        select record_key, arg_max(entity_id, _date) as left_id
        from ({_versions(draft)}) semi join arrived using (record_key)
        group by record_key;

        -- An id that was ever in use is not taken from a file. It still resolves, as any former id does.
        create temporary table claims as
        from (select record_key, {NUMBER} as id from unapplied semi join present using (record_key))
        anti join (select entity_id as id from ({_versions(draft)})) using (id)
        anti join (select retired_id as id from ({earlier(draft, RETIRED)})) using (id)
        where id is not null;

        create temporary table imported as
        with given as (select former_id from ({earlier(draft, FORMER)}) union all select former_id from unapplied),
        in_play as (
            select node_id as id from present
            union all select entity_id from before
            union all select id from claims
        )
        select {NUMBER} as id
        from (from given semi join in_play on try_cast(former_id as bigint) = in_play.id)
        where id is not null;

        -- A group is known here by the node id of its lowest record.
        create temporary table placed as
        with grouped as (
            select record_key, min(record_key) over same as lowest_key, count(*) over same as record_count
            from resolution.groups semi join present using (record_key)
            window same as (partition by group_key)
        )
        select
            present.*,
            coalesce(part, node_id) as part,
            coalesce(record_count, 1)::integer as record_count,
            before.entity_id as old_id,
            claims.id as claimed_id,
            left_id
        from present
        left join (select *, {stable_id("'customer'", "lowest_key")} as part from grouped) using (record_key)
        left join before using (record_key)
        left join claims using (record_key)
        left join arrivals using (record_key);

        -- The new ids that this date has published already, for these very records.
        create temporary table issued as
        select record_key, entity_id as id
        from ({published_members(draft, of_same_records=True)})
        anti join (select entity_id from ({_versions(draft)})) using (entity_id)
        anti join claims on entity_id = claims.id;

        create temporary table assigned as {_assigned(draft)};
        drop table placed""")


def _narrow(draft: Draft, touched: str | None) -> None:
    """Leaves the records to look at: in `before` as they were, and in `present` as they are."""
    members = earlier(draft, MEMBERS)
    if touched is None:
        draft.con.execute(f"""
            create temporary table before as {members};
            create temporary view present as select record_key, node_id, label from graph.customer""")
        return
    # Records that kept their group_key were in one entity and still are, so one step reaches all that can move.
    draft.con.execute(f"""
        create temporary table near as
        with touched as materialized ({touched})
        from touched
        union
        select record_key from resolution.groups
        semi join (from resolution.groups semi join touched using (record_key)) using (group_key);

        create temporary table before as
        with members as materialized ({members})
        from members semi join (from members semi join near using (record_key)) using (entity_id);

        create temporary table present as
        select record_key, node_id, label
        from graph.customer
        semi join (select {NODE_ID} as node_id from (from near union select record_key from before)) using (node_id)""")


def _assigned(draft: Draft) -> str:
    """Splits come first: each id goes to its largest part. A group that is offered several then keeps one.

    Ids of the date before outrank those that this date has issued, which follow the same rule among themselves.
    """
    offers = largest_part("select *, coalesce(claimed_id, old_id) as id from placed", "id", "part")
    reoffers = largest_part("from issued inner join placed using (record_key)", "id", "part")
    dated = ["'entity'", "part::varchar", literal(draft.business_date.isoformat())]
    unissued = stable_id(*dated, literal(str(draft.manifest.serial)))
    return f"""
        with offers as (
            select *, id in (from imported) as is_imported, id in (select id from claims) as is_claimed
            from ({offers})
        ),
        kept as (
            select part, arg_min(id, (yields, -size, id)) as id
            from (select *, bool_or(is_claimed) over (partition by part) and not is_imported as yields from offers)
            group by part
        ),
        -- Only the node id of a record that was never here before is sure not to have been an entity's id.
        used as (
            select node_id as part from placed where coalesce(old_id, left_id) is not null
            union
            from imported
        ),
        reissued as (select part, arg_min(id, (-size, id)) as id from ({reoffers}) group by part),
        given as (
            select
                part,
                coalesce(kept.id, reissued.id) as id,
                if(used.part is null, null, {stable_id(*dated)}) as dated_id
            from kept full join reissued using (part) full join used using (part)
        )
        select
            placed.*,
            coalesce(id, if(taken is null, null, {unissued}), dated_id, part) as entity_id
        from placed
        left join given using (part)
        left join (select distinct id as taken from issued) on taken = coalesce(dated_id, part)"""


def _versions(draft: Draft) -> str:
    if MEMBERS not in draft.tables:
        return no_rows({"entity_id": "BIGINT", "record_key": "VARCHAR", "_date": "DATE"})
    return f"from ({draft.versions(MEMBERS)}) where _date < {literal(draft.business_date)}"
