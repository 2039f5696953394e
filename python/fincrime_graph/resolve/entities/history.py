"""What changed on which date, for one node or one entity."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.types import ENTITY, stable_id
from fincrime_graph.privacy.access.redaction import HIDDEN_KEY
from fincrime_graph.resolve.entities.tables import FEED, MEMBERS, RETIRED, SURVIVORS
from fincrime_graph.sql import is_among, literal, literals
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.queries import VERSION_COLUMNS, history_name

_HITS = "matching.screening_hits"
_HIT_PROPERTIES = ("list", "category", "score", "status")
_ORIGIN = "_record_key"
_COLUMNS = """
    select schema_name || '.' || table_name, list(column_name) from duckdb_columns()
    where database_name = current_database() group by all
"""

Values = dict[str, str]
# For each key, its values from each date on. A date that deleted it has None.
Versions = dict[str, dict[date, Values | None]]
# The values of each subject and key on one date.
State = dict[tuple[str, str], Values]


class Change(NamedTuple):
    business_date: date
    subject: str
    key: str
    change: str
    property: str | None = None
    before: str | None = None
    after: str | None = None


def tables_read(manifest: Manifest) -> str:
    """What a session must show."""
    nodes = [
        name
        for name, table in manifest.tables.items()
        if table.element == "node" and name != f"graph.{ENTITY}"
    ]
    dated = [*nodes, MEMBERS, SURVIVORS, _HITS]
    return " ".join([*dated, *map(history_name, dated), FEED, RETIRED, "resolution.entity_ids"])


def history(con: DuckDBPyConnection, key: str) -> list[Change]:
    """`key` is any node's key, or any id that an entity has or had."""
    past = _Past(con)
    changes = past.of_node(key) or past.of_entity(key.removeprefix(f"{ENTITY}:"))
    if not changes:
        raise Refusal(
            "No published node or entity has had this key. Give a key such as bank:C001, or an entity id."
        )
    return sorted(changes, key=lambda change: change.business_date)


