"""Scores batches of transactions with the model that the settings name."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fincrime_graph.detect.fraud.features import Matrix, features
from fincrime_graph.detect.fraud.model import LOOK_BACK, SHIPPED, THRESHOLD, Model
from fincrime_graph.detect.fraud.remote import REQUEST_ROWS, Down, Remote
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.detect.stream.settings import Settings

SCORES = pa.schema({"score": pa.float64(), "is_fraud": pa.bool_(), "model": pa.string()})
# How long a service that is down is left alone, in seconds.
REST = 30

_log = logging.getLogger(__name__)


def open_scorer(settings: "Settings") -> "Scorer":
    if settings.fraud_threshold > 1:
        raise Refusal("FCG_STREAM_FRAUD_THRESHOLD is above 1, which no score is. Give a number from 0 to 1.")
    fallback = (
        None if settings.fallback_model == "none" else Model.read(Path(settings.fallback_model or SHIPPED))
    )
    if not settings.model.lower().startswith(("http://", "https://")):
        model = Model.read(Path(settings.model or SHIPPED))
        return Scorer(model, settings.fraud_threshold or model.threshold, model.look_back, fallback)
    if not settings.model_timeout_seconds:
        raise Refusal("FCG_STREAM_MODEL_TIMEOUT_SECONDS is 0. Give a number above 0.")
    remote = Remote(settings.model, settings.model_timeout_seconds, settings.model_retries)
    look_back = fallback.look_back if fallback else LOOK_BACK
    return Scorer(remote, settings.fraud_threshold or THRESHOLD, look_back, fallback)


@dataclass
class Scorer:
    """What the model cannot score, the fallback does, under its own name and threshold."""

    model: Model | Remote
    threshold: float
    # How far back `history` must reach.
    look_back: timedelta
    fallback: Model | None
    # Set while the model fails: when it is next tried, or complained of.
    _rests_until: float | None = None

    def score(
        self, events: pa.Table, history: pa.Table | None = None, is_kept: NDArray[np.bool_] | None = None
    ) -> pa.Table:
        """A row of SCORES for each event. The arguments are those of `features`."""
        if not len(events):
            return SCORES.empty_table()
        matrix = features(events, history, self.look_back, is_kept)
        if isinstance(self.model, Model):
            return self._in_process(self.model, matrix)
        return pa.concat_tables(
            self._ask(self.model, events.slice(start, REQUEST_ROWS), matrix[start : start + REQUEST_ROWS])
            for start in range(0, len(events), REQUEST_ROWS)
        )

    def _in_process(self, model: Model, matrix: Matrix) -> pa.Table:
        try:
            scores = model.predict(matrix)
        except Refusal:
            scores = np.full(len(matrix), np.nan)
        table, has_failed = _scores(scores, self.threshold, model.version), np.isnan(scores)
        if not has_failed.any():
            return table
        others = self._stand_in(matrix, f"{model.version} fails, or gives a score that is not from 0 to 1")
        return pa.table(
            [pc.if_else(has_failed, others[name], table[name]) for name in SCORES.names], schema=SCORES
        )

    def _ask(self, remote: Remote, events: pa.Table, matrix: Matrix) -> pa.Table:
        was_up = self._rests_until is None
        if self._is_resting():
            return self._stand_in(matrix, "The model's service is down")
        try:
            scores, version = remote.predict(events, matrix, may_retry=was_up)
        except Down as failure:
            return self._stand_in(matrix, f"The model's service is down ({failure})")
        if not was_up:
            self._rests_until = None
            _log.warning("The model's service is back.")
        return _scores(scores, self.threshold, version)

    def _stand_in(self, matrix: Matrix, problem: str) -> pa.Table:
        if not self.fallback or np.isnan(scores := self.fallback.predict(matrix)).any():
            raise Refusal(
                f"{problem}, and no fallback scores instead. Nothing was passed over. Mend it and start again."
            )
        if not self._is_resting():
            self._rests_until = time.monotonic() + REST
            _log.warning("%s. %s scores instead.", problem, self.fallback.version)
        return _scores(scores, self.fallback.threshold, self.fallback.version)

    def _is_resting(self) -> bool:
        return time.monotonic() < (self._rests_until or 0)


def _scores(scores: NDArray[np.float64], threshold: float, version: str) -> pa.Table:
    # Rounded before they are compared, so that what is shown agrees with the verdict.
    scores = scores.round(6)
    return pa.table([scores, scores > threshold, pa.repeat(version, len(scores))], schema=SCORES)
