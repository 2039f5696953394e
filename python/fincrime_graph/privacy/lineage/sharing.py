"""With whom records were shared: by other systems, which land a table, and by exports, which call `record_export`.

An export's entry lists the keys that it added to, and dropped from, the last export to the same recipient. A daily
export of everybody thus costs what changed, to store and to look up.
"""

import base64
import json
import zlib
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.lineage.purposes import PURPOSES, spelled
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.storage.ledger import Ledger, NewEntry, open_ledger
from fincrime_graph.storage.ledger.store import ACCESS_FILE
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.mount import create_view

if TYPE_CHECKING:
    from fincrime_graph.privacy.access import Reading, Session

SHARING = "privacy.sharing"
EXPORTED = "exported"

_EXPORTS = {
    **{"export_id": "bigint", "shared_at": "timestamp", "business_date": "date"},
    **dict.fromkeys(["recipient", "purpose", "shared_by", "command", "added", "dropped"], "varchar"),
}
_ELSEWHERE = """
    select customer_key as record_key, recipient, purpose, ts as shared_at, data, source, source_file, source_line,
        null::bigint as export_id, null::varchar as shared_by, null::varchar as command
    from inputs.sharing"""
_EXPORTED = """
    with changes as (
        select recipient, export_id, unnest(added::json::varchar[]) as record_key, true as is_in from recent.exports
        union all
        select recipient, export_id, unnest(dropped::json::varchar[]), false from recent.exports
    ),
    spans as (
        select record_key, recipient, is_in, export_id as since,
            lead(export_id, 1, 1::bigint << 62) over (partition by record_key, recipient order by export_id) as until
        from changes
    )
    select record_key, exports.recipient, purpose, shared_at, export_id, shared_by, command
    from spans inner join recent.exports
        on spans.recipient = exports.recipient and export_id >= since and export_id < until
    where is_in"""


def _described(rows: str) -> str:
    return f"""
        select shared.* replace ({spelled("shared.purpose")} as purpose),
            lawful_basis, coalesce(is_confidential, false) as is_confidential
        from ({rows}) as shared left join ({PURPOSES}) as purposes on {spelled("shared.purpose")} = purposes.purpose"""


PUBLISHED = _described(_ELSEWHERE)


class Share(NamedTuple):
    recipient: str
    purpose: str
    lawful_basis: str


def checked(session: "Session", recipient: str, purpose: str) -> Share:
    """The two as they are recorded. A long export asks first, to be refused before it starts."""
    recipient = " ".join(recipient.split())
    if not recipient or not recipient.isprintable():
        raise Refusal("Name the recipient of this export, in plain text.")
    with session.unrestricted("config.purposes") as con:
        if "config.purposes" not in session.manifest.tables:
            raise Refusal("No purposes are published yet. Run the latest business date again.")
        known = f"select purpose, lawful_basis from ({PURPOSES}) where purpose = {spelled('?')}"
        found = con.execute(known, [purpose if purpose.isprintable() else ""]).fetchall()
    if not found:
        raise Refusal("The purpose of this export is not in seeds/privacy/purposes.csv. Name one that is.")
    return Share(recipient, *found[0])


def record_export(
    read: "Reading", recipient: str, purpose: str, keys: Collection[str], note: object = None
) -> int:
    """Call it before the first byte leaves, with the keys of party records as the user is shown them.

    Returns the `export_id` of its rows in `privacy.sharing`. `note` is JSON without personal data, for `notes`.
    """
    session = read.session
    recipient, purpose, _ = checked(session, recipient, purpose)
    shared = set(session.stored_keys("customer", keys).values())
    body = {
        "recipient": recipient,
        "purpose": purpose,
        "shared_by": session.user and session.user.name,
        "command": read.command,
        "business_date": session.manifest.business_date,
        "note": note,
    }
    with open_ledger(session.root, create=True, file=ACCESS_FILE) as log, log.writing():
        before: set[str] = set()
        for export in _exports(log):
            if export["recipient"] == recipient:
                before.symmetric_difference_update(
                    json.loads(export["added"]) + json.loads(export["dropped"])
                )
        body |= {"added": _packed(shared - before), "dropped": _packed(before - shared)}
        return log.append([NewEntry(EXPORTED, json.dumps(body), subjects=[EXPORTED])]).sequence


def notes(root: Path) -> list[Any]:
    """What exports noted for later ones, oldest first."""
    with open_ledger(root, file=ACCESS_FILE) as log:
        return [note for entry in log.about(EXPORTED) if (note := json.loads(entry.body).get("note"))]


def show_exports(con: DuckDBPyConnection, root: Path, as_of: date | None) -> None:
    """Add the ledger's exports to the view, up to those made while `as_of` was the published date."""
    with open_ledger(root, file=ACCESS_FILE) as log:
        exports = _exports(log)
    if exports:
        columns = ", ".join(f"unnest(?::varchar[])::{kind}" for kind in _EXPORTS.values())
        con.execute("create schema if not exists recent")
        con.execute(f"create or replace table recent.exports as {queries.no_rows(_EXPORTS)}")
        values = [[export[name] for export in exports] for name in _EXPORTS]
        con.execute(f"insert into recent.exports ({identifiers(_EXPORTS)}) select {columns}", values)
        exported = f"{_EXPORTED} and business_date <= {literal(as_of or date.max)}"
        create_view(con, SHARING, _described(f"{_ELSEWHERE} union all by name ({exported})"))


def _exports(log: Ledger) -> list[dict[str, Any]]:
    exports = []
    for entry in log.about(EXPORTED):
        body = json.loads(entry.body)
        keys = {name: zlib.decompress(base64.b64decode(body[name])).decode() for name in ("added", "dropped")}
        exports.append(body | keys | {"export_id": entry.sequence, "shared_at": entry.recorded_at})
    return exports


def _packed(keys: set[str]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(sorted(keys), separators=(",", ":")).encode())).decode()
