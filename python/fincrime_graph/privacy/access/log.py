"""The log of reads. It is a ledger of its own, so that runs and the overlay of decisions never pass over it."""

import json
import os
import secrets
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.erased import without_erased
from fincrime_graph.privacy.access.users import Denied
from fincrime_graph.sql import registered
from fincrime_graph.storage.ledger import NewEntry, open_ledger
from fincrime_graph.storage.ledger.store import ACCESS_FILE
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.reader import check_exists

TABLE = "audit.access_log"
# A read has two entries, so that one which is killed is on record too.
_BEGUN, _ENDED, _KEY = "read", "read ended", "pseudonym key"

_ROWS = f"""
    select
        begun.sequence as read_id,
        begun.recorded_at::timestamp as read_at,
        begun.body ->> 'user' as user_name,
        begun.body ->> 'login' as login,
        begun.body ->> 'command' as command,
        begun.text as query,
        (begun.body ->> 'as_of')::date as as_of,
        coalesce(ended.body ->> 'outcome', 'unfinished') as outcome,
        (ended.body ->> 'rows')::bigint as rows
    from (from log_entries where kind = '{_BEGUN}') as begun
    left join (from log_entries where kind = '{_ENDED}') as ended
        on begun.sequence = (ended.body ->> 'read_id')::bigint
    order by read_id"""


@dataclass
class LogEntry:
    # For the reader to set.
    rows: int | None = None


@contextmanager
def logged(
    root: Path, user: str | None, command: str, query: str = "", as_of: date | None = None
) -> Iterator[LogEntry]:
    """Record a read before it starts, and then how it ended. Only `query` may hold personal data."""
    check_exists(root)
    entry = LogEntry()
    if not os.access(root, os.W_OK):
        if user is not None:
            raise Refusal(f"{root} cannot be written, so the read cannot be logged. Check its permissions.")
        print(f"{root} cannot be written, so this read is not logged.", file=sys.stderr)
        yield entry
        return
    body = {
        "user": user and _encodable(user),
        "login": os.environ.get("LOGNAME") or str(os.getuid()),
        "command": command,
        "as_of": as_of and as_of.isoformat(),
    }
    with Folder(root).keeping_key():
        text = without_erased(root, _encodable(query))
        read_id, outcome = _append(root, NewEntry(_BEGUN, json.dumps(body), text)), "failed"
        try:
            yield entry
            outcome = "done"
        except Denied:
            outcome = "denied"
            raise
        finally:
            ending = {"read_id": read_id, "outcome": outcome, "rows": entry.rows}
            _append(root, NewEntry(_ENDED, json.dumps(ending)))


def mount_log(con: DuckDBPyConnection, root: Path) -> None:
    import pyarrow as pa

    schema = pa.schema(
        {"sequence": pa.int64()} | dict.fromkeys(("kind", "recorded_at", "body", "text"), pa.string())
    )
    with open_ledger(root, file=ACCESS_FILE) as log:
        entries = [entry._asdict() for entry in log.entries() if entry.kind != _KEY]
    with registered(con, log_entries=pa.Table.from_pylist(entries, schema)):
        con.execute(f"create schema if not exists audit; create or replace table {TABLE} as {_ROWS}")


def erase_queries(root: Path, values: Collection[str], user: str) -> int:
    """Erase the text of every logged query that holds one of the values, in any case. Returns their number."""
    wanted = {form.casefold() for value in values if value for form in (value, value.replace("'", "''"))}
    return erase_queries_if(root, lambda text: any(value in text.casefold() for value in wanted), user)


def erase_queries_if(root: Path, is_erased: Callable[[str], bool], user: str) -> int:
    with open_ledger(root, file=ACCESS_FILE) as log:
        found = [e.sequence for e in log.entries() if e.kind == _BEGUN and e.text and is_erased(e.text)]
        if found:
            log.erase_text(found, user)
    return len(found)


def pseudonym_key(root: Path) -> str:
    """Made when first needed. It is kept here since this file is backed up, encrypted and never rebuilt."""
    with open_ledger(root, create=True, file=ACCESS_FILE) as log, log.writing():
        if not log.about(_KEY):
            log.append([NewEntry(_KEY, "{}", secrets.token_hex(32), [_KEY])])
        return str(log.about(_KEY)[0].text)


def _append(root: Path, entry: NewEntry) -> int:
    with open_ledger(root, create=True, file=ACCESS_FILE) as log:
        return log.append([entry]).sequence


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
