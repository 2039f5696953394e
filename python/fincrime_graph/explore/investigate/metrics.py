"""The network metrics on a node's page."""

from dataclasses import dataclass
from datetime import date

from duckdb import DuckDBPyConnection

from fincrime_graph.explore.investigate.directory import ACCOUNT, CUSTOMER, Directory
from fincrime_graph.explore.investigate.packed import Packed
from fincrime_graph.explore.investigate.profile import account_keys
from fincrime_graph.explore.investigate.subjects import Link, Subject, link_to
from fincrime_graph.explore.network.tables import NODE_METRICS
from fincrime_graph.graph.types import ENTITY

_MOST_SHOWN = 12
# An entity's own say little, since its only neighbours are its records.
_MEASURED = f"""
    select node_id::varchar as id, degree, pagerank, component_size, community_size, computed_on
    from {NODE_METRICS} where degree is not null and node_type <> '{ENTITY}'"""


@dataclass(frozen=True)
class Metrics:
    node: Link
    degree: int
    pagerank: float
    component_size: int
    community_size: int
    computed_on: date


def read_metrics(con: DuckDBPyConnection) -> Packed:
    return Packed(con, _MEASURED, "id")


def metrics_of(measured: Packed, directory: Directory, subject: Subject) -> list[Metrics]:
    """Of the node or its records, and its accounts: those with the highest PageRank."""
    nodes = [link_to(CUSTOMER, member) for member in subject.members] or [subject.node]
    accounts = directory.rows(ACCOUNT, account_keys(directory, subject)).values()
    links = {node.id: node for node in nodes + [link_to(ACCOUNT, row) for row in accounts]}
    found = [Metrics(links[id], *values) for id, *values in map(dict.values, measured.find("id", links))]
    return sorted(found, key=lambda each: (-each.pagerank, each.node.key))[:_MOST_SHOWN]
