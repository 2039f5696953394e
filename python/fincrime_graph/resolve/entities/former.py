"""The ids that a bank's former system gave its entities: from a file into the ledger, and from there into a run."""

import json
from collections.abc import Iterable, Iterator

import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.entities.tables import FORMER, earlier
from fincrime_graph.review.tables import POSITIONS
from fincrime_graph.run import Run
from fincrime_graph.storage.ledger import Entry, NewEntry, open_ledger
from fincrime_graph.storage.warehouse.draft import Draft

KIND = "entity ids"
_ROWS_AN_ENTRY = 10_000


def entries(ids: list[tuple[str, str]]) -> Iterator[NewEntry]:
    """`ids` holds record keys, each with its former id."""
    for start in range(0, len(ids), _ROWS_AN_ENTRY):
        yield NewEntry(KIND, json.dumps(ids[start : start + _ROWS_AN_ENTRY], separators=(",", ":")))


def latest(con: DuckDBPyConnection, read: Iterable[Entry]) -> str:
    """SQL for the last id that these entries give each record."""
    bodies = pa.array([entry.body for entry in read if entry.kind == KIND], pa.large_string())
    con.register("id_entries", pa.table({"n": range(len(bodies)), "body": bodies}))
    return """
        select pair[1] as record_key, arg_max(pair[2], n) as former_id
        from (select n::integer as n, unnest(from_json(body, '[["VARCHAR"]]')) as pair from id_entries)
        group by all"""


def read_unapplied(run: Run) -> None:
    """Leaves in the temporary table `unapplied` what is newly imported, and what has waited for its record."""
    draft, con = run.draft, run.draft.con
    last = "select coalesce(arg_max(sequence, business_date), 0) from {} where business_date {} ?"
    (after,), (until,) = (
        con.execute(last.format(POSITIONS, when), [draft.business_date]).fetchall()[0] for when in ("<", "=")
    )
    with open_ledger(draft.folder.root) as ledger:
        new = latest(con, ledger.entries(after if run.follows_on else 0, until))
    con.execute(f"""
        create temporary table unapplied as
        select *, true as is_new from ({new}) anti join ({earlier(draft, FORMER)}) using (record_key, former_id);

        insert into unapplied
        select record_key, former_id, false
        from ({earlier(draft, FORMER)}) anti join unapplied using (record_key)
        where entity_id is null""")


def write_applied(draft: Draft) -> None:
    """Note the entity of each record that has now taken its former id."""
    draft.con.execute("""
        create temporary table applied as
        select record_key, former_id, entity_id
        from unapplied left join assigned using (record_key)
        where is_new or entity_id is not null""")
    scope = "record_key in (select record_key from applied)" if draft.count("from applied") else "false"
    draft.write_history(FORMER, "from applied", ["record_key"], scope=scope)
