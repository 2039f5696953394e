"""Adds the decisions of another system to the ledger: all of a file or none, and each only once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import duckdb

from fincrime_graph.errors import MOST_LISTED, Refusal, refuse_all
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.review import evidence, tables
from fincrime_graph.review.chains import contradictions
from fincrime_graph.review.entries import Pair
from fincrime_graph.review.files import read_decisions
from fincrime_graph.review.tables import DECISION, PAIR
from fincrime_graph.sql import literal
from fincrime_graph.storage.ledger import NewEntry, open_ledger
from fincrime_graph.storage.ledger.store import BATCH, RESTORE
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import create_view
from fincrime_graph.storage.warehouse.queries import no_rows
from fincrime_graph.storage.warehouse.reader import published

_SEEDS = ("source_files", "date_formats", "rulesets", "approvals")
_SAME = f"{PAIR}, action, decided_by, decided_at"


@dataclass(frozen=True)
class Imported:
    added: int
    repeated: int
    superseded: int
    absent: int

    def __str__(self) -> str:
        notes = {
            "Already in the ledger or repeated in the file": self.repeated,
            "Kept as history, since a later decision on the pair stands": self.superseded,
            "Waiting for a record that is not in the graph": self.absent,
        }
        lines = [f"{note}: {count:,}." for note, count in notes.items() if count]
        return "\n".join([f"Decisions imported: {self.added:,}.", *lines])


def import_decisions(root: Path, project: Path, file: Path, cleared_hits: bool = False) -> Imported:
    with importing(root, project) as (con, manifest):
        read_decisions(con, file, cleared_hits)
        return add_decisions(con, root, manifest, file)


@contextmanager
def importing(root: Path, project: Path) -> Iterator[tuple[duckdb.DuckDBPyConnection, Manifest]]:
    with duckdb.connect() as con, published(con, root, decisions=False) as manifest:
        _mount_unpublished(con, manifest, project)
        yield con, manifest


def add_decisions(
    con: duckdb.DuckDBPyConnection,
    root: Path,
    manifest: Manifest,
    file: Path,
    others: Iterable[NewEntry] = (),
) -> Imported:
    """Append what is new in `file_decisions` and, in the same transaction, `others`."""
    _observe(con, manifest)
    with open_ledger(root, create=True) as ledger, ledger.writing():
        if losses := ledger.losses(tables.positions_read(con, root, manifest)[-1:]):
            raise Refusal(f"{losses[0]} {RESTORE}")
        with tables.loaded(con, ledger.entries()):
            _select_new(con)
        _refuse_contradictions(con, file)
        ledger.append(chain(others, _entries(con)))
    counts = """
        select count(*), (select count(*) from file_decisions) - count(*), count(*) filter (not stands),
            count(*) filter (stands and seen is null)
        from new_decisions"""
    return Imported(*con.execute(counts).fetchall()[0])


def _mount_unpublished(con: duckdb.DuckDBPyConnection, manifest: Manifest, project: Path) -> None:
    """Before the first run, settings come from the project's own seeds."""
    for name in _SEEDS:
        if f"config.{name}" not in manifest.tables:
            con.register(f"seed_{name}", Seed.of(Layers(project), name).rows())
            create_view(con, f"config.{name}", f"from seed_{name}")
    if not manifest.business_date:
        create_view(con, "graph.nodes", no_rows({"node_type": "VARCHAR", "record_key": "VARCHAR"}))


def _observe(con: duckdb.DuckDBPyConnection, manifest: Manifest) -> None:
    """Records that are not published yet are sighted by the first run that has them."""
    seen = f"select {PAIR}, null as seen from file_decisions where false"
    if manifest.business_date:
        observed = evidence.observed(f"select distinct {PAIR} from file_decisions")
        seen = f"select {PAIR}, {evidence.sight(literal(manifest.run_id))} as seen from ({observed})"
    con.execute(f"create temporary table file_seen as {seen}")


def _select_new(con: duckdb.DuckDBPyConnection) -> None:
    """The latest decision on a pair stands, whether it is in the file or was made here."""
    con.execute(f"""
        create temporary table earlier_decisions as {tables.decisions()};
        create temporary table earlier_verdicts as
        select {PAIR}, is_match, decision_id, decided_at as settled_at
        from ({tables.verdicts()})
        inner join (select decision_id, decided_at from earlier_decisions) using (decision_id);

        create temporary table new_decisions as
        with unknown as (
            from (select *, if(is_match, 'approve', 'reject') as action from file_decisions)
            anti join earlier_decisions using ({_SAME})
            qualify row_number() over (partition by {_SAME} order by reason, proposed_by, line) = 1
        )
        select
            unknown.*,
            seen,
            row_number() over (partition by {PAIR} order by decided_at desc, decided_by desc) = 1
                and coalesce(decided_at >= settled_at, true) as stands
        from unknown
        left join (select {PAIR}, settled_at from earlier_verdicts) using ({PAIR})
        left join file_seen using ({PAIR})""")


def _refuse_contradictions(con: duckdb.DuckDBPyConnection, file: Path) -> None:
    links = con.execute(f"""
        select left_key, right_key, is_match, name from (
            select {PAIR}, is_match, 'line ' || line as name from new_decisions where stands
            union all
            select {PAIR}, is_match, 'decision ' || decision_id
            from earlier_verdicts anti join (from new_decisions where stands) using ({PAIR})
        )
        where left_type = 'customer' and right_type = 'customer' and is_match is not null""").fetchall()
    refuse_all(
        [
            f"{file.name}: {rejection} keeps apart two records joined by {', '.join(approvals[:MOST_LISTED])}. "
            "Remove one of these lines, or undo one of these decisions."
            for rejection, *approvals in islice(contradictions(links), MOST_LISTED)
        ]
    )


def _entries(con: duckdb.DuckDBPyConnection) -> Iterator[NewEntry]:
    """As `Decision.to_entry` writes them."""
    con.execute(f"""
        select {PAIR}, reason, to_json(struct_pack(
            {PAIR}, action, decided_by, decided_at := strftime(decided_at, '%Y-%m-%dT%H:%M:%S.%f'), proposed_by,
            is_imported := true, verdicts := if(stands, [struct_pack({PAIR}, is_match, seen)], [])
        ))
        from new_decisions order by decided_at, {PAIR}, decided_by""")
    while rows := con.fetchmany(BATCH):
        for *pair, reason, body in rows:
            yield NewEntry(DECISION, body, reason, Pair(*pair).subjects)
