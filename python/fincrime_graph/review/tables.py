"""Decisions as SQL sees them: the ledger's entries as rows, and the verdicts that they leave standing.

An entry lists the verdict that it leaves on each pair that it touches, so the last one on a pair stands.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb

from fincrime_graph.sql import registered
from fincrime_graph.storage.ledger import START, Entry, Position
from fincrime_graph.storage.ledger.store import BATCH
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest

# The kinds of entry. A sighting notes the records of an imported decision when they first arrive.
DECISION, SIGHTING = "decision", "sighting"
POSITIONS = "review.ledger_positions"

PAIR_COLUMNS = dict.fromkeys(["left_type", "left_key", "right_type", "right_key"], "VARCHAR")
PAIR = ", ".join(PAIR_COLUMNS)
VERDICT_COLUMNS = PAIR_COLUMNS | {
    "is_match": "BOOLEAN",
    "decision_id": "BIGINT",
    "seen": "STRUCT(run_id VARCHAR, particulars VARCHAR, agreed VARCHAR[], differed VARCHAR[])",
    "shown": "STRUCT(ruleset VARCHAR, score DOUBLE, route VARCHAR, evidence VARCHAR)",
}
EXAMINED_COLUMNS = VERDICT_COLUMNS | {
    "is_present": "BOOLEAN",
    "is_changed": "BOOLEAN",
    "new_evidence": "VARCHAR",
}
_BODY = PAIR_COLUMNS | {
    "action": "VARCHAR",
    "decided_by": "VARCHAR",
    "decided_at": "TIMESTAMP",
    "proposed_by": "VARCHAR",
    "is_proposal": "BOOLEAN",
    "is_imported": "BOOLEAN",
    "undoes": "BIGINT",
}
DECISION_COLUMNS = {"decision_id": "BIGINT"} | _BODY
GROUP_COLUMNS = {"record_key": "VARCHAR", "group_key": "VARCHAR"}


@contextmanager
def loaded(con: duckdb.DuckDBPyConnection, entries: Iterable[Entry]) -> Iterator[None]:
    """Hold the entries about pairs, without their free text, for `verdicts` and `decisions` to read."""
    import pyarrow as pa

    schema = pa.schema({"sequence": pa.int64(), "kind": pa.string(), "body": pa.string()})
    rows = (entry for entry in entries if entry.kind in (DECISION, SIGHTING))
    tables = [schema.empty_table()]
    while batch := list(islice(rows, BATCH)):
        tables.append(pa.table([[getattr(e, name) for e in batch] for name in schema.names], schema=schema))
    with registered(con, ledger_entries=pa.concat_tables(tables)):
        yield


def verdicts() -> str:
    """The last word of the loaded entries on each pair. Where `is_match` is null, it leaves no verdict."""
    structure = json.dumps({"verdicts": [VERDICT_COLUMNS]})
    return f"""
        with each_verdict as (
            select sequence, unnest(from_json(body, '{structure}').verdicts, max_depth := 2) from ledger_entries
        )
        select * exclude (sequence) replace (coalesce(decision_id, sequence) as decision_id)
        from each_verdict
        semi join (select {PAIR}, max(sequence) as sequence from each_verdict group by all)
            using ({PAIR}, sequence)"""


def decisions() -> str:
    return f"""
        select sequence as decision_id, unnest(from_json(body, '{json.dumps(_BODY)}'))
        from ledger_entries where kind = '{DECISION}'"""


def stored(root: Path, manifest: Manifest, name: str, columns: dict[str, str] | None = None) -> str:
    """A table's rows as its run left them. Given its columns, it need not exist yet."""
    if columns and name not in manifest.tables:
        return queries.no_rows(columns)
    return queries.current(root, manifest.tables[name])


def positions_read(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> list[Position]:
    """How far the ledger was read before any date, and then by each of a manifest's dates."""
    if POSITIONS not in manifest.tables:
        return [START]
    rows = queries.current(root, manifest.tables[POSITIONS])
    found = con.execute(f"select sequence, hash from ({rows}) order by business_date").fetchall()
    return [START, *map(Position._make, found)]
