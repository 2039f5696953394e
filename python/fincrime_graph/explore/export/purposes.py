"""What may be exported for a purpose that people can refuse."""

from dataclasses import replace

import pyarrow as pa

from fincrime_graph.explore.export.graph import Graph, Part
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.lineage.consent import PURPOSE_RECORDS
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.sql import registered

REFUSABLE = ("consent", "legitimate_interests")

# Any other type can be about someone who was never asked, or tell of an investigation.
_NODES = {
    "customer": "record_key in (from admitted_keys)",
    ENTITY: f"""entity_id in (
        select entity_id from {MEMBERS} group by entity_id having bool_and(record_key in (from admitted_keys)))""",
    "account": """record_key in (
        select target_key from graph.has_account group by all having bool_and(source_key in (from admitted_keys)))""",
    "institution": "true",
}
_EDGES = ("has_account", "has_record", "related_to", "transaction")


def admitted_keys(purpose: str, *sessions: Session) -> pa.Table:
    """The stored keys of the party records that the purpose admits on each session's date."""
    found = []
    for session in sessions:
        with session.unrestricted(PURPOSE_RECORDS) as con:
            keys = f"select record_key from {PURPOSE_RECORDS} where purpose = ?"
            found.append(con.execute(keys, [purpose]).to_arrow_table())
    first, *others = found
    for other in others:
        first = first.join(other, "record_key", join_type="left semi")
    return first


def only_admitted(graph: Graph, keys: pa.Table) -> Graph:
    """It is judged on all records, since the withdrawal of a holder whom the user cannot see binds them too."""
    session = graph.session
    nodes = " union all ".join(
        f"select {session.shown(label, 'node_id')} from graph.{label} where {condition}"
        for label, condition in _NODES.items()
    )
    with session.unrestricted(nodes) as con, registered(con, admitted_keys=keys):
        con.execute(f"create temporary table admitted_nodes as {nodes}")

    def limited(part: Part) -> Part:
        ids = ["node_id"] if part.element == "node" else ["source_node_id", "target_node_id"]
        admitted = " and ".join(f"{name} in (from admitted_nodes)" for name in ids)
        return replace(part, rows=f"from ({part.rows}) where {admitted}")

    return replace(graph, parts=[limited(part) for part in graph.parts if part.name in (*_NODES, *_EDGES)])
