"""The entities of one run: their ids, golden records, nodes and feed, for the records that a change can reach."""

from fincrime_graph.resolve.entities import former, ids, nodes, retired, tables
from fincrime_graph.resolve.entities.golden import golden_records
from fincrime_graph.resolve.entities.rules import Survival
from fincrime_graph.resolve.entities.tables import CUSTOMERS, FEED, MEMBERS, SURVIVORS
from fincrime_graph.run import Run
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.draft import Draft


def keep_entities(run: Run) -> str:
    """Writes `resolution.entity_members` and all that follows from it. Returns what was done, in a few words."""
    draft, by_delta = run.draft, run.follows_on
    survival = Survival.read(draft.con)
    former.read_unapplied(run)
    ids.assign(draft, _touched(draft) if by_delta else None)
    old = "entity_id in (select entity_id from before)" if by_delta else "true"
    changes = draft.write_history(
        MEMBERS, "select entity_id, record_key from assigned", ["record_key"], scope=old
    )
    former.write_applied(draft)
    retired.retire(draft)
    retired.note_withdrawn(draft)

    members = f"""
        from ({queries.live(draft.folder.root, draft.tables[CUSTOMERS])})
        inner join (select node_id, entity_id as _entity_id from assigned where record_count > 1) using (node_id)"""
    with draft.evaluated(tables.stored_form(survival, golden_records(survival, members))) as golden:
        draft.write_history(SURVIVORS, f"from {golden}", ["entity_id"], scope=old)
    nodes.write_elements(draft, by_delta)
    draft.write_log(FEED, _feed(draft))
    tables.write_views(draft, survival)
    return str(changes)


def _touched(draft: Draft) -> str:
    changed = draft.changed(CUSTOMERS)
    # A deleted version holds its node id alone.
    deleted = f"from ({changed}) where _change = 'delete'"
    gone = f"from ({draft.previous(CUSTOMERS) or changed}) semi join ({deleted}) using (node_id)"
    return f"""
        select record_key from ({changed}) where _change <> 'delete'
        union select record_key from ({gone})
        union select record_key from ({draft.changed("resolution.groups")})
        union select record_key from unapplied where is_new"""


def _feed(draft: Draft) -> str:
    # An entity that takes an imported id and all of an old one is new, not split from it.
    leavers = """
        from assigned anti join ended on retired_id = old_id and successor_id = entity_id
        where old_id <> entity_id"""
    return f"""
        with known as materialized (select distinct entity_id from before),
        moved as materialized (
            select before.entity_id as old_id, assigned.entity_id
            from before full join (from assigned semi join known using (entity_id)) as assigned using (record_key)
            where before.entity_id is distinct from assigned.entity_id
        ),
        updated as (
            select unnest([old_id, entity_id]) as entity_id from moved
            union select entity_id from ({draft.changed(SURVIVORS)})
            union select entity_id from assigned semi join ({draft.changed(CUSTOMERS)}) using (node_id)
                where record_count = 1 and old_id is not null
        ),
        parents as ({ids.largest_part(leavers, "entity_id", "old_id")}),
        changes as (
            select entity_id, if(parents.old_id is null, 'new', 'split') as change, parents.old_id as related_id
            from (select entity_id from assigned where node_id = part)
            anti join known using (entity_id)
            left join parents using (entity_id)
            union all
            select retired_id, if(successor_id is null, 'deleted', 'merged'), successor_id
            from ended semi join known on retired_id = entity_id
            union all
            select entity_id, 'updated', null
            from updated semi join known using (entity_id) anti join ended on retired_id = entity_id
        )
        select {literal(draft.business_date)} as business_date, * from changes"""
