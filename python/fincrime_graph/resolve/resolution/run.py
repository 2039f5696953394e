"""Resolves the party records that a date affects, and keeps what was learned and found on the way."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.learned.parties import Parties
from fincrime_graph.resolve.learned.reading import SEEDS, Reader
from fincrime_graph.resolve.learned.training import Labels
from fincrime_graph.resolve.matching import stored_index
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.rulesets import Row, Seeds
from fincrime_graph.resolve.resolution import censuses, versions
from fincrime_graph.resolve.resolution.censuses import Censuses
from fincrime_graph.resolve.resolution.cohorts import INDEX, Cohort, Cohorts, labels
from fincrime_graph.resolve.resolution.grouping import Grouping, Part
from fincrime_graph.resolve.resolution.kernels import Spread
from fincrime_graph.resolve.resolution.learning import LOGS, Learning
from fincrime_graph.resolve.resolution.linking import Scorer
from fincrime_graph.resolve.resolution.ties import Ties
from fincrime_graph.resolve.resolution.versions import Versions
from fincrime_graph.run import Run

_PAIR = ["left_key", "right_key"]
_GROUPS = "select record_key, min(record_key) over (partition by number) as group_key from grouped"
_VERDICTS = """
    select left_key, right_key, is_match from review.verdicts where left_type = 'customer' and right_type = 'customer'