class _Past:
    def __init__(self, con: DuckDBPyConnection) -> None:
        self._con = con
        self._tables: dict[str, list[str]] = dict(con.sql(_COLUMNS).fetchall())

    def of_node(self, key: str) -> list[Change]:
        types = [
            name.removeprefix("graph.")
            for name in sorted(self._tables)
            if name.startswith("graph.") and "node_id" in self._tables.get(history_name(name), [])
        ]
        subjects = {name: self._nodes(name, [key]) for name in types if name != ENTITY}
        subjects |= {ENTITY: self._members(f"record_key = {literal(key)}"), "hit": self._hits([key])}
        states: dict[date, State] = {day: {} for day in _dates(*subjects.values())}
        for day, state in states.items():
            for subject, versions in subjects.items():
                state |= {(subject, each): values for each, values in _on(versions, day).items()}
        return list(_changes(states))

    def of_entity(self, given: str) -> list[Change]:
        found = self._rows(
            "resolution.entity_ids", "kind, entity_id::varchar, business_date()", f"id = {literal(given)}"
        )
        kind, current, today = found[0] if found else ("current", given, None)
        own = given if kind in ("current", "retired") else current
        changes = self._life(own) if own else []
        if kind != "current":
            changes.append(Change(today, f"{kind} id", given, "resolves", "entity_id", None, current))
        return changes

    def _life(self, entity_id: str) -> list[Change]:
        # Compared as numbers, ids are found by the files' statistics.
        if not re.fullmatch("0|[1-9][0-9]{0,18}", entity_id):
            return []
        is_own = f"entity_id = {entity_id}"
        ever = self._rows(history_name(MEMBERS), "distinct record_key", is_own)
        members = self._members(is_among("record_key", [key for (key,) in ever]))
        records, hits = self._nodes("customer", members), self._hits(members)
        merged = self._versions(SURVIVORS, "entity_id", is_own)
        states: dict[date, State] = {}
        for day in _dates(members, records, hits, merged):
            keys = [key for key, values in _on(members, day).items() if values["entity_id"] == entity_id]
            golden = _on(merged, day).get(entity_id) or (len(keys) == 1 and _on(records, day).get(keys[0]))
            states[day] = {("record", key): {} for key in keys}
            if golden:
                states[day]["golden record", entity_id] = self._attributes(golden)
            for pair, values in _on(hits, day).items():
                if any(pair.startswith(f"{key} / ") for key in keys):
                    states[day]["hit", pair] = values
        return [*self._events(entity_id), *_changes(states)]

    def _events(self, entity_id: str) -> Iterator[Change]:
        """Its beginning and end, and the entities that were merged into it or split from it."""
        retired = f"{entity_id} in (retired_id, successor_id)"
        causes = dict(self._rows(RETIRED, "retired_id::varchar, cause", retired))
        columns = "business_date, entity_id::varchar, change, related_id::varchar"
        named = f"{entity_id} in (entity_id, related_id) and change <> 'updated'"
        for day, key, change, related in self._rows(FEED, columns, named):
            how = {"merged": f"into ({causes.get(key)})", "split": "from"}.get(change)
            yield Change(day, ENTITY, key, change, how, None, related)

    def _attributes(self, values: Values) -> Values:
        stored = self._tables.get(SURVIVORS, [])
        names = [name for name in values if name + _ORIGIN in stored and not name.startswith("all ")]
        return {name: values.get(f"all {name}", values[name]) for name in names}

    def _nodes(self, node_type: str, keys: Collection[str]) -> Versions:
        """A deleted version holds its node id alone, so the key is found by that."""
        hidden = f"try_cast(regexp_extract(key, '^{HIDDEN_KEY}([0-9]+)$', 1) as bigint)"
        node_id = f"coalesce({hidden}, {stable_id(literal(node_type), 'key')})"
        hashed = f"select {node_id}, key from unnest(?::varchar[]) as keys(key)"
        ids = dict(self._con.execute(hashed, [list(keys)]).fetchall())
        found = self._versions(f"graph.{node_type}", "node_id", is_among("node_id", ids), ["record_key"])
        return {ids[int(node_id)]: versions for node_id, versions in found.items()}

    def _members(self, where: str) -> Versions:
        return self._versions(MEMBERS, "record_key", where)

    def _hits(self, keys: Collection[str]) -> Versions:
        listed = literals([None, *keys])
        unshown = set(self._tables.get(_HITS, [])).difference(_HIT_PROPERTIES)
        where = f"record_key in ({listed}) or list_key in ({listed})"
        return self._versions(_HITS, "record_key || ' / ' || list_key", where, unshown)

    def _versions(self, table: str, key: str, where: str, unshown: Collection[str] = ()) -> Versions:
        found: Versions = defaultdict(dict)
        if table in self._tables:
            query = f"select {key} as _key, * from {history_name(table)} where {where}"
            rows = self._con.sql(f"select columns(*)::varchar from ({query}) order by _key, _date")
            hidden = {"_key", key, *VERSION_COLUMNS, *unshown}
            for row in rows.to_arrow_table().to_pylist():
                values = {name: row[name] for name in row if row[name] is not None and name not in hidden}
                day = date.fromisoformat(row["_date"])
                found[row["_key"]][day] = None if row["_change"] == "delete" else values
        return found

    def _rows(self, table: str, columns: str, where: str) -> list[tuple[Any, ...]]:
        """A warehouse has no such table until a run has written it."""
        if table not in self._tables:
            return []
        return self._con.sql(f"select {columns} from {table} where {where} order by all").fetchall()


def _dates(*tables: Versions) -> list[date]:
    return sorted({day for table in tables for versions in table.values() for day in versions})


def _on(table: Versions, day: date) -> dict[str, Values]:
    last = {
        key: max((since for since in versions if since <= day), default=day)
        for key, versions in table.items()
    }
    return {key: values for key, since in last.items() if (values := table[key].get(since)) is not None}


def _changes(states: dict[date, State]) -> Iterator[Change]:
    before: State = {}
    for day, state in states.items():
        for subject, key in before | state:
            old, new = before.get((subject, key)), state.get((subject, key))
            if new is None or (old is None and not new):
                yield Change(day, subject, key, "removed" if new is None else "added")
                continue
            was = old or {}
            for name in was | new:
                if was.get(name) != new.get(name):
                    change = "added" if old is None else "changed"
                    yield Change(day, subject, key, change, name, was.get(name), new.get(name))
        before = state
