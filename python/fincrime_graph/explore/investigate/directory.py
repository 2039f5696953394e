"""Every node that one user may see, with its properties and its closest ties."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.detect.monitoring.tables import RAISED, RAISED_COLUMNS
from fincrime_graph.explore.investigate.packed import Packed, Row
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.resolve.entities.rules import Attribute, attributes_of
from fincrime_graph.sql import identifier
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.queries import no_rows

CUSTOMER, ACCOUNT = "customer", "account"
# A source's column can have any name, so those added here have a space in theirs.
ENTITY_KEY, ENTITY_NODE, ENTITY_ID = "entity key", "entity node", "entity id"
# The edge types that a page lists, each with the property that says how the two are tied.
TIES = {
    "has_account": "role",
    "related_to": "relationship",
    "external_relationship": "relationship",
    "address_of": "relationship",
}

_CUSTOMERS = f"""
    select
        customer.*, has_record.source_key as "{ENTITY_KEY}", has_record.source_node_id as "{ENTITY_NODE}",
        entity_members.entity_id::varchar as "{ENTITY_ID}"
    from graph.customer
    left join graph.has_record on customer.node_id = has_record.target_node_id
    left join resolution.entity_members on customer.record_key = entity_members.record_key"""
_GOLDEN = "select * replace (entity_id::varchar as entity_id) from resolution.entities where record_count > 1"
_EARLIER_IDS = (
    "select id, kind, entity_id::varchar as entity_id from resolution.entity_ids where kind <> 'current'"
)
_ALERTS = """
    select
        'event' as kind, event.record_key as key, event.label as title,
        try_cast(event.ts::varchar as timestamp) as ts, try_cast(event.score as double) as score,
        event.customer_key, event.account_key, event.case_key, "case".status as case_status,
        raised.severity, raised.evidence
    from graph.event
    left join ({raised}) as raised on event.record_key = raised.record_key
    left join graph."case" on event.case_key = "case".record_key"""


@dataclass(frozen=True)
class Directory:
    """An entity has no row of its own: it is the customers that name it."""

    nodes: dict[str, Packed]
    ties: dict[str, Packed]
    # The golden record of an entity of one record is that record, and is not in here.
    golden: Packed
    attributes: list[Attribute]
    earlier_ids: Packed
    # The latest come first.
    alerts: Packed

    @classmethod
    def read(cls, con: DuckDBPyConnection, manifest: Manifest) -> "Directory":
        """`con` is a user's session, showing all tables."""
        types = {
            name.removeprefix("graph."): table for name, table in manifest.tables.items() if table.element
        }
        nodes = {CUSTOMER: Packed(con, _CUSTOMERS, "record_key", ENTITY_KEY)}
        for name, table in sorted(types.items()):
            if table.element == "node" and name not in (CUSTOMER, ENTITY):
                nodes[name] = Packed(con, f"from graph.{identifier(name)}", "record_key")
        ties = {
            name: Packed(con, _ties(name, types[name].columns), "source_key", "target_key")
            for name in TIES
            if name in types
        }
        raised = f"from {RAISED}" if RAISED in manifest.tables else no_rows(RAISED_COLUMNS)
        return cls(
            nodes,
            ties,
            Packed(con, _GOLDEN, "entity_id"),
            list(attributes_of(types[CUSTOMER].columns).values()),
            Packed(con, _EARLIER_IDS, "id"),
            Packed(
                con,
                f"from ({_ALERTS.format(raised=raised)}) order by ts desc, key",
                "customer_key",
                "account_key",
                "case_key",
            ),
        )

    def members(self, entity_key: str) -> list[Row]:
        found = self.nodes[CUSTOMER].find(ENTITY_KEY, [entity_key])
        return sorted(found, key=lambda row: row["record_key"])

    def size(self, entity_key: str) -> int:
        return len(self.nodes[CUSTOMER].numbers(ENTITY_KEY, [entity_key]))

    def golden_record(self, member: Row) -> Row:
        """Of the member's entity, with the columns of `resolution.entities`."""
        for merged in self.golden.find("entity_id", [member[ENTITY_ID]] if member[ENTITY_ID] else []):
            return merged
        own = {name.lower(): value for name, value in member.items()}
        golden = {each.column: own[each.name] for each in self.attributes}
        return golden | {each.origin: member["record_key"] for each in self.attributes}

    def table(self, node_type: str, keys: Collection[str]) -> pa.Table | None:
        return self.nodes[node_type].table("record_key", keys) if node_type in self.nodes else None

    def rows(self, node_type: str, keys: Collection[str]) -> dict[str, Row]:
        found = self.nodes[node_type].find("record_key", keys) if node_type in self.nodes else []
        return {row["record_key"]: row for row in found}


def _ties(edge_type: str, columns: Collection[str]) -> str:
    how = TIES[edge_type] if TIES[edge_type] in columns else "null"
    share = "ownership_percent" if "ownership_percent" in columns else "null"
    return f"""
        select source_type, source_key, target_type, target_key, {how}::varchar as how,
            try_cast({share} as double) as share
        from graph.{edge_type}"""
