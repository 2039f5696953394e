"""A path asked for by keys and given as rows, for `fcg path` and Python."""

from collections.abc import Collection

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network import lists
from fincrime_graph.explore.network.elements import Step
from fincrime_graph.explore.network.scanned import Scanned
from fincrime_graph.explore.network.search import Ids
from fincrime_graph.privacy.access import Session


def keyed_path(
    session: Session,
    start: str,
    end: str | None,
    *,
    max_hops: int,
    edge_types: Collection[str],
    categories: Collection[str],
    max_degree: int | None,
    avoid: Collection[str],
    from_type: str | None,
    to_type: str | None,
) -> pa.Table:
    """Without an `end`, to the nearest listed party."""
    graph = Scanned(session)
    source = graph.find(start.strip(), from_type).node_id
    targets: Ids
    if end is not None:
        targets = [graph.find(end.strip(), to_type).node_id]
    elif not len(targets := lists.chosen(lists.read_listed(session.con), categories)):
        kind = " of that category" if categories else ""
        raise Refusal(
            f"No enabled list{kind} has entries. Land one and run a date: see `fcg docs screening`."
        )
    avoided = [node.node_id for key in avoid for node in graph.with_key(key.strip())]
    return _rows(graph, graph.path([source], targets, max_hops, edge_types, max_degree, avoided))


def _rows(graph: Scanned, steps: list[Step]) -> pa.Table:
    text, number = pa.string(), pa.int64()
    columns = {"hop": number, "edge_type": text, "direction": text, "edges": number, "detail": text}
    columns |= {"node_type": text, "record_key": text, "label": text, "degree": number}
    rows = [
        vars(step.node)
        | vars(step)
        | {
            "hop": hop,
            "edges": step.edges or None,
            "detail": graph.detail(steps[hop - 1].node, step) if hop else None,
        }
        for hop, step in enumerate(steps)
    ]
    return pa.Table.from_pylist(rows, pa.schema(columns))
