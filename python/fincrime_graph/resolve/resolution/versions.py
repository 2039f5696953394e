"""The log of learned models, `matching.models`, and the choice between keeping a model and training one."""

import json
from dataclasses import asdict, dataclass, fields
from datetime import date

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.learned.candidates import Key
from fincrime_graph.resolve.learned.levels import RELATIONS, SCALES
from fincrime_graph.resolve.learned.model import Model
from fincrime_graph.resolve.learned.parties import Parties
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.pipelines import MAIN
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft

TABLE = "matching.models"
FROZEN_FROM = 1_000
FIRST_LOAD, PROVISIONAL, REQUESTED = "first load", "provisional", "requested"

SCHEMA = pa.schema(
    {
        "business_date": pa.date32(),
        "pipeline": pa.string(),
        "kind": pa.string(),
        "version": pa.int32(),
        "reason": pa.string(),
        "provisional": pa.bool_(),
        "records": pa.int64(),
        "decisions": pa.int64(),
        "candidate_recall": pa.float64(),
        "merged_share": pa.float64(),
        "model": pa.string(),
    }
)


@dataclass(frozen=True)
class Version:
    """A row of the log."""

    business_date: date
    pipeline: str
    kind: str
    version: int
    reason: str
    provisional: bool
    records: int
    decisions: int
    candidate_recall: float | None
    merged_share: float
    model: str

    @property
    def cohort(self) -> str:
        return self.kind if self.pipeline == MAIN else f"{self.pipeline} {self.kind}"

    def __str__(self) -> str:
        decisions = f" and {self.decisions:,} decisions" if self.decisions else ""
        state = f"provisional below {FROZEN_FROM:,}" if self.provisional else "frozen"
        return f"{self.cohort} model {self.version} on {self.records:,} records{decisions} ({state})"


def read_versions(con: DuckDBPyConnection) -> list[Version]:
    """Oldest first. A model that was stored without a pipeline is the main one's."""
    rows = con.sql(f"from {TABLE} order by version, kind").to_arrow_table().to_pylist()
    return [Version(**row | {"pipeline": row.get("pipeline") or MAIN}) for row in rows]


class Versions:
    """The log as this run will leave it."""

    def __init__(self, draft: Draft, requested: bool) -> None:
        self._draft, self._requested = draft, requested
        rows = read_versions(draft.con) if TABLE in draft.tables else []
        # What an earlier attempt at this date trained unasked is trained again, since its files may have been
        # corrected. Once a model is requested, it and those before it stay.
        settled = {
            row.cohort for row in rows if requested or (self._is_today(row) and row.reason == REQUESTED)
        }
        self._rows = [row for row in rows if not self._is_today(row) or row.cohort in settled]
        self.added: list[Version] = []

    def latest(self, pipeline: str, kind: str) -> Version | None:
        return next(
            (row for row in reversed(self._rows) if (row.pipeline, row.kind) == (pipeline, kind)), None
        )

    def reason_to_train(self, pipeline: str, kind: str, ids: Array) -> str | None:
        """`ids` are the node ids of the records."""
        latest = self.latest(pipeline, kind)
        if self._requested:
            return REQUESTED
        if latest is None:
            return FIRST_LOAD
        if latest.provisional and not self._is_today(latest) and self._changed(ids, latest):
            return PROVISIONAL
        return None

    def number(self, pipeline: str, model: Model, reason: str) -> int:
        """The version of a model just trained. Training that changes nothing makes no new one."""
        if (latest := self.latest(pipeline, model.kind)) is None:
            return 1
        same = latest.model == model.to_json() and (reason != REQUESTED or latest.reason == REQUESTED)
        return latest.version + (not same)

    def add(self, version: Version) -> None:
        self._rows.append(version)
        self.added.append(version)

    def today(self) -> pa.Table:
        return pa.Table.from_pylist([asdict(row) for row in self._rows if self._is_today(row)], SCHEMA)

    def _is_today(self, row: Version) -> bool:
        return row.business_date == self._draft.business_date

    def _changed(self, ids: Array, latest: Version) -> bool:
        if len(ids) != latest.records:
            return True
        changed = f"""select 1 from ({self._draft.versions("graph.customer")})
            where _date > {literal(latest.business_date)} and node_id in (select unnest(?)) limit 1"""
        return bool(self._draft.con.execute(changed, [ids.tolist()]).fetchall())


def keys_of(text: str) -> list[Key]:
    keys: list[Key] = json.loads(text)["keys"]
    return keys


def load(text: str, parties: Parties) -> Model:
    """A stored model, if this release compares records by the attributes and levels that it was trained on."""
    stored, nobody = json.loads(text), np.zeros(0, np.int32)
    levels = [
        (name, len(SCALES[name].levels) * len(SCALES[name].contexts))
        for name in parties.compare(nobody, nobody)
    ]
    if (
        stored.keys() != {field.name for field in fields(Model)}
        or [(name, len(shares)) for name, shares in stored["same_party"].items()] != levels
        or any(relation.name not in stored["priors"] for relation in RELATIONS[parties.kind])
    ):
        raise Refusal(
            f"The model in {TABLE} is from a release that compared records otherwise. Run fcg train."
        )
    return Model.from_json(text)
