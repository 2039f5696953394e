"""Resolves the customers of one run into entities, and keeps what was learned and found on the way."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.errors import Refusal
from fincrime_graph.learned.candidates import Candidates, choose_keys, find_candidates
from fincrime_graph.learned.model import Model
from fincrime_graph.learned.reading import Population, read_populations
from fincrime_graph.learned.training import Labels, fill_rates, train
from fincrime_graph.matching.arrays import Array, distinct, pack
from fincrime_graph.matching.rulesets import Learned, Seeds
from fincrime_graph.resolution import drift, linking, versions
from fincrime_graph.resolution.evidence import DIFFERENT_KINDS
from fincrime_graph.resolution.linking import NO_PAIRS, Linked, positions
from fincrime_graph.resolution.versions import FROZEN_FROM, Version, Versions
from fincrime_graph.run import Run

_MODEL = {"business_date": pa.date32(), "kind": pa.string(), "version": pa.int32()}
_COUNTS = ("records", "candidates", "refined_records", "merged_records")
_OUTPUTS = {
    "matching.learned_pairs": linking.MATCHES,
    "matching.held_pairs": linking.HELD,
    "resolution.merges": linking.MERGES,
}
_LOGS = {
    "matching.learned_runs": pa.schema(
        _MODEL | dict.fromkeys(_COUNTS, pa.int64()) | {"candidate_recall": pa.float64()}
    ),
    "matching.drift": pa.schema(
        _MODEL
        | {"measure": pa.string(), "trained": pa.float64(), "observed": pa.float64(), "drifted": pa.bool_()}
    ),
}

_GIVEN = """
    select distinct left_key, right_key
    from matching.int_pairs_scored
    inner join config.rulesets using (ruleset)
    where merges and conclusive_score >= auto_threshold
