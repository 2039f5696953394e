"""An index that is kept by delta: one row for each node of a type, with whatever matching finds it by."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal
from fincrime_graph.run import Run
from fincrime_graph.sql import literal, relation
from fincrime_graph.storage.warehouse import queries

LOADS = "matching.index_loads"
SKIP = "skip_index"


@dataclass(frozen=True)
class _Load:
    business_date: date
    fingerprint: str


class StoredIndex:
    """`fingerprint` is of all that a row depends on besides its node. If it changes, every node is stale.

    `stale` names a temporary table of the nodes that came, changed or went since the index was last loaded:
    node_id, and `version`, which is null for one that went.
    """

    def __init__(self, run: Run, name: str, node_type: str, fingerprint: object) -> None:
        self._run, self._draft, self._name = run, run.draft, name
        self.table, self.stale = f"index.{name}", f"stale_{digest(name)[:16]}"
        self._fingerprint, self._type = digest(fingerprint), f"graph.{node_type}"
        self._reconciles = not run.flag("skip_reconciliation")
        live = queries.live(self._draft.folder.root, self._draft.tables[self._type])
        self._nodes = f"select node_id, _date as version from ({live})"
        last, earlier = self._last_load(), self._draft.previous(self.table)
        is_usable = last and last.fingerprint == self._fingerprint and not run.full_refresh
        # SQL for the rows before this date, or None if the index is built anew.
        self.previous = earlier if is_usable else None
        self.loaded_on, self._repaired = last.business_date if last else date.min, 0
        if last and self.previous:
            self._find_stale(last.business_date, self.previous)
        else:
            self._draft.con.execute(f"create or replace temporary table {self.stale} as {self._nodes}")

    @property
    def stale_nodes(self) -> str:
        """SQL for the stale nodes that still exist, with their properties."""
        if not self.previous:
            return f"from {relation(self._type)}"
        # Each version lies in the segment of its date, so that older segments are not read.
        ((oldest,),) = self._draft.con.execute(f"select min(version) from {self.stale}").fetchall()
        return f"""
            select * exclude (_date, _change, _supersedes)
            from (from ({self._draft.versions(self._type)}) where _date >= {literal(oldest)}) as nodes
            semi join {self.stale} as stale on nodes.node_id = stale.node_id and nodes._date = stale.version
        """

    def mark_stale(self, nodes: str) -> None:
        """Load these nodes again too. `nodes` is SQL that selects node_id."""
        self._draft.con.execute(f"""
            insert into {self.stale}
            from ({self._nodes}) semi join ({nodes}) using (node_id) anti join {self.stale} using (node_id)
        """)

    def load(self, rows: str, uncompared: Collection[str] = ()) -> None:
        """Store `rows`: SQL with node_id, and one row for each stale node that exists.

        Columns that another column sums up can be left `uncompared`, so that the stored ones are not read.
        """
        self._validate(rows)
        scope = f"node_id in (select node_id from {self.stale})" if self.previous else "true"
        dated = f"select loaded.*, version from ({rows}) as loaded join {self.stale} using (node_id)"
        changes = self._draft.write_history(
            self.table, dated, ["node_id"], uncompared=uncompared, scope=scope
        )
        if self._reconciles and (wrong := self._disagreeing(f"from {relation(self.table)}", self._nodes)):
            raise self._refusal(
                f"after loading, {self._draft.count(wrong):,} of its rows do not agree with {self._type}"
            )
        _log(
            self._run,
            self._name,
            f"""select {literal(self._fingerprint)} as fingerprint, {not self.previous} as rebuilt,
                {changes.insert}::bigint as inserted, {changes.update}::bigint as updated,
                {changes.delete}::bigint as deleted, {self._reconciles} as reconciled,
                {self._repaired}::bigint as repaired""",
        )

    def _last_load(self) -> _Load | None:
        if not (loads := self._draft.previous(LOADS)):
            return None
        latest = f"select business_date, fingerprint from ({loads}) where name = ? order by all desc limit 1"
        return next((_Load(*row) for row in self._draft.con.execute(latest, [self._name]).fetchall()), None)

    def _find_stale(self, loaded_on: date, earlier: str) -> None:
        con = self._draft.con
        con.execute(f"""
            create or replace temporary table {self.stale} as
            select node_id, if(arg_max(_change, _date) = 'delete', null, max(_date)) as version
            from ({self._draft.versions(self._type)}) where _date > {literal(loaded_on)} group by node_id
        """)
        others = (f"from ({rows}) anti join {self.stale} using (node_id)" for rows in (earlier, self._nodes))
        if self._reconciles and (unexplained := self._disagreeing(*others)):
            ((self._repaired,),) = con.execute(f"insert into {self.stale} {unexplained}").fetchall()
        if self._repaired:
            self._run.notice(
                "warning",
                f"{self.table} did not agree with {self._repaired:,} records, which are loaded again. "
                "Run fcg verify afterwards.",
            )

    def _disagreeing(self, index: str, nodes: str) -> str | None:
        """SQL for the nodes whose versions differ, or None. Totals show that in a fraction of a join's time."""
        totals = [
            self._draft.con.execute(f"select count(*), sum(hash(node_id, version)) from ({rows})").fetchall()
            for rows in (index, nodes)
        ]
        if totals[0] == totals[1]:
            return None
        return f"""
            select node_id, nodes.version from ({nodes}) as nodes full join ({index}) as kept using (node_id)
            where nodes.version is distinct from kept.version
        """

    def _validate(self, rows: str) -> None:
        wanted = f"select node_id from {self.stale} where version is not null"
        # As many rows as nodes, with none left out, is one row each.
        expected, given = self._draft.count(wanted), self._draft.count(rows)
        if (absent := self._draft.count(f"from ({wanted}) anti join ({rows}) using (node_id)")) or (
            given != expected
        ):
            raise self._refusal(f"{expected:,} records gave {given:,} rows, and {absent:,} of them none")

    def _refusal(self, what: str) -> Refusal:
        return Refusal(f"{self.table} is not valid: {what}. Run the date again with --full-refresh.")


def is_skipped(run: Run) -> bool:
    """Whether the operator asked to leave the index, and so all matching, for a later run."""
    if not run.flag(SKIP):
        return False
    if run.flag("train") or run.full_refresh:
        raise Refusal(
            f"{SKIP} leaves matching for a later run, so it cannot go with train or --full-refresh."
        )
    return True


def leave_as_before(run: Run, name: str, *results: str) -> None:
    """For `skip_index`: take back what this date did to an index, and to the history tables found by it."""
    draft = run.draft
    for table in (f"index.{name}", *results):
        if stored := draft.tables.get(table):
            draft.write_history(table, queries.no_rows(stored.columns), stored.key, scope="false")
    if LOADS in draft.tables:
        _log(run, name, None)


def _log(run: Run, name: str, row: str | None) -> None:
    """Several models write this date's rows, so each keeps those of the others."""
    draft, rows = run.draft, []
    if row:
        rows.append(
            f"select {literal(draft.business_date)} as business_date, {literal(name)} as name, * from ({row})"
        )
    if LOADS in draft.tables:
        rows.append(
            f"from {LOADS} where business_date = {literal(draft.business_date)} and name <> {literal(name)}"
        )
    draft.write_log(LOADS, " union all ".join(rows))
