"""Keeps what became of each id that is no longer an entity's. Works on the tables that `ids.assign` leaves."""

from collections import defaultdict, deque

import pyarrow as pa

from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.withholding import unless_erased
from fincrime_graph.resolve.entities.ids import largest_part
from fincrime_graph.resolve.entities.tables import MEMBERS, RETIRED, WITHDRAWN, earlier, published_members
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.draft import Draft

# The links between what were separate entities or new records, in entities that a person has helped to join.
_JOINING_LINKS = """
    with records as materialized (
        select record_key, entity_id, coalesce(claimed_id::varchar, old_id::varchar, record_key) as piece
        from assigned semi join (select successor_id as entity_id from ended) using (entity_id)
    )
    select one.entity_id, one.piece, other.piece, decision_id
    from resolution.merges
    inner join records as one on left_key = one.record_key
    inner join records as other on right_key = other.record_key
    where one.piece <> other.piece
    qualify count(decision_id) over (partition by one.entity_id) > 0
    order by decision_id nulls first, left_key, right_key
"""


def retire(draft: Draft) -> None:
    """Leaves today's retired ids in the temporary table `ended`."""
    held = """
        select record_key, old_id as retired_id, entity_id from assigned where old_id <> entity_id
        union all
        select record_key, claimed_id, entity_id from assigned where claimed_id <> entity_id"""
    draft.con.execute(f"""
        create temporary table ended as
        select retired_id, entity_id as successor_id
        from (select entity_id as retired_id from before union select id from claims)
        anti join (select entity_id as retired_id from assigned) using (retired_id)
        left join ({largest_part(held, "retired_id", "entity_id")}) using (retired_id)""")
    old = earlier(draft, RETIRED)
    draft.con.execute(f"""
        create temporary table moves as
        select retired_id as last_id, successor_id as next_id from ended
        union all
        select left_id, entity_id
        from ({largest_part("from assigned", "left_id", "entity_id")})
        semi join (select retired_id as left_id from ({old}) where cause = 'deleted') using (left_id)""")
    draft.con.register("manual_merges", _manual_merges(draft))
    rows = f"""
        select
            retired_id,
            {literal(draft.business_date)} as retired_on,
            case
                when successor_id is null then 'deleted'
                when decision_id is not null then 'manual'
                when retired_id in (select old_id from assigned where claimed_id = entity_id and old_id is not null)
                    then 'imported'
                else 'automatic'
            end as cause,
            decision_id,
            successor_id,
            coalesce(successor_id, retired_id) as last_id,
            successor_id as entity_id
        from ended
        left join manual_merges on piece = retired_id::varchar and joined_id = successor_id
        union all
        select
            retired_id,
            retired_on,
            if(cause = 'deleted', 'returned', cause),
            decision_id,
            coalesce(successor_id, next_id),
            coalesce(next_id, last_id),
            next_id
        from ({old}) inner join moves using (last_id)"""
    draft.write_history(RETIRED, rows, ["retired_id"], scope="last_id in (select last_id from moves)")


def note_withdrawn(draft: Draft) -> None:
    """A date that is run again can lose ids that it has published, and that others may have stored."""
    day, root = literal(draft.business_date), draft.folder.root
    rows = f"select record_key, entity_id as former_id from ({published_members(draft)})"
    with draft.folder.reading() as published:
        table = published.tables.get(WITHDRAWN)
        if table and published.business_date == draft.manifest.business_date:
            noted = f"from ({queries.current(root, table)}) where withdrawn_on = {day}"
            rows += f" union all select record_key, former_id::bigint from ({noted})"
    rows = unless_erased(draft, rows, "record_key", Mark.customer)
    draft.write_log(
        WITHDRAWN,
        f"""select distinct record_key, former_id::varchar as former_id, entity_id, {day} as withdrawn_on
        from ({rows})
        anti join (select entity_id as former_id from {MEMBERS}) using (former_id)
        anti join (select retired_id as former_id from {RETIRED}) using (former_id)
        left join {MEMBERS} using (record_key)""",
    )


def _manual_merges(draft: Draft) -> pa.Table:
    """Walking out from the id that was kept, a piece is merged by the link through which it is first reached."""
    links: dict[tuple[int, str], list[tuple[str, int | None]]] = defaultdict(list)
    for entity_id, one, other, decision_id in draft.con.execute(_JOINING_LINKS).fetchall():
        links[entity_id, one].append((other, decision_id))
        links[entity_id, other].append((one, decision_id))
    todo = deque({(entity_id, str(entity_id)) for entity_id, _ in links})
    reached, manual = set(todo), []
    while todo:
        entity_id, piece = todo.popleft()
        for other, decision_id in links[entity_id, piece]:
            if (entity_id, other) not in reached:
                reached.add((entity_id, other))
                todo.append((entity_id, other))
                if decision_id is not None:
                    manual.append({"joined_id": entity_id, "piece": other, "decision_id": decision_id})
    schema = pa.schema({"joined_id": pa.int64(), "piece": pa.string(), "decision_id": pa.int64()})
    return pa.Table.from_pylist(manual, schema)