"""
_GROUPS = "select record_key, min(record_key) over (partition by first_key) as group_key from merged_records"


def resolve(run: Run, seeds: Seeds) -> DuckDBPyRelation:
    """The rows of `resolution.entity_members`."""
    return _Resolution(run, seeds.learned()).members()


class _Resolution:
    def __init__(self, run: Run, rule: Learned | None) -> None:
        self._run, self._rule, self._con = run, rule, run.draft.con
        requested = run.flag("train")
        if requested and not rule:
            raise Refusal("No learned ruleset is enabled, so there is nothing to train. See rulesets.csv.")
        if (file := run.variables.get("decisions")) and not requested:
            raise Refusal("Decisions are read only for training. Add train: true, or use fcg train.")
        self._decisions = read_decisions(self._con, Path(str(file))) if file else None
        self._versions = Versions(run.draft, requested)
        self._rows = {name: [schema.empty_table()] for name, schema in (_OUTPUTS | _LOGS).items()}
        self._trained: list[Version] = []

    def members(self) -> DuckDBPyRelation:
        rule, given = self._rule, self._con.sql(_GIVEN).to_arrow_table()
        merged, across_kinds = [linking.MERGED.empty_table()], np.ones(len(given), bool)
        condition = rule.filter if rule else None
        for population in read_populations(self._con, condition) if rule or len(given) else ():
            rows, left, right = positions(population, given)
            across_kinds[rows] = False
            if linked := self._entities(population, distinct(pack(left, right))):
                merged.append(linked.merged())
                self._rows["resolution.merges"].append(linked.merges())
                self._rows["matching.held_pairs"].append(linked.held())
        held = given.filter(across_kinds)
        self._rows["matching.held_pairs"].append(
            held.append_column("held_by", pa.repeat(f'["{DIFFERENT_KINDS}"]', len(held)))
        )
        self._write()
        self._con.register("merged_records", pa.concat_tables(merged))
        self._run.draft.write_history("resolution.groups", _GROUPS, ["record_key"])
        return self._con.sql("select count(*) as records from resolution.groups")

    def _entities(self, population: Population, given: Array) -> Linked | None:
        rule = self._rule
        if rule and rule.merges and not rule.review_only:
            return self._match(population, rule, given)
        if rule:
            self._match(population, rule, NO_PAIRS)
        return Linked.as_given(population, given) if len(given) else None

    def _match(self, population: Population, rule: Learned, given: Array) -> Linked:
        parties, latest = population.parties, self._versions.latest(population.parties.kind)
        reason, labels = self._versions.reason_to_train(population), self._labels(population)
        if latest and not reason:
            model, number = versions.load(latest.model, parties), latest.version
            candidates = find_candidates(parties, model.keys)
        else:
            keys = choose_keys(parties)
            candidates = find_candidates(parties, keys)
            model = train(parties, keys, _undecided(candidates, labels), labels)
            number = self._versions.number(model, str(reason))
        linked = Linked.by_rule(population, model, rule, candidates, given)
        self._rows["matching.learned_pairs"].append(linked.matches(rule, number))

        recall, merged = linked.candidate_recall(), len(linked.merged_records())
        if not latest or number != latest.version:
            latest = Version(
                self._run.draft.business_date,
                parties.kind,
                number,
                str(reason),
                provisional=parties.count < FROZEN_FROM,
                records=parties.count,
                decisions=len(labels.left) if labels else 0,
                candidate_recall=recall,
                merged_share=round(merged / parties.count, 4),
                model=model.to_json(),
            )
            self._versions.add(latest)
            self._trained.append(latest)
        self._log_run(latest, parties.count, candidates, merged, recall)
        self._log_drift(latest, model, population, merged)
        return linked

    def _labels(self, population: Population) -> Labels | None:
        if self._decisions is None:
            return None
        rows, left, right = positions(population, self._decisions)
        return Labels(left, right, self._decisions["is_match"].to_numpy()[rows]) if len(rows) else None

    def _log_run(
        self, used: Version, records: int, candidates: Candidates, merged: int, recall: float | None
    ) -> None:
        counts = (records, len(candidates.left), candidates.refined_records, merged)
        row = dict(zip(_COUNTS, counts, strict=True))
        self._log("matching.learned_runs", used, [{**row, "candidate_recall": recall}])

    def _log_drift(self, used: Version, model: Model, population: Population, merged: int) -> None:
        records, filled = population.parties.count, fill_rates(population.parties)
        found = drift.measures(model, used.merged_share, records, round(merged / records, 4), filled)
        self._log("matching.drift", used, list(map(asdict, found)))
        if drifted := [str(each) for each in found if each.drifted]:
            self._run.notice(
                "warning",
                f"{used.kind} records have drifted from model {used.version}: {', '.join(drifted)}. "
                "Check the extract. If the change is real, run fcg train.",
            )

    def _log(self, name: str, used: Version, rows: list[dict[str, object]]) -> None:
        model = {"business_date": self._run.draft.business_date, "kind": used.kind, "version": used.version}
        self._rows[name].append(pa.Table.from_pylist([model | row for row in rows], _LOGS[name]))

    def _write(self) -> None:
        draft = self._run.draft
        for name, tables in (self._rows | {versions.TABLE: [self._versions.today()]}).items():
            self._con.register("resolved_rows", pa.concat_tables(tables))
            if name == "resolution.merges":
                rows = "select *, null::bigint as decision_id from resolved_rows"
                draft.write_history(name, rows, ["left_key", "right_key"])
            else:
                (draft.write_table if name in _OUTPUTS else draft.write_log)(name, "from resolved_rows")
        self._con.unregister("resolved_rows")
        if self._trained:
            self._run.notice("trained", "; ".join(map(_described, self._trained)) + ".")


def read_decisions(con: DuckDBPyConnection, file: Path) -> pa.Table:
    from fincrime_graph.evaluation.labels import read_labels

    if read_labels(con, file, "customer", "customer").by_party:
        raise Refusal(f"{file.name} has no decisions. Give it the columns left_key, right_key and is_match.")
    return con.sql("from labels order by all").to_arrow_table()


def _undecided(candidates: Candidates, labels: Labels | None) -> Candidates:
    """A pair that a person rejected must not count again as an unlabelled one."""
    if labels is None:
        return candidates
    open_ = ~np.isin(pack(candidates.left, candidates.right), pack(labels.left, labels.right))
    return replace(candidates, left=candidates.left[open_], right=candidates.right[open_])


def _described(version: Version) -> str:
    decisions = f" and {version.decisions:,} decisions" if version.decisions else ""
    state = f"provisional below {FROZEN_FROM:,}" if version.provisional else "frozen"
    return f"{version.kind} model {version.version} on {version.records:,} records{decisions} ({state})"
