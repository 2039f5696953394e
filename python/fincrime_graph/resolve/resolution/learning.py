"""One cohort's model and candidates on one date, and what is logged of them."""

from dataclasses import asdict, replace
from datetime import date

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.learned.candidates import Candidates, choose_keys, find_candidates, recall
from fincrime_graph.resolve.learned.model import Model
from fincrime_graph.resolve.learned.parties import Parties
from fincrime_graph.resolve.learned.training import Labels, train
from fincrime_graph.resolve.matching.arrays import Array, firsts, pack
from fincrime_graph.resolve.matching.buckets import Runner
from fincrime_graph.resolve.matching.rulesets import Row
from fincrime_graph.resolve.resolution import drift, versions
from fincrime_graph.resolve.resolution.cohorts import ALONE, Cohort
from fincrime_graph.resolve.resolution.versions import FROZEN_FROM, Version, Versions
from fincrime_graph.run import Run

RECALL_PAIRS = 5_000

_MODEL = {"business_date": pa.date32(), "pipeline": pa.string(), "kind": pa.string(), "version": pa.int32()}
_COUNTS = ("records", "candidates", "refined_records", "merged_records")
LOGS = {
    "matching.learned_runs": pa.schema(
        _MODEL | dict.fromkeys(_COUNTS, pa.int64()) | {"candidate_recall": pa.float64()}
    ),
    "matching.drift": pa.schema(
        _MODEL
        | {"measure": pa.string(), "trained": pa.float64(), "observed": pa.float64(), "drifted": pa.bool_()}
    ),
}


class Learning:
    """`population` counts the pipeline's records of all kinds."""

    def __init__(
        self,
        run: Run,
        log: Versions,
        cohort: Cohort,
        population: int,
        labels: Labels | None,
        runner: Runner | None,
    ) -> None:
        self._run, self._log, self._cohort, self._labels = run, log, cohort, labels
        self._latest = log.latest(cohort.pipeline, cohort.kind)
        self._reason = log.reason_to_train(cohort.pipeline, cohort.kind, cohort.ids)
        self._trained: Model | None = None
        if self._latest and not self._reason:
            self._keys, self.version = versions.keys_of(self._latest.model), self._latest.version
        else:
            self._keys, self.version = choose_keys(cohort.terms, population), 0
        self.candidates = find_candidates(cohort.terms, self._keys, runner)

    def is_new_since(self, day: date) -> bool:
        return bool(self._reason or not self._latest or self._latest.business_date > day)

    def model(self, parties: Parties) -> Model:
        """If one has to be trained, `parties` is the whole cohort."""
        if self._latest and not self._reason:
            return versions.load(self._latest.model, parties)
        if not self._trained:
            self._trained = train(
                parties, self._keys, _undecided(self.candidates, self._labels), self._labels
            )
            self.version = self._log.number(self._cohort.pipeline, self._trained, str(self._reason))
        return self._trained

    def report(self, entities: Array) -> dict[str, list[Row]]:
        """Log the model if it is new. Returns the rows of LOGS. `entities` has a label for each record."""
        cohort, used = self._cohort, self._latest
        records, merged, found = cohort.terms.count, int((entities != ALONE).sum()), self._recall(entities)
        if self._trained and (not used or used.version != self.version):
            used = Version(
                self._run.draft.business_date,
                cohort.pipeline,
                cohort.kind,
                self.version,
                str(self._reason),
                provisional=records < FROZEN_FROM,
                records=records,
                decisions=len(self._labels.left) if self._labels else 0,
                candidate_recall=found,
                merged_share=round(merged / records, 4),
                model=self._trained.to_json(),
            )
            self._log.add(used)
        assert used
        head = {name: getattr(used, name) for name in _MODEL} | {
            "business_date": self._run.draft.business_date
        }
        counts = (records, len(self.candidates.left), self.candidates.refined_records, merged)
        run = dict(zip(_COUNTS, counts, strict=True)) | {"candidate_recall": found}
        return {
            "matching.learned_runs": [head | run],
            "matching.drift": [head | asdict(each) for each in self._drift(used, merged)],
        }

    def _drift(self, used: Version, merged: int) -> list[drift.Measure]:
        terms, model = self._cohort.terms, Model.from_json(used.model)
        filled = {name: terms.parts[name].fill_rate for name in model.filled}
        found = drift.measures(model, used.merged_share, terms.count, round(merged / terms.count, 4), filled)
        if drifted := [str(each) for each in found if each.drifted]:
            self._run.notice(
                "warning",
                f"{used.cohort} records have drifted from model {used.version}: {', '.join(drifted)}. "
                "Check the extract. If the change is real, run fcg train.",
            )
        return found

    def _recall(self, entities: Array) -> float | None:
        """On a sample of neighbours in one entity. A record that shares no key with its party is never sampled."""
        records = np.flatnonzero(entities != ALONE)
        records = records[np.argsort(entities[records], kind="stable")]
        later = np.flatnonzero(~firsts(entities[records]))
        later = later[:: max(1, -(-len(later) // RECALL_PAIRS))]
        return recall(self._cohort.terms, self._keys, records[later - 1], records[later])


def _undecided(candidates: Candidates, labels: Labels | None) -> Candidates:
    """A pair that a person rejected must not count again as an unlabelled one."""
    if labels is None:
        return candidates
    open_ = ~np.isin(pack(candidates.left, candidates.right), pack(labels.left, labels.right))
    return replace(candidates, left=candidates.left[open_], right=candidates.right[open_])
