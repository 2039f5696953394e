"""The review step of a run: reads the ledger's new entries, and looks again at pairs whose records changed."""

from duckdb import DuckDBPyRelation

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.review import evidence, tables
from fincrime_graph.review.entries import Pair
from fincrime_graph.review.tables import EXAMINED_COLUMNS, PAIR, POSITIONS, SIGHTING, VERDICT_COLUMNS
from fincrime_graph.run import Run
from fincrime_graph.sql import literal
from fincrime_graph.storage.ledger import START, Ledger, NewEntry, Position, open_ledger
from fincrime_graph.storage.ledger.store import RESTORE
from fincrime_graph.storage.warehouse.queries import no_rows

_NODES = "intermediate.int_nodes_loaded"


def fold_ledger(run: Run) -> DuckDBPyRelation:
    """The rows of `review.verdicts`. Also writes `review.decisions` and `review.ledger_positions`."""
    draft, limit = run.draft, _limit(run)
    with open_ledger(draft.folder.root) as ledger:
        start = _start(run, ledger, limit)
        end = ledger.position(limit)
        _check(run, ledger, start, end)
        _fold(run, ledger, start, end)
        if limit is None and draft.count("from folded where seen is null and is_present"):
            end = _note_sightings(run, ledger, end)
            _fold(run, ledger, start, end)
    draft.write_log(
        POSITIONS,
        f"select business_date() as business_date, {end.sequence}::bigint as sequence, {literal(end.hash)} as hash",
    )
    return draft.con.sql("from folded")


def check_ledger(run: Run) -> None:
    with open_ledger(run.draft.folder.root) as ledger:
        _check(run, ledger, START, ledger.position())


def _limit(run: Run) -> int | None:
    given = run.option("ledger_until")
    if given and not (len(given) == 1 and given[0].isdecimal() and len(given[0]) < 19):
        raise Refusal("ledger_until is the number of the last entry to read, such as 120.")
    return int(given[0]) if given else None


def _start(run: Run, ledger: Ledger, limit: int | None) -> Position:
    """Where the date before stopped reading, if its verdicts can be built on."""
    if not (run.follows_on and (earlier := run.draft.previous(POSITIONS))):
        return START
    query = f"select sequence, hash from ({earlier}) order by business_date desc limit 1"
    last = Position(*run.draft.con.execute(query).fetchall()[0])
    return last if ledger.holds(last) and (limit is None or limit >= last.sequence) else START


def _check(run: Run, ledger: Ledger, start: Position, end: Position) -> None:
    folder = run.draft.folder
    with folder.reading() as published:
        last = tables.positions_read(run.draft.con, folder.root, published)[-1]
    problems = ledger.losses([last]) + ledger.faults(start.sequence, end.sequence)
    if problems and run.flag("accept_ledger"):
        run.notice("override", f"accept_ledger: {problems[0]}")
    elif problems:
        refuse_all([f"{problems[0]} {RESTORE} To go on with it as it is, run with accept_ledger: true."])


def _fold(run: Run, ledger: Ledger, start: Position, end: Position) -> None:
    """Leaves the standing verdicts in the temporary table `folded`."""
    draft, con = run.draft, run.draft.con
    previous = (start != START and draft.previous("review.verdicts")) or no_rows(EXAMINED_COLUMNS)
    with tables.loaded(con, ledger.entries(start.sequence, end.sequence)):
        con.execute(f"create or replace temporary table touched as {tables.verdicts()}")
        draft.write_history(
            "review.decisions", tables.decisions(), ["decision_id"], scope=str(start == START)
        )
    if start != START and draft.count(previous):
        con.execute(f"""
            insert into touched by name
            select {", ".join(VERDICT_COLUMNS)} from ({previous}) anti join touched using ({PAIR})
            semi join ({_with_changed_nodes(run, previous)}) using ({PAIR})""")
    con.execute(
        f"create or replace temporary table folded as from ({previous}) anti join touched using ({PAIR})"
    )
    if draft.count(standing := "from touched where is_match is not null"):
        con.execute(f"insert into folded by name {evidence.examined(standing, _NODES)}")


def _with_changed_nodes(run: Run, pairs: str) -> str:
    changed = " union all ".join(
        f"select node_id from ({run.draft.versions(name)}) where _date = business_date()"
        for name, table in run.draft.tables.items()
        if table.element == "node"
    )
    return f"from (select {PAIR}, {evidence.NODE_IDS} as node_id from ({pairs})) semi join ({changed}) using (node_id)"


def _note_sightings(run: Run, ledger: Ledger, end: Position) -> Position:
    """Record how the records of imported verdicts look on arrival, so that later changes can be told."""
    con, unseen = run.draft.con, "from folded where seen is null and is_present"
    con.execute(f"""
        create temporary table sighted as
        select {", ".join(VERDICT_COLUMNS).replace("seen", f"{evidence.sight(literal(run.record.run_id))} as seen")}
        from ({evidence.observed(unseen, _NODES)})""")
    # A pair that someone has decided during this run must keep that decision.
    with ledger.writing(), tables.loaded(con, ledger.entries(end.sequence)):
        rows = con.execute(f"""
            select {PAIR}, json_object('verdicts', [sighted])
            from sighted anti join ({tables.verdicts()}) using ({PAIR}) order by all""").fetchall()
        return ledger.append(NewEntry(SIGHTING, body, None, Pair(*pair).subjects) for *pair, body in rows)
