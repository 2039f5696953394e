"""Entities in the graph. They are written here, since a query for all of them would cost every date a full pass."""

from dataclasses import replace

from fincrime_graph.graph.types import ENTITY, HAS_RECORD, stable_id
from fincrime_graph.resolve.entities.ids import NODE_ID
from fincrime_graph.resolve.entities.tables import SURVIVORS
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft

_KEY = f"'{ENTITY}:' || entity_id"


def write_elements(draft: Draft, by_delta: bool) -> None:
    """Works on the tables that `ids.assign` leaves."""
    draft.con.execute(f"""
        create temporary table entity_nodes as
        select
            {stable_id(literal(ENTITY), _KEY)} as node_id,
            {_KEY} as record_key,
            coalesce(survivors.name, assigned.label) as label,
            entity_id,
            assigned.record_count
        from assigned
        left join {SURVIVORS} as survivors using (entity_id)
        where assigned.node_id = part""")
    ends = [literal(ENTITY), "entity_nodes.record_key", "'customer'", "assigned.record_key"]
    edges = f"""
        select
            {stable_id(literal(HAS_RECORD), *ends)} as edge_id,
            entity_nodes.node_id as source_node_id,
            assigned.node_id as target_node_id,
            {ends[0]} as source_type,
            {ends[1]} as source_key,
            {ends[2]} as target_type,
            {ends[3]} as target_key
        from assigned inner join entity_nodes using (entity_id)"""
    old_nodes = "entity_id in (select entity_id from before)"
    old_edges = f"target_node_id in (select {NODE_ID} from before)"
    for element, name, rows, scope in [
        ("node", f"graph.{ENTITY}", "from entity_nodes", old_nodes),
        ("edge", f"graph.{HAS_RECORD}", edges, old_edges),
    ]:
        draft.write_history(name, rows, [f"{element}_id"], scope=scope if by_delta else "true")
        draft.tables[name] = replace(draft.tables[name], element=element)