"""


def resolve(run: Run, seeds: Seeds, code: str) -> None:
    """`code` is a digest of the library."""
    if not stored_index.is_skipped(run):
        _Resolution(run, seeds, code).resolve()
        return
    stored_index.leave_as_before(run, INDEX, censuses.TABLE)
    _store(run, Grouping([], Ties.none()), _has_left)
    run.notice("override", "skip_index: matching is skipped, and the next run catches up.")


def _store(run: Run, grouping: Grouping, replaced: Callable[[list[str]], str]) -> None:
    """`replaced` gives the condition on the keys of an earlier row under which it ends."""
    con = run.draft.con
    con.register("grouped", grouping.groups())
    for name, key, rows in (
        ("matching.learned_pairs", _PAIR, grouping.matches()),
        ("matching.held_pairs", _PAIR, grouping.held()),
        ("resolution.merges", _PAIR, grouping.merges()),
        ("resolution.groups", ["record_key"], con.sql(_GROUPS).to_arrow_table()),
    ):
        con.register("resolved_rows", rows)
        run.draft.write_history(name, "from resolved_rows", key, scope=replaced(key))


def _has_left(keys: list[str]) -> str:
    return " or ".join(f"{key} not in (select record_key from graph.customer)" for key in keys)


def _node_id(key: str) -> str:
    return stable_id("'customer'", key)


class _Resolution:
    def __init__(self, run: Run, seeds: Seeds, code: str) -> None:
        self._run, self._con = run, run.draft.con
        self._rules = seeds.learned()
        self._decisions = self._decisions_to_train_on()
        self._versions, self._censuses = Versions(run.draft, run.flag("train")), Censuses(run.draft)
        filters = {name: rule.filter for name, rule in self._rules.items()}
        self._reader = reader = Reader(self._con, seeds.pipelines, filters, keep_rows=bool(run.runner))
        knowledge = [
            self._con.sql(f"select * exclude (line) from config.{seed} order by line").fetchall()
            for seed in SEEDS
        ]
        day = run.draft.business_date if "business_date(" in str(self._rules).lower() else None
        self._cohorts = Cohorts(run, reader, [code, knowledge, seeds.pipelines, self._rules, day])

    def resolve(self) -> None:
        cohorts = self._cohorts
        learning = [self._survey(cohort) for cohort in cohorts.all]
        ties = Ties.read(self._con, cohorts.ids)
        cohorts.pairs(ties.left, ties.right, ties.decisions.astype(np.int64) * 4 + ties.kinds)
        affected = cohorts.affected()

        grouping = Grouping(self._parts(affected, learning), ties.among(affected))
        cohorts.entities[affected] = labels(cohorts.ids[affected], grouping.learned_entities())
        cohorts.store(affected, grouping.components())
        self._censuses.store()
        self._store(grouping)
        self._report(learning)

    def _survey(self, cohort: Cohort) -> Learning | None:
        """Bring the cohort's census up to date, and find its candidates."""
        cohorts, learning = self._cohorts, None
        cohorts.change(cohort, self._censuses.take(cohort))
        if cohort.pipeline in self._rules:
            population = sum(each.terms.count for each in cohorts.all if each.pipeline == cohort.pipeline)
            # Finding the same candidates again is not worth a cluster's start.
            runner = self._run.runner if cohorts.has_stale else None
            learning = Learning(self._run, self._versions, cohort, population, self._labels(cohort), runner)
            if learning.is_new_since(cohorts.index.loaded_on):
                cohorts.change(cohort, slice(None))
            found = learning.candidates
            cohorts.pairs(found.left + cohort.span.start, found.right + cohort.span.start)
        return learning

    def _parts(self, affected: Array, learning: list[Learning | None]) -> list[Part]:
        populations = self._cohorts.read(affected)
        parts: list[Part] = []
        for cohort, learned in zip(self._cohorts.all, learning, strict=True):
            if population := populations.get((cohort.pipeline, cohort.kind)):
                parties = population.parties.counted(self._censuses[cohort])
                scorer = self._scorer(cohort, learned, parties, affected[cohort.span]) if learned else None
                start = parts[-1].span.stop if parts else 0
                parts.append(
                    Part(replace(population, parties=parties), slice(start, start + parties.count), scorer)
                )
        return parts

    def _scorer(self, cohort: Cohort, learned: Learning, parties: Parties, affected: Array) -> Scorer:
        model, runner = learned.model(parties), self._run.runner
        spread = Spread(runner, self._reader.knowledge, self._censuses[cohort]) if runner else None
        candidates = learned.candidates.among(affected)
        return Scorer(self._rules[cohort.pipeline], model, learned.version, candidates, spread)

    def _store(self, grouping: Grouping) -> None:
        index = self._cohorts.index
        if not index.previous:
            _store(self._run, grouping, lambda _: "true")
            return
        self._con.register("resolved", pa.table({"record_key": grouping.keys}))
        self._con.execute(f"""
            create temporary table replaced as
            select record_key from ({self._run.draft.versions("graph.customer")})
            semi join (from {index.stale} where version is null) using (node_id)
            where record_key is not null
            union from resolved
        """)
        # A pair's two records are in one component, so its first tells.
        _store(self._run, grouping, lambda keys: f"{keys[0]} in (from replaced)")

    def _report(self, learning: list[Learning | None]) -> None:
        rows: dict[str, list[Row]] = {name: [] for name in LOGS}
        for cohort, learned in zip(self._cohorts.all, learning, strict=True):
            for name, found in learned.report(self._cohorts.entities[cohort.span]).items() if learned else ():
                rows[name] += found
        logs = {name: pa.Table.from_pylist(rows[name], schema) for name, schema in LOGS.items()}
        for name, table in (logs | {versions.TABLE: self._versions.today()}).items():
            self._con.register("logged_rows", table)
            self._run.draft.write_log(name, "from logged_rows")
        if self._versions.added:
            self._run.notice("trained", "; ".join(map(str, self._versions.added)) + ".")

    def _decisions_to_train_on(self) -> pa.Table | None:
        """The ledger's verdicts, and those of a file, which come first."""
        requested, file = self._run.flag("train"), self._run.variables.get("decisions")
        if requested and not self._rules:
            raise Refusal("No learned ruleset is enabled, so there is nothing to train. See rulesets.csv.")
        if file and not requested:
            raise Refusal("Decisions are read only for training. Add train: true, or use fcg train.")
        if not requested:
            return None
        rows = _VERDICTS
        if file:
            read_decisions(self._con, Path(str(file)))
            rows = f"from ({rows}) anti join labels using (left_key, right_key) union all by name from labels"
        ids = ", ".join(f"{_node_id(key)} as {key}" for key in _PAIR)
        return self._con.sql(f"select {ids}, is_match from ({rows}) order by all").to_arrow_table()

    def _labels(self, cohort: Cohort) -> Labels | None:
        if not self._decisions:
            return None
        left, right = (
            pc.index_in(self._decisions[key], pa.array(cohort.ids)).fill_null(-1).to_numpy() for key in _PAIR
        )
        rows = np.flatnonzero((left >= 0) & (right >= 0))
        left, right = np.sort([left[rows], right[rows]], axis=0)
        return Labels(left, right, self._decisions["is_match"].to_numpy()[rows]) if len(rows) else None


def read_decisions(con: DuckDBPyConnection, file: Path) -> None:
    """Into the temporary table `labels`."""
    from fincrime_graph.resolve.evaluation.labels import read_labels

    if read_labels(con, file, "customer", "customer").by_party:
        raise Refusal(f"{file.name} has no decisions. Give it the columns left_key, right_key and is_match.")
