"""Shows the stream's scores to SQL. They lie in its store and in no publication, so they are always current."""

from datetime import date
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.sql import literal, registered
from fincrime_graph.storage.warehouse.queries import no_rows

TABLE = "monitoring.scores"
# Of a transaction, what is kept and sent with its score. Its counterparty is another person.
OF_TRANSACTION = {
    **{"ts": "timestamp", "account_id": "varchar", "transaction_id": "varchar", "amount": "decimal(18, 4)"},
    **{"currency": "varchar", "channel": "varchar", "lat": "double", "lon": "double"},
}
OF_MODEL = {"score": "double", "is_fraud": "boolean", "model": "varchar", "scored_at": "timestamp"}
_ROWS_AT_ONCE = 250_000


def mount_scores(con: DuckDBPyConnection, root: Path, as_of: date | None) -> None:
    # Every query imports this module, and few need Arrow.
    from fincrime_graph.detect.stream.store import SEQUENCE, Kind, joined, open_store

    rows = f"select * exclude ({SEQUENCE}), make_timestamp({SEQUENCE}) as scored_at from _scores"
    dated = f"where ts::date <= {literal(as_of)}" if as_of else ""
    con.execute("create schema if not exists monitoring")
    con.execute(f"create or replace table {TABLE} as {no_rows(OF_TRANSACTION | OF_MODEL)}")
    with open_store(root) as store, store.reading():
        parts = store.tables(Kind.scores)
        while True:
            some, count = [], 0
            while count < _ROWS_AT_ONCE and (part := next(parts, None)) is not None:
                some.append(part)
                count += len(part)
            if not some:
                return
            with registered(con, _scores=joined(some)):
                con.execute(f"insert into {TABLE} by name {rows} {dated}")
