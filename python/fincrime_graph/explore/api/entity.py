"""One party: its golden record, its records and their hits."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.api.rows import Rows
from fincrime_graph.graph.types import ENTITY

TABLES = """resolution.entities resolution.entity_members resolution.entity_ids graph.customer
    matching.screening_hits graph.nodes"""

_ORIGIN = "_record_key"
_ID = """
    select entity_id, 1 from resolution.entity_members where record_key = $key
    union all
    select entity_id, 2 from resolution.entity_ids where id = $id and entity_id is not null
    order by 2 limit 1"""
_KEYS = "select record_key from resolution.entity_members where entity_id = ?"
_RECORDS = "from graph.customer where record_key in (select unnest(?)) order by record_key"
_HITS = """
    select hits.record_key, list, category, list_key, nodes.label as listed_as, score, status
    from matching.screening_hits as hits
    left join graph.nodes on (nodes.node_type, nodes.record_key) = (list_type, list_key)
    where record_type = 'customer' and hits.record_key in (select unnest(?))
    order by score desc, hits.record_key, list_key"""


@dataclass(frozen=True, repr=False)
class Entity:
    entity_id: int
    # The golden record, and for each of its values the key of the record that gave it.
    values: dict[str, Any]
    origins: dict[str, Any]
    records: Rows
    hits: Rows

    @property
    def key(self) -> str:
        return f"{ENTITY}:{self.entity_id}"

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{rows!r}" for title, rows in self._parts().items())

    def _repr_html_(self) -> str:
        return "".join(f"<h4>{title}</h4>{rows._repr_html_()}" for title, rows in self._parts().items())

    def _parts(self) -> dict[str, Rows]:
        known = [name for name, value in self.values.items() if value not in (None, [])]
        golden = {
            "attribute": known,
            "value": [_joined(self.values[name]) for name in known],
            "from": [_joined(self.origins[name]) for name in known],
        }
        records = self.records.arrow.select(["record_key", "name", "date_of_birth", "address"])
        return {self.key: Rows(pa.table(golden)), "Records": Rows(records), "Hits": self.hits}


def read_entity(con: DuckDBPyConnection, key: str) -> Entity:
    found = con.execute(_ID, {"key": key, "id": key.removeprefix(f"{ENTITY}:")}).fetchall()
    if not found:
        raise Refusal(
            "No entity that this user can see has this key. Give a key such as bank:C001, or an id."
        )
    entity_id = found[0][0]
    (golden,) = Rows(
        con.execute("from resolution.entities where entity_id = ?", [entity_id]).to_arrow_table()
    )
    keys = [key for (key,) in con.execute(_KEYS, [entity_id]).fetchall()]
    origins = {name: golden[name + _ORIGIN] for name in golden if name + _ORIGIN in golden}
    records, hits = (Rows(con.execute(query, [keys]).to_arrow_table()) for query in (_RECORDS, _HITS))
    return Entity(entity_id, {name: golden[name] for name in origins}, origins, records, hits)


def _joined(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
