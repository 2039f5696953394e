"""The tables that entities are kept in, and the views that are published over them."""

from fincrime_graph.resolve.entities.golden import as_list, lone_records
from fincrime_graph.resolve.entities.rules import Attribute, Survival
from fincrime_graph.sql import identifier, literal
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import live, no_rows

CUSTOMERS = "graph.customer"
MEMBERS = "resolution.entity_members"
RETIRED = "resolution.retired_ids"
FORMER = "resolution.former_ids"
FEED = "resolution.entity_changes"
WITHDRAWN = "intermediate.withdrawn_ids"
# The golden records of entities of several records. The others are read from graph.customer.
SURVIVORS = "intermediate.survivors"

_ALIAS = {"record_key": "VARCHAR", "former_id": "VARCHAR", "entity_id": "BIGINT"}
_COLUMNS = {
    MEMBERS: {"entity_id": "BIGINT", "record_key": "VARCHAR"},
    FORMER: _ALIAS,
    RETIRED: {
        "retired_id": "BIGINT",
        "retired_on": "DATE",
        "cause": "VARCHAR",
        "decision_id": "BIGINT",
        "successor_id": "BIGINT",
        "last_id": "BIGINT",
        "entity_id": "BIGINT",
    },
}

_MERGE_MAP = f"""
    select retired_on as business_date, retired_id, successor_id, entity_id, cause as merge_type, decision_id
    from {RETIRED}
    where cause in ('automatic', 'manual')
"""
# An id of another system, or of a withdrawn publication, follows its records. Once they have left, it follows
# the entity that they were in.
_ENTITY_IDS = f"""
    with aliases as (
        select *, 'former' as kind from {FORMER} where entity_id is not null
        union all by name
        select *, 'withdrawn' as kind from {WITHDRAWN}
    ),
    parts as (
        select
            former_id as id,
            kind,
            coalesce(members.entity_id, if(retired_id is null, aliases.entity_id, retired.entity_id)) as entity_id,
            (-count(members.entity_id), min(record_key)) as rank
        from aliases
        left join {MEMBERS} as members using (record_key)
        left join {RETIRED} as retired on aliases.entity_id = retired_id
        group by all
    ),
    ids as (
        select distinct entity_id::varchar as id, 'current' as kind, entity_id, 1 as rank from {MEMBERS}
        union all
        select retired_id::varchar, 'retired', entity_id, 2 from {RETIRED}
        union all
        select id, kind, arg_min_null(entity_id, rank), if(kind = 'former', 3, 4) from parts group by id, kind
    )
    select id, arg_min(kind, rank) as kind, arg_min_null(entity_id, rank) as entity_id from ids group by id
"""


def earlier(draft: Draft, name: str) -> str:
    """SQL for a table's rows before this date."""
    return draft.previous(name) or no_rows(_COLUMNS[name])


def published_members(draft: Draft, of_same_records: bool = False) -> str:
    """SQL for the rows that an earlier run of this date added to the published members."""
    with draft.folder.reading() as published:
        if published.business_date != draft.manifest.business_date or (
            of_same_records and published.version(CUSTOMERS) != draft.manifest.version(CUSTOMERS)
        ):
            return no_rows(_COLUMNS[MEMBERS])
        members = live(draft.folder.root, published.tables[MEMBERS])
    return f"select entity_id, record_key from ({members}) where _date = {literal(draft.business_date)}"


def stored_form(survival: Survival, golden: str) -> str:
    """A list of single values is stored in columns of its own, so that a change of rule changes no type."""
    names = [name for each in _listed(survival) for name in (each.column, each.origin)]
    firsts = ["entity_id as entity_id", *(f"{identifier(name)}[1] as {identifier(name)}" for name in names)]
    lists = "".join(f", {identifier(name)} as {identifier(f'all {name}')}" for name in names)
    return f"select * replace ({', '.join(firsts)}){lists} from ({golden})"


def write_views(draft: Draft, survival: Survival) -> None:
    columns = ["entity_id", "record_count"]
    for each in survival.attributes:
        for name in (each.column, each.origin):
            # A date before the rule has the single value alone.
            listed = f"coalesce({identifier(f'all {name}')}, {as_list(identifier(name))})"
            columns.append(
                f"{listed} as {identifier(name)}" if each in _listed(survival) else identifier(name)
            )
    alone = f"""
        select *
        from graph.customer
        inner join (
            select record_key, entity_id as _entity_id
            from {MEMBERS} semi join (from graph.entity where record_count = 1) using (entity_id)
        ) using (record_key)"""
    golden = f"select {', '.join(columns)} from {SURVIVORS} union all {lone_records(survival, alone)}"
    draft.write_view("resolution.entities", golden)
    draft.write_view("resolution.merge_map", _MERGE_MAP)
    draft.write_view("resolution.entity_ids", _ENTITY_IDS)


def _listed(survival: Survival) -> list[Attribute]:
    return [each for each in survival.gathered if not each.is_list]
