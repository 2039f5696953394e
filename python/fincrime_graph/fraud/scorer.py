"""Scores batches of transactions with the model that the settings name."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.errors import Refusal
from fincrime_graph.fraud.features import Matrix, features
from fincrime_graph.fraud.model import SHIPPED, Model
from fincrime_graph.fraud.remote import REQUEST_ROWS, Down, Remote

if TYPE_CHECKING:
    from fincrime_graph.stream.settings import Settings

SCORES = pa.schema({"score": pa.float64(), "is_fraud": pa.bool_(), "model": pa.string()})
# How long a service that is down is left alone, in seconds.
REST = 30
DEFAULT_THRESHOLD = 0.5

_log = logging.getLogger(__name__)


def open_scorer(settings: "Settings") -> "Scorer":
    threshold = settings.fraud_threshold or None
    if settings.fraud_threshold > 1:
        raise Refusal("FCG_STREAM_FRAUD_THRESHOLD is above 1, which no score is. Give a number from 0 to 1.")
    if not settings.model.lower().startswith(("http://", "https://")):
        return Scorer(Model.read(Path(settings.model or SHIPPED)), threshold)
    if not settings.model_timeout_seconds:
        raise Refusal("FCG_STREAM_MODEL_TIMEOUT_SECONDS is 0. Give a number above 0.")
    remote = Remote(settings.model, settings.model_timeout_seconds, settings.model_retries)
    may_stand_in = settings.fallback_model != "none"
    fallback = Model.read(
        Path(settings.fallback_model if may_stand_in and settings.fallback_model else SHIPPED)
    )
    return RemoteScorer(remote, threshold or DEFAULT_THRESHOLD, fallback, may_stand_in)


class Scorer:
    def __init__(self, model: Model, threshold: float | None = None) -> None:
        self._model, self.threshold = model, threshold or model.threshold
        # How far back `history` must reach.
        self.look_back = model.look_back

    def score(
        self, events: pa.Table, history: pa.Table | None = None, is_kept: NDArray[np.bool_] | None = None
    ) -> pa.Table:
        """A row of SCORES for each event. The arguments are those of `features`."""
        if not len(events):
            return SCORES.empty_table()
        return self._score(events, features(events, history, self.look_back, is_kept))

    def _score(self, events: pa.Table, matrix: Matrix) -> pa.Table:
        return _scores(self._model.predict(matrix), self.threshold, self._model.version)


class RemoteScorer(Scorer):
    """While the service is down, the model in this process stands in, under its own name and threshold."""

    def __init__(self, remote: Remote, threshold: float, fallback: Model, may_stand_in: bool) -> None:
        super().__init__(fallback, threshold)
        self._remote, self._may_stand_in = remote, may_stand_in
        self._down_until: float | None = None

    def _score(self, events: pa.Table, matrix: Matrix) -> pa.Table:
        parts = []
        for start in range(0, len(events), REQUEST_ROWS):
            some = matrix[start : start + REQUEST_ROWS]
            scores = self._ask(events.slice(start, REQUEST_ROWS), some)
            parts.append(
                scores or _scores(self._model.predict(some), self._model.threshold, self._model.version)
            )
        return pa.concat_tables(parts)

    def _ask(self, events: pa.Table, matrix: Matrix) -> pa.Table | None:
        was_up = self._down_until is None
        if time.monotonic() < (self._down_until or 0):
            return None
        try:
            scores, version = self._remote.predict(events, matrix, may_retry=was_up)
        except Down as failure:
            if not self._may_stand_in:
                raise Refusal(
                    f"The model's service is down ({failure}), and no fallback is set. "
                    "Nothing was passed over. Start again when it is back."
                ) from None
            self._down_until = time.monotonic() + REST
            _log.warning("The model's service is down (%s). %s scores instead.", failure, self._model.version)
            return None
        if not was_up:
            self._down_until = None
            _log.warning("The model's service is back.")
        return _scores(scores, self.threshold, version)


def _scores(scores: NDArray[np.float64], threshold: float, version: str) -> pa.Table:
    # Rounded before they are compared, so that what is shown agrees with the verdict.
    scores = scores.round(6)
    return pa.table([scores, scores > threshold, pa.repeat(version, len(scores))], schema=SCORES)
