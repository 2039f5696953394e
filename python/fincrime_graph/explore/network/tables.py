"""Where the metrics are kept, and which graph they are of."""

from dataclasses import dataclass

from fincrime_graph.digest import digest
from fincrime_graph.storage.warehouse.manifest import Manifest

NODE_METRICS = "graph.node_metrics"
# It keeps the latest ones alone, since one new edge changes nearly every PageRank.
METRICS = "network.metrics"

COLUMNS = {
    "degree": "integer",
    "in_degree": "integer",
    "out_degree": "integer",
    "pagerank": "double",
    "component_id": "bigint",
    "component_size": "integer",
    "community_id": "bigint",
    "community_size": "integer",
}
GROUP_IDS = ("component_id", "community_id")
# A hit says that two names are alike, which makes no tie between those who resemble one entry.
_UNCOUNTED = "screening_hit"
COUNTED = f"edge_type <> '{_UNCOUNTED}'"


@dataclass(frozen=True)
class Basis:
    """The graph that the stored metrics are of. It is their table's fingerprint, which an erasure clears."""

    business_date: str
    version: str

    @classmethod
    def of_graph(cls, manifest: Manifest) -> "Basis":
        names = sorted(name for name, table in manifest.tables.items() if table.element)
        versions = [manifest.version(name) for name in names if name != f"graph.{_UNCOUNTED}"]
        return cls(manifest.business_date, digest(versions))

    @classmethod
    def of_metrics(cls, manifest: Manifest) -> "Basis | None":
        table = manifest.tables.get(METRICS)
        return cls(*table.fingerprint.split()) if table and table.fingerprint else None

    def __str__(self) -> str:
        return f"{self.business_date} {self.version}"


def lagging(manifest: Manifest) -> set[str]:
    """The table of metrics, unless this date wrote it: a rebuild says nothing about an earlier one."""
    segments = manifest.tables[METRICS].segments if METRICS in manifest.tables else []
    return set() if any(each.last_date == manifest.business_date for each in segments) else {METRICS}
