"""The tables that hold alerts, and how readers see those that the stream has raised since the last run."""

from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from fincrime_graph.sql import identifiers, registered
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import create_view

if TYPE_CHECKING:
    import pyarrow as pa

ALERTS_VIEW = "monitoring.alerts"
RAISED = "monitoring.raised_alerts"
STREAMED = "monitoring.streamed_alerts"
RULES = "monitoring.rules"
SHOWN = {ALERTS_VIEW, RAISED}

# The stream's events are this source's.
SOURCE = "bank"
STREAM_ACCOUNT_KEY = f"'{SOURCE}:' || account_id"
SEVERITIES = ("low", "medium", "high", "critical")
ALERT_COLUMNS = {
    **dict.fromkeys(
        ("alert_id", "rule", "account_id", "transaction_id", "related_transaction_id"), "VARCHAR"
    ),
    **{"ts": "TIMESTAMP", "severity": "VARCHAR", "evidence": "VARCHAR"},
}
KEYED_COLUMNS = ALERT_COLUMNS | {"account_key": "VARCHAR"}
STREAMED_COLUMNS = KEYED_COLUMNS | {"sequence": "BIGINT"}
RAISED_COLUMNS = KEYED_COLUMNS | {"record_key": "VARCHAR", "raised_by": "VARCHAR"}
ALERTS_QUERY = f"select {identifiers(ALERT_COLUMNS)} from {RAISED}"


def as_raised(rows: str, raised_by: str) -> str:
    """Alerts with the key of their event node."""
    return f"""
        select {identifiers(KEYED_COLUMNS)}, 'alert:' || alert_id as record_key, {raised_by} as raised_by
        from ({rows})"""


def first_of_each(streamed: str) -> str:
    """A stream that reads its topic again raises its alerts again."""
    return f"select distinct on (alert_id) * from ({streamed}) order by sequence, evidence"


def last_taken(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> int:
    """The number of the stream's last batch whose alerts the manifest's tables hold."""
    read = f"select coalesce(max(sequence), 0) from ({_stored(root, manifest, STREAMED, STREAMED_COLUMNS)})"
    return int(con.execute(read).fetchall()[0][0])


def unread(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> "pa.Table | None":
    """The stream's alerts that the manifest's tables lack, with `STREAMED_COLUMNS`."""
    # The stream's modules import much that a reader does not otherwise need.
    if not (root / "stream").is_dir():
        return None
    from fincrime_graph.detect.stream.results import read_alerts

    if (alerts := read_alerts(root, last_taken(con, root, manifest))) is None:
        return None
    columns = f"{identifiers(ALERT_COLUMNS)}, {STREAM_ACCOUNT_KEY} as account_key, sequence"
    with registered(con, unread_alerts=alerts):
        return con.execute(f"select {columns} from unread_alerts").to_arrow_table()


def show_streamed(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
    if (alerts := unread(con, root, manifest)) is None:
        return
    with registered(con, unread_alerts=alerts):
        con.execute(f"create or replace table main.streamed_since as {first_of_each('from unread_alerts')}")
    # A restricted user's views are in another catalog, from which the table is known only by its full name.
    ((catalog,),) = con.execute("select current_database()").fetchall()
    since, stored = f"{catalog}.main.streamed_since", _stored(root, manifest, RAISED, RAISED_COLUMNS)
    raised_by = f"if(raised_by = 'run' and alert_id in (select alert_id from {since}), 'both', raised_by)"
    new = as_raised(f"from {since} anti join ({stored}) using (alert_id)", "'stream'")
    create_view(con, RAISED, f"select * replace ({raised_by} as raised_by) from ({stored}) union all {new}")
    create_view(con, ALERTS_VIEW, ALERTS_QUERY)


def _stored(root: Path, manifest: Manifest, name: str, columns: dict[str, str]) -> str:
    table = manifest.tables.get(name)
    return queries.current(root, table) if table else queries.no_rows(columns)
